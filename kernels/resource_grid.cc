// SPDX-License-Identifier: GPL-3.0-or-later
// Soft decisions on an OFDM resource grid. rfsep/interferers/ofdm/resource_grid.py explains the model.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

constexpr int kinds = 8; // of allocation; there are as many alphabets
constexpr int run = 256; // elements at a time, which stay in cache
using eight = float __attribute__((vector_size(4 * kinds)));

//! exp(x) for x <= 0, to a part in 10,000, and never so small as to be slow.
INLINE float decay(float x)
{
    const float octaves = (x < -40 ? -40 : x) * 1.442695f + 127;
    const int32_t whole = int32_t(octaves), bits = whole << 23;
    const float part = octaves - whole;
    float scale;
    std::memcpy(&scale, &bits, sizeof scale);
    return scale * (1 + part * (0.695502f + part * (0.226270f + part * 0.078024f)));
}

template <int... order>
INLINE eight shuffled(eight v)
{
    return eight{ v[order]... };
}

INLINE eight spread_sum(eight v)
{
    v += shuffled<4, 5, 6, 7, 0, 1, 2, 3>(v);
    v += shuffled<2, 3, 0, 1, 6, 7, 4, 5>(v);
    return v + shuffled<1, 0, 3, 2, 5, 4, 7, 6>(v);
}

INLINE eight load_eight(const float* from)
{
    eight values;
    std::memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store_eight(float* to, eight values) { std::memcpy(to, &values, sizeof values); }

//! One axis of square QAM. The likelihood is exp(-miss) * sum.
struct axis {
    float miss[run], sum[run], mean[run], square[run];
};

INLINE void
fit_axis(axis& a, const float* x, const float* precision, int count, int levels, float unit)
{
    for (int i = 0; i < count; i++) {
        const float index = (x[i] / unit + levels) * 0.5f, top = levels - 1;
        const int nearest = int(index < 0 ? 0 : index > top ? top : index);
        const float error = x[i] - (2 * nearest + 1 - levels) * unit;
        a.miss[i] = error * error * precision[i];
        a.sum[i] = a.mean[i] = a.square[i] = 0;
    }
    for (int index = 0; index < levels; index++) {
        const float level = (2 * index + 1 - levels) * unit;
        for (int i = 0; i < count; i++) {
            const float error = x[i] - level, p = decay(a.miss[i] - error * error * precision[i]);
            a.sum[i] += p;
            a.mean[i] += p * level;
            a.square[i] += p * level * level;
        }
    }
}

//! What each alphabet makes of a run of elements.
struct fits {
    float likelihood[kinds][run], re[kinds][run], im[kinds][run], energy[kinds][run];
    float least_miss[run]; // the likelihoods are over exp(-least_miss) / (pi variance)
};

//! An alphabet is (levels on each axis or 0 for Gaussian, half their distance, turned 45 degrees).
INLINE void
fit_alphabets(fits& f, const sample* z, const float* variance, int count, const float* alphabets)
{
    float x[2][2][run], precision[run], miss[kinds][run];
    for (int i = 0; i < count; i++) {
        x[0][0][i] = z[i].real(), x[0][1][i] = z[i].imag();
        x[1][0][i] = (x[0][0][i] - x[0][1][i]) * 0.70710678f;
        x[1][1][i] = (x[0][0][i] + x[0][1][i]) * 0.70710678f;
        precision[i] = 1 / variance[i];
        f.least_miss[i] = 1e30f;
    }
    for (int c = 0; c < kinds; c++) {
        const int levels = alphabets[3 * c], turned = alphabets[3 * c + 2];
        if (levels < 0) { // not in use
            for (int i = 0; i < count; i++)
                miss[c][i] = 1e30f,
                f.likelihood[c][i] = f.re[c][i] = f.im[c][i] = f.energy[c][i] = 0;
        } else if (levels == 0) {
            for (int i = 0; i < count; i++) {
                const float gain = 1 / (1 + variance[i]), re = x[0][0][i], im = x[0][1][i];
                miss[c][i] = (re * re + im * im) * gain;
                f.likelihood[c][i] = variance[i] * gain;
                f.re[c][i] = gain * re, f.im[c][i] = gain * im;
                f.energy[c][i] = gain * (miss[c][i] + variance[i]);
            }
        } else {
            axis a, b;
            fit_axis(a, x[turned][0], precision, count, levels, alphabets[3 * c + 1]);
            fit_axis(b, x[turned][1], precision, count, levels, alphabets[3 * c + 1]);
            const float cosine = turned ? 0.70710678f : 1, sine = turned ? 0.70710678f : 0;
            for (int i = 0; i < count; i++) {
                const float both = a.sum[i] * b.sum[i], over_a = b.sum[i] / both,
                            over_b = a.sum[i] / both;
                miss[c][i] = a.miss[i] + b.miss[i];
                f.likelihood[c][i] = both * (1.0f / (levels * levels));
                f.re[c][i] = a.mean[i] * over_a * cosine + b.mean[i] * over_b * sine;
                f.im[c][i] = b.mean[i] * over_b * cosine - a.mean[i] * over_a * sine;
                f.energy[c][i] = a.square[i] * over_a + b.square[i] * over_b;
            }
        }
        for (int i = 0; i < count; i++)
            f.least_miss[i] = miss[c][i] < f.least_miss[i] ? miss[c][i] : f.least_miss[i];
    }
    for (int c = 0; c < kinds; c++)
        for (int i = 0; i < count; i++)
            f.likelihood[c][i] *= decay(f.least_miss[i] - miss[c][i]);
}

//! Kinds 4 and 5 are combs: on odd subcarriers, each holds what the other does on even ones.
INLINE eight by_parity(eight v, int64_t carrier)
{
    return carrier % 2 ? shuffled<0, 1, 2, 3, 5, 4, 6, 7>(v) : v;
}

//! A Markov chain's prediction for the next element.
INLINE eight predicted(eight before, eight likelihood, float change)
{
    const eight after = before * likelihood;
    return after * ((1 - change) / spread_sum(after)) + change / kinds;
}

} // namespace

