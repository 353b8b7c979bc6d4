// SPDX-License-Identifier: GPL-3.0-or-later
// The BCJR algorithm over a signal's phase and frequency; rfsep/detection/phase_trellis.py has the
// model. Each lane of a vector follows a segment of its own.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

namespace {

constexpr int phases = 16, fastest = 4, moves = 2 * fastest + 1;
constexpr int segment = 64, lead = 12; // steps: those decided, and those read to each side
constexpr int tail = 8;                // the exponent of the likelihood, a Student's t
constexpr float least = 1e-9f;         // of a message, so that a lost path is found again

#define EACH_MOVE(move) _Pragma("GCC unroll 9") for (int move = 0; move < moves; move++)

//! A state is the phase at a step's end, and how far the phase moved within that step.
struct states {
    floats at[phases][moves];
};

struct message : states {
    floats scale; // the inverse of its sum

    void flatten()
    {
        std::fill_n(at[0], phases * moves, floats{} + 1);
        scale = floats{} + 1.0f / (phases * moves);
    }
};

//! A step's misfit, as a constant and the first two harmonics of the phase.
struct series {
    floats steady, re[2][moves], im[2][moves];
};

struct scene {
    const sample* mixture;
    int64_t count, step;
    const float *amplitudes, *others, *variances;
    const sample* pulls; // [2][count]: von Mises priors for the phase, and for twice the phase
};

INLINE int moved(int phase, int move) { return (phase + move + phases - fastest) % phases; }

INLINE floats root(floats x)
{
#pragma omp simd
    for (int lane = 0; lane < lanes; lane++)
        x[lane] = std::sqrt(x[lane]);
    return x;
}

//! About x to the power of -tail, for x from 1 up: a float's bits are nearly its logarithm.
INLINE floats falling(floats x)
{
    using integers = int32_t __attribute__((vector_size(sizeof(floats))));
    constexpr int32_t one = 0x3f800000, most = one + (6 << 23);
    const integers bits = bits_as<integers>(x);
    return bits_as<floats>(one - tail * ((bits < most ? bits : most) - one));
}

//! How well each state fits a step's samples: what is left must have the other signal's envelope.
class likelihood
{
    scene d_scene;
    std::vector<sample> d_turns; // [step][2][moves], from each sample's phase to the step's end

public:
    sample points[phases];

    explicit likelihood(const scene& given) : d_scene(given)
    {
        const auto phasor = [](float phase) { return std::polar(1.0, 2 * M_PI / phases * phase); };
        for (int p = 0; p < phases; p++)
            points[p] = phasor(p);
        for (int n = 0; n < given.step; n++)
            for (const int harmonic : { 1, 2 })
                for (int move = -fastest; move <= fastest; move++)
                    d_turns.emplace_back(phasor(harmonic * move * (1 - (n + 1.0f) / given.step)));
    }

    //! Of that step in the first lane. A sample's misfit is b - Re(z exp(-j phase)), squared.
    void measure(int64_t first, series& out) const
    {
        const sample* samples[lanes];
        floats ours, other, scale, pull_i[2], pull_q[2];
        for (int lane = 0; lane < lanes; lane++) {
            const int64_t wanted = first + lane * segment;
            const int64_t m = std::clamp<int64_t>(wanted, 0, d_scene.count - 1);
            samples[lane] = d_scene.mixture + m * d_scene.step;
            ours[lane] = d_scene.amplitudes[m], other[lane] = d_scene.others[m];
            for (int h = 0; h < 2; h++) {
                const sample pull = d_scene.pulls[h * d_scene.count + m];
                pull_i[h][lane] = pull.real() / tail, pull_q[h][lane] = pull.imag() / tail;
            }
            scale[lane] = m == wanted ? 2 * tail * d_scene.variances[m] : INFINITY;
        }
        scale = 1 / (other * root(scale));
        out.steady = floats{} + 1;
        for (int h = 0; h < 2; h++) {
            out.steady += root(pull_i[h] * pull_i[h] + pull_q[h] * pull_q[h]);
            EACH_MOVE (move)
                out.re[h][move] = -pull_i[h], out.im[h][move] = -pull_q[h];
        }
        const sample* turn = d_turns.data();
        for (int n = 0; n < d_scene.step; n++) {
            floats i, q;
            for (int lane = 0; lane < lanes; lane++)
                i[lane] = samples[lane][n].real(), q[lane] = samples[lane][n].imag();
            const floats b = 0.5f * scale * (i * i + q * q + ours * ours - other * other);
            i *= scale * ours, q *= scale * ours;
            out.steady += b * b + 0.5f * (i * i + q * q);
            const floats re[] = { -2 * b * i, 0.5f * (i * i - q * q) },
                         im[] = { -2 * b * q, i * q };
            for (int h = 0; h < 2; h++, turn += moves)
                EACH_MOVE (move) {
                    out.re[h][move] += re[h] * turn[move].real() - im[h] * turn[move].imag();
                    out.im[h][move] += re[h] * turn[move].imag() + im[h] * turn[move].real();
                }
        }
    }

