// SPDX-License-Identifier: GPL-3.0-or-later
// Soft decisions on an OFDM resource grid. rfsep/interferers/ofdm/resource_grid.py has the model.
// A vector holds neighbouring subcarriers of one symbol, so each row is padded to whole vectors.
#include "functions.h"
#include "shuffles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace {

constexpr int kinds = 8; // of allocation; there are as many alphabets
constexpr float root_half = M_SQRT1_2, padding_variance = 1e3;
using integers = int32_t __attribute__((vector_size(sizeof(floats))));
using by_kind = std::array<floats, kinds>;

INLINE floats all(float value) { return floats{} + value; }
INLINE floats least(floats a, floats b) { return a < b ? a : b; }
INLINE floats most(floats a, floats b) { return a > b ? a : b; }
INLINE floats truncated(floats x)
{
    return __builtin_convertvector(__builtin_convertvector(x, integers), floats);
}

//! Calls `work(n)` for each lane, or for the first `count` if those are fewer.
template <typename Work>
INLINE void for_lanes(int count, Work work)
{
    if (count >= lanes)
#pragma omp simd
        for (int n = 0; n < lanes; n++)
            work(n);
    else
        for (int n = 0; n < count; n++)
            work(n);
}

INLINE floats sum_of(const by_kind& v)
{
    return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

//! exp(x) for x <= 0, to a part in 10,000, and never so small as to be slow.
INLINE floats decay(floats x)
{
    const floats octaves = most(x, all(-40)) * float(M_LOG2E) + 127;
    const floats part = octaves - truncated(octaves);
    const auto scale = bits_as<floats>(__builtin_convertvector(octaves, integers) << 23);
    return scale * (1 + part * (0.695502f + part * (0.226270f + part * 0.078024f)));
}

struct alphabet {
    float levels; // on each axis: 0 for Gaussian, and negative if it is not in use
    float unit;   // half their distance
    float turned; // by 45 degrees
};

//! The likelihood is exp(-miss) * scale / (pi variance). The others are posterior means.
struct fit {
    floats scale, re, im, energy;
};

//! One axis of square QAM: sums over its levels of 1, the level and its square, by likelihood.
struct axis {
    floats miss, sum{}, mean{}, square{};

    axis(floats x, floats precision, const alphabet& of)
    {
        if (of.levels == 1) {
            miss = x * x * precision, sum = all(1);
        } else if (of.levels == 2) { // one exponential will do
            const floats unit = x < 0 ? all(-of.unit) : all(of.unit);
            const floats other = decay(-4 * x * unit * precision);
            miss = (x - unit) * (x - unit) * precision;
            sum = 1 + other, mean = unit * (1 - other), square = sum * (of.unit * of.unit);
        } else {
            add_levels(x, precision, of);
        }
    }

    void add_levels(floats x, floats precision, const alphabet& of)
    {
        const floats index = (x * (1 / of.unit) + of.levels) * 0.5f;
        const floats nearest = truncated(least(most(index, all(0)), all(of.levels - 1)));
        const floats error = x - (2 * nearest + (1 - of.levels)) * of.unit;
        miss = error * error * precision;
        for (int k = 0; k < of.levels; k++) {
            const float level = (2 * k + 1 - of.levels) * of.unit;
            const floats p = decay(miss - (x - level) * (x - level) * precision);
            sum += p, mean += p * level, square += p * (level * level);
        }
    }
};

INLINE fit fitted(floats re, floats im, floats variance, const alphabet& of, floats& miss)
{
    if (of.levels == 0) {
        const floats gain = 1 / (1 + variance);
        miss = (re * re + im * im) * gain;
        return { variance * gain, gain * re, gain * im, gain * (miss + variance) };
    }
    const float cosine = of.turned ? root_half : 1, sine = of.turned ? root_half : 0;
    const floats precision = 1 / variance;
    const axis a(re * cosine - im * sine, precision, of), b(re * sine + im * cosine, precision, of);
    const floats both = a.sum * b.sum, over_a = b.sum * (1 / both), over_b = a.sum * (1 / both);
    const floats x = a.mean * over_a, y = b.mean * over_b;
    miss = a.miss + b.miss;
    return { both * (1 / (of.levels * of.levels)),
             x * cosine + y * sine,
             y * cosine - x * sine,
             a.square * over_a + b.square * over_b };
}

//! Kinds 4 and 5 are combs: on odd subcarriers, each holds what the other does on even ones.
INLINE void swap_combs(by_kind& v)
{
    integers odd;
    for (int n = 0; n < lanes; n++)
        odd[n] = n % 2;
    const floats first = v[4];
    v[4] = odd ? v[5] : first, v[5] = odd ? first : v[5];
}

//! Multiplies each `prior` by what a Markov chain predicts for it, forwards and backwards.
void predict(const by_kind* evidence, by_kind* prior, int steps, int stride, float change)
{
    for (const int direction : { 1, -1 }) {
        by_kind state;
        state.fill(all(1.0f / kinds));
        for (int step = 0; step < steps; step++) {
            const int at = (direction > 0 ? step : steps - 1 - step) * stride;
            for (int k = 0; k < kinds; k++)
                prior[at][k] *= state[k], state[k] *= evidence[at][k];
            const floats stay = (1 - change) / sum_of(state);
            for (floats& one : state)
                one = one * stay + change / kinds;
        }
    }
}

//! Of `lanes` items each, so many items apart: lanes change places with items.
void transpose(by_kind* in, int in_stride, by_kind* out, int out_stride)
{
    for (int k = 0; k < kinds; k++)
        transpose_lanes(&(*in)[k], in_stride * kinds, &(*out)[k], out_stride * kinds);
}

//! Each element's prior is what its own symbol and its own subcarrier say of it.
void find_priors(
    by_kind* evidence, by_kind* prior, int symbols, int carriers, float across, float along)
{
    const int width = (carriers + lanes - 1) / lanes;
    by_kind ones;
    ones.fill(all(1));
    std::vector<by_kind> seen(width * lanes), predicted;
    for (int first = 0; first < symbols; first += lanes) {
        predicted.assign(seen.size(), ones);
        for (int j = 0; j < width; j++)
            transpose(evidence + first * width + j, width, &seen[j * lanes], 1);
        predict(seen.data(), predicted.data(), carriers, 1, across);
        for (int j = 0; j < width; j++)
            transpose(&predicted[j * lanes], 1, prior + first * width + j, width);
    }
    for (int j = 0; j < width; j++)
        predict(evidence + j, prior + j, symbols, width, along);
}

} // namespace

