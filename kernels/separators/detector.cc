// SPDX-License-Identifier: GPL-3.0-or-later
// What the unrolled detector does with symbols, before and after each pass of its network.
// `detect` in rfsep/separators/unrolled.py is the definition. Complex arrays are I and Q in turn.
#include "functions.h"
#include "regrouping.h"
#include "short_time.h"

namespace {

constexpr int whitening_hop = 16, frames_each_way = 4;
constexpr float least_noise = 0.01f;

// The rows of `state`, each a float for every symbol. Complex values take two.
enum { linear = 0, weight = 2, evidence_i, evidence_q, precision, variance };

//! One over the noise, which is `scale` times the mean of `powers` over neighbours in both axes.
planes precisions(planes& powers, float scale)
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
        short_time spectra(whitening_hop, reinterpret_cast<const sample*>(errors), count);
        const planes gains = precisions(spectra.powers, 1.0f / whitening_hop);
        spectra.filter(gains, reinterpret_cast<sample*>(whitened));
        spectra.mean_gains(gains, weights);
        return;
    }
#pragma omp simd
    for (int n = 0; n < count; n++)
        weights[n] = energy(errors, n);
    planes powers = fold(weights, carriers, count / carriers);
    unfold(precisions(powers, 1), weights);
#pragma omp simd
    for (int n = 0; n < count; n++)
        whitened[2 * n] = errors[2 * n] * weights[n],
                     whitened[2 * n + 1] = errors[2 * n + 1] * weights[n];
}

//! The posterior of `count` symbols, and its moments. `image` is the improper part of the noise.
void decide(view state, view image, int count, const sample* points, int size, view p, float* mean)
{
    constexpr int most = 256;
    for (int first = 0; first < count; first += most) {
        const view s = state.at(first), improper = image.at(first), q = p.at(first);
        const int length = std::min(most, count - first);
        float best[most], sum[most] = {}, real[most] = {}, imag[most] = {}, power[most] = {};
        std::fill_n(best, most, -INFINITY);
        for (int k = 0; k < size; k++) {
            const sample x = points[k], square = x * x;
            const float re = 2 * x.real(), im = 2 * x.imag(), norm = std::norm(x);
#pragma omp simd
            for (int n = 0; n < length; n++) {
                q[k][n] = re * s[evidence_i][n] + im * s[evidence_q][n] - norm * s[precision][n] -
                          square.real() * improper[0][n] - square.imag() * improper[1][n];
                best[n] = greater(best[n], q[k][n]);
            }
        }
        for (int k = 0; k < size; k++)
#pragma omp simd
            for (int n = 0; n < length; n++)
                sum[n] += q[k][n] = exponential(greater(q[k][n] - best[n], -50));
        for (int k = 0; k < size; k++) {
            const float re = points[k].real(), im = points[k].imag(), norm = std::norm(points[k]);
#pragma omp simd
            for (int n = 0; n < length; n++) {
                const float share = q[k][n] /= sum[n];
                real[n] += re * share, imag[n] += im * share, power[n] += norm * share;
            }
        }
#pragma omp simd
        for (int n = 0; n < length; n++) {
            mean[2 * (first + n)] = real[n], mean[2 * (first + n) + 1] = imag[n];
            s[variance][n] = std::fabs(power[n] - real[n] * real[n] - imag[n] * imag[n]);
        }
    }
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
    decide(s, g.from(image_i), count, points, size, { probabilities, count }, mean);
}