    void evaluate(const series& in, states& out) const
    {
        for (int move = 0; move < moves; move++) {
            const floats re[] = { in.re[0][move], in.re[1][move] }, steady = in.steady;
            const floats im[] = { in.im[0][move], in.im[1][move] };
#pragma GCC unroll 8
            for (int p = 0; p < phases / 2; p++) {
                const floats odd = re[0] * points[p].real() + im[0] * points[p].imag();
                const floats even =
                    steady + re[1] * points[2 * p].real() + im[1] * points[2 * p].imag();
                out.at[p][move] = falling(even + odd);
                out.at[p + phases / 2][move] = falling(even - odd);
            }
        }
    }
};

void forward(const float* transitions, const message& before, const states& fit, message& after)
{
    floats totals[moves] = {};
    for (int p = 0; p < phases; p++) {
        floats sums[moves] = {};
        for (int from = 0; from < moves; from++)
            EACH_MOVE (to)
                sums[to] += transitions[from * moves + to] * before.at[p][from];
        EACH_MOVE (to) {
            const int next = moved(p, to);
            totals[to] += after.at[next][to] = (sums[to] * before.scale + least) * fit.at[next][to];
        }
    }
    for (int move = 1; move < moves; move++)
        totals[0] += totals[move];
    after.scale = 1 / totals[0];
}

void backward(const float* transitions, const message& after, const states& fit, message& before)
{
    floats total = {};
    for (int p = 0; p < phases; p++) {
        floats sums[moves] = {};
        for (int to = 0; to < moves; to++) {
            const int next = moved(p, to);
            const floats later = (after.at[next][to] * after.scale + least) * fit.at[next][to];
            total += later;
            EACH_MOVE (from)
                sums[from] += transitions[from * moves + to] * later;
        }
        EACH_MOVE (from)
            before.at[p][from] = sums[from];
    }
    before.scale = 1 / total;
}

void mean_phasor(
    const sample* points, const message& earlier, const message& later, floats& re, floats& im)
{
    floats total = re = im = floats{};
    for (int p = 0; p < phases; p++) {
        floats weight = {};
        EACH_MOVE (move)
            weight += earlier.at[p][move] * (later.at[p][move] * later.scale + least);
        total += weight, re += weight * points[p].real(), im += weight * points[p].imag();
    }
    re /= total, im /= total;
}

} // namespace

//! out = E exp(j phase) at the end of each of `count` steps of `step` samples.
KERNEL void follow_phase(const sample* mixture,
                         int64_t count,
                         int64_t step,
                         const float* amplitudes,
                         const float* others,
                         const float* variances,
                         const sample* pulls,
                         const float* transitions,
                         sample* out)
{
    const likelihood model({ mixture, count, step, amplitudes, others, variances, pulls });
    const std::unique_ptr<series[]> misfits(new series[segment + lead]);
    const std::unique_ptr<message[]> kept(new message[segment]);
    message passing[2];
    states fit;
    // Steps before a segment leave nothing that is needed again.
    const auto earlier = [&](int m) -> message& { return m < 0 ? passing[m & 1] : kept[m]; };
    for (int64_t first = 0; first < count; first += lanes * segment) {
        earlier(-lead - 1).flatten();
        for (int m = -lead; m < segment; m++) {
            series& misfit = misfits[std::max(m, 0)];
            model.measure(first + m, misfit);
            model.evaluate(misfit, fit);
            forward(transitions, earlier(m - 1), fit, earlier(m));
        }
        passing[(segment + lead - 1) & 1].flatten();
        for (int m = segment + lead - 1; m >= 0; m--) {
            if (m < segment) {
                floats re, im;
                mean_phasor(model.points, kept[m], passing[m & 1], re, im);
                for (int64_t lane = 0, at = first + m; lane < lanes && at < count; at += segment)
                    out[at] = { re[lane], im[lane] }, lane++;
            } else
                model.measure(first + m, misfits[m]);
            model.evaluate(misfits[m], fit);
            backward(transitions, passing[m & 1], fit, passing[~m & 1]);
        }
    }
}
