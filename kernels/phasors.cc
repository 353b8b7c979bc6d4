// SPDX-License-Identifier: GPL-3.0-or-later
// Complex exponentials of phases in cycles, to two parts in ten million.
#include "simd.h"

#include <cmath>

namespace {

//! out = gain exp(2j pi cycles), from the Taylor series of half the angle.
INLINE void turn(double cycles, float gain_re, float gain_im, float* out)
{
    const float x = float(M_PI) * float(cycles - std::nearbyint(cycles)), xx = x * x;
    float sine = 1, cosine = 1;
#pragma GCC unroll 6
    for (int k = 12; k > 0; k -= 2) {
        sine = 1 - xx * (1.0f / (k * (k + 1))) * sine;
        cosine = 1 - xx * (1.0f / (k * (k - 1))) * cosine;
    }
    sine *= x;
    const float re = cosine * cosine - sine * sine, im = 2 * sine * cosine;
    out[0] = gain_re * re - gain_im * im, out[1] = gain_re * im + gain_im * re;
}

} // namespace

//! out[i][k] = gains[i] exp(2j pi slopes[i] (first + k))
KERNEL void ramps(const double* slopes,
                  const sample* gains,
                  int64_t rows,
                  int64_t first,
                  int64_t count,
                  float* out)
{
    for (int64_t i = 0; i < rows; i++, out += 2 * count) {
        const float re = gains[i].real(), im = gains[i].imag();
#pragma omp simd
        for (int k = 0; k < int(count); k++)
            turn(slopes[i] * (int(first) + k), re, im, out + 2 * k);
    }
}
