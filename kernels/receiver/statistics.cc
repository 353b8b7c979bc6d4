// SPDX-License-Identifier: GPL-3.0-or-later
// What received symbols say of their synchronisation. rfsep/receiver/statistics.py explains.
#include "../simd.h"
#include "sums.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

//! Sums over `reach` items each way, `stride` apart, within rows of `row` items.
INLINE void add_neighbours(std::vector<float>& values, int64_t row, int64_t stride, int64_t reach)
{
    const std::vector<float> own = values;
    for (size_t first = 0; first < values.size(); first += row)
        for (int64_t shift = stride; shift <= reach * stride; shift += stride) {
            float* out = values.data() + first;
            const float* in = own.data() + first;
#pragma omp simd
            for (int64_t n = shift; n < row; n++)
                out[n] += in[n - shift];
#pragma omp simd
            for (int64_t n = shift; n < row; n++)
                out[n - shift] += in[n];
        }
}

INLINE float neighbours(int64_t index, int64_t count, int64_t reach)
{
    return std::min(index + reach, count - 1) - std::max<int64_t>(index - reach, 0) + 1;
}

} // namespace

/*!
 * \brief Each symbol's nearest point, and the noise variance of its neighbours without it.
 *
 * The variance is their power less that of their nearest points, but no less than their slicing
 * error and no more than `most` times that. Zero counts as a point, so silence is not noise.
 * Nor is a rotation: the variance is at most three times what the radial errors imply.
 */
KERNEL void slice(const float* symbols,
                  int64_t periods,
                  int64_t carriers,
                  const sample* points,
                  int64_t point_count,
                  int64_t along,
                  int64_t across,
                  double most,
                  float* nearest,
                  float* variance)
{
    const int64_t count = periods * carriers;
    std::vector<float> error(count), excess(count), radial(count);
    constexpr int64_t chunk = 256;
    for (int64_t first = 0; first < count; first += chunk) {
        const int64_t size = std::min(chunk, count - first);
        const float* z = symbols + 2 * first;
        float re[chunk], im[chunk], best[chunk], best_re[chunk] = {}, best_im[chunk] = {};
        for (int64_t n = 0; n < size; n++)
            re[n] = z[2 * n], im[n] = z[2 * n + 1], best[n] = INFINITY;
        for (int64_t p = 0; p < point_count; p++) {
            const float x = points[p].real(), y = points[p].imag();
#pragma omp simd
            for (int64_t n = 0; n < size; n++) {
                const float distance = (re[n] - x) * (re[n] - x) + (im[n] - y) * (im[n] - y);
                best_re[n] = distance < best[n] ? x : best_re[n];
                best_im[n] = distance < best[n] ? y : best_im[n];
                best[n] = distance < best[n] ? distance : best[n];
            }
        }
#pragma omp simd
        for (int64_t n = 0; n < size; n++) {
            const float power = re[n] * re[n] + im[n] * im[n];
            nearest[2 * (first + n)] = best_re[n], nearest[2 * (first + n) + 1] = best_im[n];
            error[first + n] = best[n] < power ? best[n] : power;
            const float ring = best_re[n] * best_re[n] + best_im[n] * best_im[n];
            excess[first + n] = power - ring;
            radial[first + n] = power + ring - 2 * std::sqrt(power * ring);
        }
    }
    std::vector<float> errors = error, excesses = excess, radials = radial, share(count);
    for (auto* one : { &errors, &excesses, &radials }) {
        if (across)
            add_neighbours(*one, carriers, 1, across);
        add_neighbours(*one, count, carriers, along);
    }
    for (int64_t c = 0; c < carriers; c++)
        variance[c] = neighbours(c, carriers, across);
    for (int64_t t = 0; t < periods; t++) {
        const float rows = neighbours(t, periods, along);
        for (int64_t c = 0; c < carriers; c++)
            share[t * carriers + c] = rows * variance[c] - 0.999f;
    }
    const float limit = most;
#pragma omp simd
    for (int64_t n = 0; n < count; n++) {
        const float sliced = std::abs(errors[n] - error[n]), surplus = excesses[n] - excess[n];
        const float unbiased = surplus > sliced ? surplus : sliced;
        const float circular = 6 * std::abs(radials[n] - radial[n]);
        const float bound = circular < limit * sliced ? circular : limit * sliced;
        variance[n] = (unbiased < bound ? unbiased : bound) / share[n];
    }
}

/*!
 * \brief The sums over each period that sums.h names.
 *
 * `table` is `[3, 32, 64]`: concentration, its log I0, and the log-odds of absence, for a variance
 * of 2^(row / 4 - 5.5) and a radius of (column + 0.5) / 24. A single carrier's `slopes` are two
 * taps; several carriers have one each, their angular frequency.
 */
