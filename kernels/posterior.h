// SPDX-License-Identifier: GPL-3.0-or-later
// `posterior` and `moments` of rfsep/waveforms/constellation.py, in one pass through memory.
#pragma once

#include "functions.h"
#include "planes.h"

//! `log_likelihood(re, im, n)` is of symbol n being that point. `mean` is I and Q in turn.
template <typename Model>
void posterior(const sample* points,
               int size,
               int count,
               Model log_likelihood,
               view probabilities,
               float* mean,
               float* variance)
{
    constexpr int most = 256;
    for (int first = 0; first < count; first += most) {
        const view p = probabilities.at(first);
        const int length = std::min(most, count - first);
        float best[most], sum[most] = {}, real[most] = {}, imag[most] = {}, power[most] = {};
        std::fill_n(best, most, -INFINITY);
        for (int k = 0; k < size; k++) {
            const float re = points[k].real(), im = points[k].imag();
#pragma omp simd
            for (int n = 0; n < length; n++)
                best[n] = greater(best[n], p[k][n] = log_likelihood(re, im, first + n));
        }
        for (int k = 0; k < size; k++)
#pragma omp simd
            for (int n = 0; n < length; n++)
                sum[n] += p[k][n] = exponential(greater(p[k][n] - best[n], -50));
        for (int k = 0; k < size; k++) {
            const float re = points[k].real(), im = points[k].imag(), norm = re * re + im * im;
#pragma omp simd
            for (int n = 0; n < length; n++) {
                const float share = p[k][n] /= sum[n];
                real[n] += re * share, imag[n] += im * share, power[n] += norm * share;
            }
        }
        float* means = mean + 2 * first;
#pragma omp simd
        for (int n = 0; n < length; n++) {
            means[2 * n] = real[n], means[2 * n + 1] = imag[n];
            variance[first + n] = std::fabs(power[n] - real[n] * real[n] - imag[n] * imag[n]);
        }
    }
}