/*!
 * \param shares [alphabet][kind]: how much of each kind of allocation is of each alphabet
 * \param scale, miss each element's likelihood is scale * exp(-miss) / (pi variance)
 * \param counts [alphabet][kind]: what these elements say of `shares`, unnormalised
 */
KERNEL void decide_grid(const sample* z,
                        const float* variance,
                        int64_t symbols,
                        int64_t carriers,
                        const float* alphabets,
                        const float* shares,
                        double across,
                        double along,
                        sample* mean,
                        float* spread,
                        float* scale,
                        float* miss,
                        float* counts)
{
    const int64_t total = symbols * carriers;
    thread_local std::vector<fits> all;
    thread_local std::vector<float> store;
    all.resize((total + run - 1) / run);
    store.resize(kinds * (2 * total + carriers));
    float *evidence = store.data(), *prior = evidence + kinds * total,
          *chain = prior + kinds * total;

    for (int64_t first = 0; first < total; first += run) {
        const int count = std::min<int64_t>(run, total - first);
        fits& f = all[first / run];
        fit_alphabets(f, z + first, variance + first, count, alphabets);
        for (int i = 0, carrier = first % carriers; i < count;
             i++, carrier = carrier + 1 < carriers ? carrier + 1 : 0) {
            eight sum = eight{} + 1e-12f;
            for (int c = 0; c < kinds; c++)
                sum += f.likelihood[c][i] * load_eight(shares + kinds * c);
            store_eight(evidence + kinds * (first + i), by_parity(sum, carrier));
        }
    }

    // An element's prior is what its own symbol and its own subcarrier say, in both directions.
    // All chains of a direction advance together, so that none waits for its own last step.
    const eight uniform = eight{} + 1.0f / kinds;
    std::fill_n(prior, kinds * total, 1.0f);
    std::vector<float> rows(kinds * symbols);
    for (int direction = 0; direction < 4; direction++) {
        const bool in_time = direction >= 2, backwards = direction % 2;
        const int64_t steps = in_time ? symbols : carriers, chains = in_time ? carriers : symbols;
        const int64_t stride = in_time ? carriers : 1, apart = in_time ? 1 : carriers;
        float* state = in_time ? chain : rows.data();
        for (int64_t group = 0; group < chains; group += 4) {
            const int64_t last = std::min(group + 4, chains);
            for (int64_t j = group; j < last; j++)
                store_eight(state + kinds * j, uniform);
            for (int64_t step = 0; step < steps; step++)
                for (int64_t j = group; j < last; j++) {
                    const int64_t at =
                        kinds * ((backwards ? steps - 1 - step : step) * stride + j * apart);
                    const eight before = load_eight(state + kinds * j);
                    store_eight(prior + at, load_eight(prior + at) * before);
                    store_eight(
                        state + kinds * j,
                        predicted(before, load_eight(evidence + at), in_time ? along : across));
                }
        }
    }

    eight tally[kinds] = {}, by_kind[kinds];
    for (int k = 0; k < kinds; k++)
        for (int c = 0; c < kinds; c++)
            by_kind[k][c] = shares[kinds * c + k];
    for (int64_t first = 0; first < total; first += run) {
        const int count = std::min<int64_t>(run, total - first);
        const fits& f = all[first / run];
        float weight[kinds][run], sum[run] = {}, re[run] = {}, im[run] = {}, energy[run] = {};
        for (int i = 0, carrier = first % carriers; i < count;
             i++, carrier = carrier + 1 < carriers ? carrier + 1 : 0) {
            eight belief = load_eight(prior + kinds * (first + i)), mixture = {};
            belief = by_parity(belief / spread_sum(belief), carrier);
            for (int k = 0; k < kinds; k++)
                mixture += belief[k] * by_kind[k];
            belief /=
                spread_sum(belief * by_parity(load_eight(evidence + kinds * (first + i)), carrier));
            const float noise = variance[first + i];
            belief *=
                1 / (1 + 400 * noise * noise); // under 13 dB, alphabets are hard to tell apart
            for (int c = 0; c < kinds; c++) {
                weight[c][i] = mixture[c] * f.likelihood[c][i];
                tally[c] += belief * f.likelihood[c][i];
            }
        }
        for (int c = 0; c < kinds; c++)
            for (int i = 0; i < count; i++) {
                sum[i] += weight[c][i];
                re[i] += weight[c][i] * f.re[c][i];
                im[i] += weight[c][i] * f.im[c][i];
                energy[i] += weight[c][i] * f.energy[c][i];
            }
        for (int i = 0; i < count; i++) {
            const float over = 1 / (sum[i] + 1e-30f), x = re[i] * over, y = im[i] * over;
            mean[first + i] = { x, y };
            spread[first + i] = std::abs(energy[i] * over - x * x - y * y);
            scale[first + i] = sum[i] + 1e-30f;
            miss[first + i] = f.least_miss[i];
        }
    }
    for (int c = 0; c < kinds; c++)
        store_eight(counts + kinds * c, tally[c] * load_eight(shares + kinds * c));
}