KERNEL void period_sums(const float* symbols,
                        const float* nearest,
                        const float* variance,
                        int64_t periods,
                        int64_t carriers,
                        int64_t order,
                        const sample* reference,
                        const float* table,
                        const float* slopes,
                        float* out)
{
    constexpr int rows = 32, columns = 64;
    constexpr int64_t chunk = 256;
    const int64_t count = periods * carriers;
    std::fill_n(out, fields * periods, 0);
    const int64_t lag = 2 * carriers, step = carriers < chunk ? chunk / carriers * carriers : chunk;
    std::vector<float> wide(2 * count + 4 * lag), omega(carriers + 2 * chunk);
    std::copy_n(nearest, 2 * count, wide.begin() + 2 * lag);
    for (size_t n = 0; carriers > 1 && n < omega.size(); n++)
        omega[n] = slopes[n % carriers];

    for (int64_t first = 0; first < count; first += step) {
        const int64_t size = std::min(step, count - first);
        const float *z = symbols + 2 * first, *a = wide.data() + 2 * lag + 2 * first;
        const float *noise = variance + first, *w = omega.data() + first % carriers;
        float terms[fields][chunk], unit_re[chunk], unit_im[chunk], weight[chunk];
        int32_t cell[chunk];
#pragma omp simd
        for (int64_t n = 0; n < size; n++) {
            const float radius = std::sqrt(z[2 * n] * z[2 * n] + z[2 * n + 1] * z[2 * n + 1]);
            unit_re[n] = z[2 * n] / (radius + 1e-20f),
            unit_im[n] = z[2 * n + 1] / (radius + 1e-20f);
            // A float's exponent and first two bits are its logarithm, in quarters of an octave.
            int32_t row = (bits_as<int32_t>(noise[n]) >> 21) - 4 * 127 + 22;
            row = row < 0 ? 0 : row >= rows ? rows - 1 : row;
            cell[n] = row * columns + int32_t(radius < 2.65f ? radius * 24 : columns - 1);
            weight[n] = 1 / ((noise[n] + 0.02f) * (1 + 4 * noise[n] * noise[n]));
        }
        for (int64_t n = 0; n < size; n++) {
            terms[harmonic_re][n] = table[cell[n]] * reference->real();
            terms[harmonic_im][n] = table[cell[n]] * reference->imag();
            terms[chance][n] = table[rows * columns + cell[n]];
            terms[absence][n] = table[2 * rows * columns + cell[n]];
        }
        for (int64_t power = 0; power < order; power++)
#pragma omp simd
            for (int64_t n = 0; n < size; n++) {
                const float re = terms[harmonic_re][n], im = terms[harmonic_im][n];
                terms[harmonic_re][n] = re * unit_re[n] - im * unit_im[n];
                terms[harmonic_im][n] = re * unit_im[n] + im * unit_re[n];
            }
#pragma omp simd
        for (int64_t n = 0; n < size; n++) {
            const float re = a[2 * n], im = a[2 * n + 1];
            terms[level_re][n] = weight[n] * (z[2 * n] * re + z[2 * n + 1] * im);
            terms[energy][n] = weight[n] * (re * re + im * im);
            terms[level_im][n] = weight[n] * (z[2 * n + 1] * re - z[2 * n] * im);
            terms[novelty][n] = (re != a[2 * n - lag]) | (im != a[2 * n + 1 - lag]);
            terms[lateness_re][n] = w[n] * terms[harmonic_re][n];
            terms[lateness_im][n] = w[n] * terms[harmonic_im][n];
            terms[sensitivity][n] = w[n] * w[n] * terms[chance][n];
            terms[tilt][n] = w[n] * terms[chance][n];
        }
        if (carriers == 1) {
#pragma omp simd
            for (int64_t n = 0; n < size; n++) {
                const float *re = a + 2 * n, *im = re + 1;
                const float x = slopes[0] * (re[-2] - re[2]) + slopes[1] * (re[-4] - re[4]);
                const float y = slopes[0] * (im[-2] - im[2]) + slopes[1] * (im[-4] - im[4]);
                terms[lateness_re][n] =
                    weight[n] * ((z[2 * n] - *re) * x + (z[2 * n + 1] - *im) * y);
                terms[sensitivity][n] = weight[n] * (x * x + y * y);
            }
            for (int f = 0; f < fields; f++)
                std::copy_n(terms[f], size, out + f * periods + first);
            continue;
        }
        for (int64_t n = 0, end; n < size; n = end) {
            const int64_t period = (first + n) / carriers;
            end = std::min(size, (period + 1) * carriers - first);
            for (int f = 0; f < fields; f++) {
                float sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int64_t i = n; i < end; i++)
                    sum += terms[f][i];
                out[f * periods + period] += sum;
            }
        }
    }
}
