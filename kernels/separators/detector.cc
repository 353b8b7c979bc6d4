// SPDX-License-Identifier: GPL-3.0-or-later
// What the unrolled detector does with symbols, before and after each pass of its network.
// `detect` in rfsep/separators/unrolled.py is the definition. Complex arrays are I and Q in turn.
#include "../posterior.h"
#include "../short_time.h"
#include "regrouping.h"

namespace {

constexpr int whitening_hop = 16, frames_each_way = 4;
constexpr float least_noise = 0.01f;

// The rows of `state`, each a float for every symbol. Complex values take two.
enum { linear = 0, weight = 2, evidence_i, evidence_q, precision, variance };

//! One over the noise, which is `scale` times the mean of `powers` over neighbours in both axes.
planes precisions(planes powers, float scale)
{
    const int last = powers.rows - 1;
    for (int row = 0; row <= last; row++) {
        std::fill_n(powers[row] - frames_each_way, frames_each_way, powers[row][0]);
        std::fill_n(powers[row] + powers.steps, frames_each_way, powers[row][powers.steps - 1]);
    }
    const planes sums = like(powers, [&](int row, int n) {
        const float* x = powers[row] + n;
        return (x[-4] + x[-3] + x[-2]) + (x[-1] + x[0] + x[1]) + (x[2] + x[3] + x[4]);
    });
    return like(sums, [&](int row, int n) {
        const float near = sums[std::max(row - 1, 0)][n] + sums[std::min(row + 1, last)][n];
        return 1 / ((2 * sums[row][n] + near) * (scale / 36) + least_noise);
    });
}

void whiten(const float* errors, int count, int carriers, float* whitened, float* weights)
{
    if (carriers == 1) {
        const short_time transform(whitening_hop, count);
        planes spectra = transform.forward(errors);
        const planes gains = precisions(transform.powers(spectra), 1.0f / whitening_hop);
        transform.filter(std::move(spectra), gains, whitened);
        transform.mean_gains(gains, weights);
        return;
    }
#pragma omp simd
    for (int n = 0; n < count; n++)
        weights[n] = energy(errors, n);
    unfold(precisions(fold(weights, carriers, count / carriers), 1), weights);
#pragma omp simd
    for (int n = 0; n < count; n++)
        whitened[2 * n] = errors[2 * n] * weights[n],
                     whitened[2 * n + 1] = errors[2 * n + 1] * weights[n];
}

} // namespace

//! Whitens the errors, and writes the first five rows of the network's features.
KERNEL void describe_symbols(float* memory,
                             int64_t carriers,
                             const float* errors,
                             const float* correction,
                             const int32_t* steps,
                             float* features)
{
    const regrouping to_steps(steps);
    const int periods = to_steps.items, count = periods * carriers;
    const view state{ memory, count };
    whiten(errors, count, carriers, state[linear], state[weight]);
    const scratch buffer(1, count);
    float* level = buffer.data;
    const auto describe = [&](int row, auto power) {
#pragma omp simd
        for (int n = 0; n < count; n++)
            level[n] = power(n);
        for (int period = 0; carriers > 1 && period < periods; period++)
            level[period] = mean_of(level + period * carriers, carriers);
#pragma omp simd
        for (int n = 0; n < periods; n++)
            level[n] = 0.4f * logarithm(level[n] + 0.03f);
        to_steps(level, features + row * to_steps.count);
    };
    const float* weights = state[weight];
    describe(0, [&](int n) { return energy(errors, n); });
    describe(1, [&](int n) { return energy(state[linear], n) / (weights[n] * weights[n]); });
    describe(2, [&](int n) { return 1 / weights[n]; });
    describe(3, [&](int n) { return energy(correction, n); });
    describe(4, [&](int n) { return state[variance][n]; });
}

//! Adds the network's evidence, and updates `mean` and the `probabilities`, [size][symbols].
KERNEL void decide_symbols(float* memory,
                           int64_t carriers,
                           const float* correction,
                           const float* gains,
                           const int32_t* gain_periods,
                           const float* cells,
                           const int32_t* cell_periods,
                           const sample* points,
                           int64_t size,
                           float* probabilities,
                           float* mean)
{
    enum { keep, trust, restore, feed, mirror, sharpen, square, image_i, image_q, rows };
    const regrouping to_periods(gain_periods), image_to_periods(cell_periods);
    const int count = to_periods.count * carriers;
    const view s{ memory, count };
    const scratch g(rows, count);
    for (int row = 0; row < image_i; row++)
        to_periods(gains + row * to_periods.items, g[row], carriers);
    for (int part = 0; part < 2; part++)
        image_to_periods(cells + part, g[image_i + part], carriers, 2);
    const float is_improper = carriers == 1;
#pragma omp simd
    for (int n = 0; n < count; n++) {
        const float re = mean[2 * n], im = mean[2 * n + 1];
        const float back = g[restore][n] * s[weight][n] + g[feed][n];
        const float c = g[mirror][n] * g[image_i][n], d = g[mirror][n] * g[image_q][n];
        s[evidence_i][n] = g[keep][n] * s[evidence_i][n] + 2 * correction[2 * n] +
                           g[trust][n] * s[linear][2 * n] + back * re + (c * re + d * im);
        s[evidence_q][n] = g[keep][n] * s[evidence_q][n] + 2 * correction[2 * n + 1] +
                           g[trust][n] * s[linear][2 * n + 1] + back * im + (d * re - c * im);
        s[precision][n] = g[keep][n] * s[precision][n] + g[trust][n] * s[weight][n] + g[sharpen][n];
        g[image_i][n] *= is_improper * g[square][n], g[image_q][n] *= is_improper * g[square][n];
    }
    const auto log_likelihood = [&](float re, float im, int n) {
        return 2 * re * s[evidence_i][n] + 2 * im * s[evidence_q][n] -
               (re * re + im * im) * s[precision][n] - (re * re - im * im) * g[image_i][n] -
               2 * re * im * g[image_q][n];
    };
    posterior(points, size, count, log_likelihood, { probabilities, count }, mean, s[variance]);
}
