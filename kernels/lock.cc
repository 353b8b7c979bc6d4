// SPDX-License-Identifier: GPL-3.0-or-later
// The receiver's two recursions. rfsep/receiver/carrier.py and lock_test.py explain them.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

INLINE float magnitude(sample x) { return std::sqrt(x.real() * x.real() + x.imag() * x.imag()); }

//! The integral of Amos's bound on I1 / I0, to within a constant.
INLINE float log_i0(sample x)
{
    const float root = std::sqrt(x.real() * x.real() + x.imag() * x.imag() + 2.25f);
    return root - 0.5f * std::log(0.5f + root) - 1.1534f;
}

//! A von Mises density after one step of a random walk of this variance.
INLINE sample diffused(sample x, float variance) { return x / (1 + variance * magnitude(x)); }

} // namespace

/*!
 * \brief Smooths a phase that walks at random, given a von Mises likelihood for each block.
 *
 * The likeliest of `variances` is used, less `handicap` nats for each place down the list.
 * `jumps[b]` is the log-odds that the phase from block b on is unrelated to that before, and
 * not the same to within a variance of `tolerance`.
 */
KERNEL void smooth_phase(const sample* measured,
                         int64_t count,
                         const float* variances,
                         int64_t choices,
                         double handicap,
                         double tolerance,
                         sample* posterior,
                         float* jumps)
{
    float variance = 0;
    double best = -INFINITY;
    for (int64_t choice = 0; choice < choices; choice++) {
        double likelihood = -handicap * choice;
        sample belief = 0;
        for (int64_t b = 0; b < count; b++) {
            likelihood += log_i0(belief + measured[b]) - log_i0(belief);
            belief = diffused(belief + measured[b], variances[choice]);
        }
        if (likelihood < best - 2 * handicap)
            break;
        if (likelihood > best)
            best = likelihood, variance = variances[choice];
    }
    std::vector<sample> before(count + 1);
    for (int64_t b = 0; b < count; b++)
        before[b + 1] = diffused(before[b] + measured[b], variance);
    sample after = 0;
    for (int64_t b = count - 1; b >= 0; b--) {
        after = diffused(after, variance) + measured[b];
        posterior[b] = before[b] + after;
        const sample early = diffused(before[b], tolerance), late = diffused(after, tolerance);
        jumps[b] = log_i0(early) + log_i0(late) - log_i0(early + late);
    }
}

//! The Viterbi path through `scores`, `[4, count]`, where any change of state costs `penalty`.
KERNEL void likeliest_states(const float* scores, int64_t count, double penalty, uint8_t* path)
{
    constexpr int states = 4;
    const float floor = -penalty;
    float total[states] = {};
    std::vector<uint8_t> stayed(count);
    for (int64_t n = 0; n < count; n++) {
        float best = -INFINITY;
        for (int s = 0; s < states; s++) {
            stayed[n] |= (total[s] > floor) << s;
            total[s] = std::max(total[s], floor) + scores[s * count + n];
            path[n] = total[s] > best ? s : path[n];
            best = std::max(best, total[s]);
        }
        for (float& one : total)
            one -= best;
    }
    for (int64_t n = count - 1; n > 0; n--)
        if (stayed[n] >> path[n] & 1)
            path[n - 1] = path[n];
}