/*!
 * \param z, variance [symbols][carriers], as received. Complex arrays are I and Q in turn.
 * \param inverse, attenuation each subcarrier's factors for those two, which divide the channel out
 * \param shares [alphabet][kind]: how much of each kind of allocation is of each alphabet
 * \param log_likelihood less that of the noise alone at its peak, 1 / (pi variance)
 * \param counts [alphabet][kind]: what these elements say of `shares`, unnormalised
 */
KERNEL void decide_grid(const float* z,
                        const float* variance,
                        const float* inverse,
                        const float* attenuation,
                        int64_t symbols,
                        int64_t carriers,
                        const alphabet* alphabets,
                        const float (*shares)[kinds],
                        double across,
                        double along,
                        float* mean,
                        float* spread,
                        float* log_likelihood,
                        float (*counts)[kinds])
{
    std::vector<int> used;
    for (int c = 0; c < kinds; c++)
        if (alphabets[c].levels >= 0)
            used.push_back(c);
    const int width = (carriers + lanes - 1) / lanes, cells = symbols * width;
    const int padded_cells = (symbols + lanes - 1) / lanes * lanes * width;
    thread_local std::vector<fit> fit_memory;
    thread_local std::vector<by_kind> kind_memory;
    fit_memory.resize(std::max(fit_memory.size(), cells * used.size()));
    kind_memory.resize(std::max<size_t>(kind_memory.size(), 2 * padded_cells));
    by_kind *evidence = kind_memory.data(), *prior = evidence + padded_cells;
    std::vector<floats> variances(cells), misses(cells);
    for (int cell = cells; cell < padded_cells; cell++)
        evidence[cell].fill(all(1));

    fit* fits = fit_memory.data();
    for (int cell = 0; cell < cells; cell++, fits += used.size()) {
        const int first = cell % width * lanes, at = cell / width * carriers + first;
        float re[lanes] = {}, im[lanes] = {}, noise[lanes];
        store(noise, all(padding_variance));
        const float *x = z + 2 * at, *by = inverse + 2 * first;
        for_lanes(carriers - first, [&](int n) {
            re[n] = x[2 * n] * by[2 * n] - x[2 * n + 1] * by[2 * n + 1];
            im[n] = x[2 * n] * by[2 * n + 1] + x[2 * n + 1] * by[2 * n];
            noise[n] = variance[at + n] * attenuation[first + n];
        });
        floats miss[kinds], least_miss = all(INFINITY);
        for (size_t i = 0; i < used.size(); i++) {
            fits[i] = fitted(load(re), load(im), load(noise), alphabets[used[i]], miss[i]);
            least_miss = least(least_miss, miss[i]);
        }
        by_kind likelihood;
        likelihood.fill(all(1e-12f));
        for (size_t i = 0; i < used.size(); i++) {
            fits[i].scale *= decay(least_miss - miss[i]);
            for (int k = 0; k < kinds; k++)
                likelihood[k] += fits[i].scale * shares[used[i]][k];
        }
        swap_combs(likelihood);
        evidence[cell] = likelihood, variances[cell] = load(noise), misses[cell] = least_miss;
    }

    find_priors(evidence, prior, symbols, carriers, across, along);

    by_kind tally[kinds] = {};
    fits = fit_memory.data();
    for (int cell = 0; cell < cells; cell++, fits += used.size()) {
        by_kind belief = prior[cell];
        const floats over = 1 / sum_of(belief), noise = variances[cell];
        floats total{};
        for (int k = 0; k < kinds; k++)
            total += (belief[k] *= over) * evidence[cell][k];
        swap_combs(belief);
        // Under 13 dB, alphabets are hard to tell apart.
        const floats trust =
            noise < padding_variance ? 1 / total / (1 + 400 * noise * noise) : floats{};
        fit sum{ all(1e-30f), {}, {}, {} };
        for (size_t i = 0; i < used.size(); i++) {
            const fit& one = fits[i];
            floats weight{};
            for (int k = 0; k < kinds; k++) {
                weight += belief[k] * shares[used[i]][k];
                tally[i][k] += belief[k] * (one.scale * trust);
            }
            weight *= one.scale;
            sum.scale += weight, sum.energy += weight * one.energy;
            sum.re += weight * one.re, sum.im += weight * one.im;
        }
        const int first = cell % width * lanes, at = cell / width * carriers + first;
        const floats share = 1 / sum.scale, x = sum.re * share, y = sum.im * share;
        const floats rest = sum.energy * share - x * x - y * y, miss = misses[cell];
        float* pairs = mean + 2 * at;
        for_lanes(carriers - first, [&](int n) {
            pairs[2 * n] = x[n], pairs[2 * n + 1] = y[n];
            spread[at + n] = std::abs(rest[n]);
            log_likelihood[at + n] = logarithm(sum.scale[n]) - miss[n];
        });
    }
    std::fill_n(*counts, kinds * kinds, 0);
    for (size_t i = 0; i < used.size(); i++)
        for (int k = 0; k < kinds; k++)
            for (int n = 0; n < lanes; n++)
                counts[used[i]][k] += tally[i][k][n] * shares[used[i]][k];
}
