// SPDX-License-Identifier: GPL-3.0-or-later
// What the canceller does with the band's samples, before and after each pass of its network.
// rfsep/separators/band_passes.py is the definition. Complex arrays are I and Q in turn.
#include "../functions.h"
#include "../short_time.h"
#include "../window_means.h"
#include "regrouping.h"

namespace {

constexpr int slow_reach = 40, envelope_reach = 12, tone_hop = 32;
constexpr float tone_level = 4;

// The rows of `state`, each a complex value for every one of the band's samples.
enum { errors, mean, inward, velocity, received };

//! Over `reach` values each way, as far as there are any.
void average(const float* in, int count, int reach, float* out)
{
    const int size = 2 * reach + 1;
    const scratch wide(2, count + size);
    std::fill_n(wide[0], count + size, 0);
    std::copy_n(in, count, wide[0] + reach);
    window_means(wide[0], count, size, wide[1], out);
    for (int n = 0; n < count; n = n + 1 == reach ? std::max(reach, count - reach) : n + 1)
        out[n] *= float(size) / (std::min(n + reach + 1, count) - std::max(n - reach, 0));
}

void beside_tones(const float* values, int count, float* out)
{
    const short_time transform(tone_hop, count);
    planes spectra = transform.forward(values);
    const planes powers = transform.powers(spectra);
    const planes total = mean_of_rows(powers);
    const planes levels = like(
        powers, [&](int row, int n) { return (powers[row][n] + 1e-6f) / (total[0][n] + 1e-6f); });
    const auto is_tone = [&](int row, int n) {
        const float squared = levels[row][n] * levels[row][n];
        return squared / (squared + tone_level * tone_level);
    };
    const planes share = mean_of_rows(
        like(levels, [&](int row, int n) { return levels[row][n] * is_tone(row, n); }));
    const planes gains = like(
        levels, [&](int row, int n) { return (1 - is_tone(row, n)) * share[0][n] * share[0][n]; });
    transform.filter(std::move(spectra), gains, out);
}

} // namespace

//! Writes the first nine rows of the network's features.
KERNEL void describe_band(float* memory, const float* correction, const int32_t* steps, float* out)
{
    const regrouping to_steps(steps);
    const int count = to_steps.items;
    const view state{ memory, 2 * count }, features{ out, to_steps.count };
    const scratch power(1, count);
    const auto describe = [&](const float* values, int row) {
#pragma omp simd
        for (int n = 0; n < count; n++)
            power.data[n] = energy(values, n);
        to_steps(power.data, features[row]);
    };
    for (const int row : { errors, mean, inward, velocity })
        describe(state[row], row);
    describe(correction, 4);
    describe(state[received], 8);
    for (int row = 0; row < 4; row++)
        average(features[row < 3 ? row : 8], to_steps.count, slow_reach, features[5 + row]);
#pragma omp simd
    for (int n = 0; n < 9 * to_steps.count; n++)
        out[n] = 0.4f * logarithm(out[n] + 0.01f);
}

//! One step of the descent that the network steers.
KERNEL void descend_band(float* memory,
                         const float* correction,
                         const float* gains,
                         const int32_t* gain_periods,
                         const float* cells,
                         const int32_t* cell_periods)
{
    enum { keep, trust, grow, settle, mirror, reflect, purify, image_i, image_q, rows };
    const regrouping to_periods(gain_periods), image_to_periods(cell_periods);
    const int count = to_periods.count;
    const view s{ memory, 2 * count };
    const scratch g(rows, count), spare(2, 2 * count);
    for (int row = 0; row < image_i; row++)
        to_periods(gains + row * to_periods.items, g[row]);
    for (int part = 0; part < 2; part++)
        image_to_periods(cells + part, g[image_i + part], 1, 2);
    float *v = s[velocity], *x = s[mean];
#pragma omp simd
    for (int n = 0; n < count; n++) {
        const int i = 2 * n, q = i + 1;
        const float re = g[mirror][n] * v[i] + g[reflect][n] * correction[i];
        const float im = g[mirror][n] * v[q] + g[reflect][n] * correction[q];
        v[i] = g[keep][n] * v[i] + 2 * correction[i] + g[trust][n] * s[errors][i] +
               (g[image_i][n] * re + g[image_q][n] * im);
        v[q] = g[keep][n] * v[q] + 2 * correction[q] + g[trust][n] * s[errors][q] +
               (g[image_q][n] * re - g[image_i][n] * im);
        x[i] += v[i] + g[grow][n] * x[i] + g[settle][n] * s[inward][i];
        x[q] += v[q] + g[grow][n] * x[q] + g[settle][n] * s[inward][q];
    }
    float *beside = spare[0], *magnitude = spare[1], *envelope = magnitude + count;
    beside_tones(x, count, beside);
#pragma omp simd
    for (int n = 0; n < count; n++) {
        x[2 * n] -= g[purify][n] * beside[2 * n], x[2 * n + 1] -= g[purify][n] * beside[2 * n + 1];
        magnitude[n] = std::sqrt(energy(x, n) + 1e-3f);
    }
    average(magnitude, count, envelope_reach, envelope);
#pragma omp simd
    for (int n = 0; n < count; n++) {
        const float pull = envelope[n] / magnitude[n] - 1;
        s[inward][2 * n] = x[2 * n] * pull, s[inward][2 * n + 1] = x[2 * n + 1] * pull;
    }
#pragma omp simd
    for (int n = 0; n < 2 * count; n++)
        s[errors][n] = s[received][n] - x[n];
}
