// SPDX-License-Identifier: GPL-3.0-or-later
// Carrier recovery: a frequency and a wandering phase, from blocks of symbols' Mth harmonics.
// Every phase here is M times the carrier's. A phasor stands for a von Mises density.
#pragma once

#include "sums.h"

#include <cmath>

namespace carrier {

// The variance, in square radians, that the phase may gain in a block: from a crystal oscillator
// to a poor synthesiser. The likeliest is used, so the loop bandwidth suits the radio.
constexpr double wanders[] = { 1e-5, 3e-4, 3e-3, 0.02, 0.08, 0.25 };
constexpr double handicap = 2; // nats that each wider one must gain
constexpr double new_frequency =
    4;                         // nats that a frequency beyond the old one's main lobe must gain
constexpr double bias = 0.015; // square radians that interference can add to a block
constexpr int oversampling = 6;

struct estimate {
    double phase;         //!< unwrapped
    double concentration; //!< the inverse of its variance
    double jump;          //!< the log-odds that it is unrelated to the block before
};

//! The integral of Amos's bound on I1 / I0.
inline double log_i0(phasor x)
{
    const float root = std::sqrt(float(std::norm(x)) + 2.25f);
    return root - 0.5f * std::log(0.5f + root) - 1.1534f;
}

//! After one step of a random walk of this variance.
inline phasor diffused(phasor x, double variance) { return x / (1 + variance * magnitude(x)); }

//! In radians a block: the periodogram's peak.
inline double frequency(const std::vector<block>& blocks)
{
    const int64_t size = oversampling * blocks.size();
    const double step = 2 * M_PI / size;
    const auto height = [&](int64_t bin) {
        const phasor turn = std::polar(1.0, step * bin);
        phasor sum = 0;
        for (const block& one : blocks)
            sum = sum * turn + one.harmonic;
        return magnitude(sum);
    };
    double total = 0, best = -1;
    for (const block& one : blocks)
        total += magnitude(one.harmonic);
    int64_t peak = 0;
    for (int64_t distance = 0; distance < size / 2; distance++) {
        const bool is_far = distance > oversampling;
        if (is_far && best > 0.6 * total) // no other peak can be higher
            break;
        for (const int64_t bin : { distance, -distance })
            if (const double found = height(bin) - is_far * new_frequency; found > best)
                best = found, peak = bin;
    }
    const double below = height(peak - 1), at = height(peak), above = height(peak + 1);
    const double curvature = std::max(2 * at - above - below, std::abs(above - below));
    return step * (peak + (above - below) / (2 * curvature + 1e-20));
}

inline double likeliest_wander(const std::vector<phasor>& measured)
{
    double chosen = 0, best = -INFINITY, penalty = 0;
    for (const double wander : wanders) {
        double likelihood = penalty -= handicap;
        phasor belief = 0;
        for (const phasor one : measured) {
            likelihood += log_i0(belief + one) - log_i0(belief);
            belief = diffused(belief + one, wander);
        }
        if (likelihood < best - 2 * handicap)
            break;
        if (likelihood > best)
            best = likelihood, chosen = wander;
    }
    return chosen;
}

//! A forward and a backward filter, whose beliefs meet at each block.
inline std::vector<estimate> recover(const std::vector<block>& blocks)
{
    const int64_t count = blocks.size();
    const double slope = frequency(blocks);
    std::vector<phasor> measured(count), before(count + 1), after(count + 1);
    const phasor step = std::polar(1.0, -slope);
    phasor turn = 1;
    for (int64_t b = 0; b < count; b++, turn *= step)
        measured[b] = blocks[b].harmonic * turn;
    const double wander = likeliest_wander(measured);
    for (int64_t b = count - 1; b >= 0; b--)
        after[b] = diffused(after[b + 1], wander) + measured[b];

    std::vector<estimate> found(count);
    double phase = 0;
    for (int64_t b = 0; b < count; b++) {
        before[b + 1] = diffused(before[b] + measured[b], wander);
        const phasor posterior = before[b] + after[b];
        const phasor early = diffused(before[b], bias), late = diffused(after[b], bias);
        phase += std::remainder(std::arg(posterior) - phase, 2 * M_PI);
        found[b] = { phase + slope * b,
                     magnitude(posterior),
                     log_i0(early) + log_i0(late) - log_i0(early + late) };
    }
    return found;
}

} // namespace carrier
