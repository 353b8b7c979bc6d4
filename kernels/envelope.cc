// SPDX-License-Identifier: GPL-3.0-or-later
// The departure from a constant envelope. rfsep/dsp/envelope.py explains.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

constexpr int block = 16;

//! out = 2 in (1 - level / |in|), where level is the mean of |in| over `reach` blocks each way.
KERNEL void off_envelope(const float* in, int64_t count, int64_t reach, float* out)
{
    const int64_t blocks = (count + block - 1) / block;
    std::vector<float> magnitude(blocks * block);
    std::vector<double> sums(blocks + 1);
#pragma omp simd
    for (int64_t n = 0; n < count; n++)
        magnitude[n] = std::sqrt(in[2 * n] * in[2 * n] + in[2 * n + 1] * in[2 * n + 1]);
    for (int64_t b = 0; b < blocks; b++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int n = 0; n < block; n++)
            sum += magnitude[b * block + n];
        sums[b + 1] = sums[b] + sum;
    }
    for (int64_t b = 0; b < blocks; b++) {
        const int64_t low = std::max<int64_t>(b - reach, 0), high = std::min(b + reach + 1, blocks);
        const float level =
            (sums[high] - sums[low]) / (std::min(high * block, count) - low * block);
#pragma omp simd
        for (int n = 0; n < block; n++)
            magnitude[b * block + n] = 2 - 2 * level / (magnitude[b * block + n] + 1e-20f);
    }
#pragma omp simd
    for (int64_t n = 0; n < count; n++) {
        out[2 * n] = in[2 * n] * magnitude[n];
        out[2 * n + 1] = in[2 * n + 1] * magnitude[n];
    }
}
