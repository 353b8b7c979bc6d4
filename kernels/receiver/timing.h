// SPDX-License-Identifier: GPL-3.0-or-later
// Symbol timing: each block's delay, a slip among them, and the clock's line through them.
#pragma once

#include "sums.h"

#include <algorithm>
#include <cmath>

namespace timing {

constexpr double slip_deviations = 7, slip_symbols = 0.08; // that a jump must exceed
constexpr int64_t slip_reach = 8;                          // blocks to each side of it
constexpr double jitter = 0.003; // symbols, by which a window may stray from the clock's line

struct delay {
    double samples, information; //!< the inverse of its variance
};

//! Mueller and Muller's detector, whose decisions need about the right phase.
inline std::vector<delay> of_one_carrier(const std::vector<block>& blocks)
{
    std::vector<delay> delays;
    for (const block& one : blocks) {
        const double trust = std::max(one.harmonic.real(), 0.0) / (magnitude(one.harmonic) + 1);
        delays.push_back(
            { one.lateness.real() / (one.sensitivity + 1e-20), one.sensitivity * trust });
    }
    return delays;
}

//! Newton's step for the slope of the harmonics' phase, about the subcarriers' weighted middle.
inline std::vector<delay>
of_subcarriers(const std::vector<block>& blocks, const std::vector<phasor>& turns, int64_t order)
{
    double agreement = 0, chance = 1e-20;
    for (size_t b = 0; b < blocks.size(); b++)
        agreement += (blocks[b].harmonic * turns[b]).real(), chance += blocks[b].chance;
    const double scale = std::clamp(agreement / chance, 1.0, 2.0);
    std::vector<delay> delays;
    for (size_t b = 0; b < blocks.size(); b++) {
        const block& one = blocks[b];
        const double centre = one.tilt / (one.chance + 1e-20);
        const double curvature = scale * std::max(one.sensitivity - centre * one.tilt, 0.0) + 1e-20;
        const double slope = ((one.lateness - centre * one.harmonic) * turns[b]).imag();
        delays.push_back({ -slope / (order * curvature), order * order * curvature });
    }
    return delays;
}

//! The first block after the clearest jump in the delays, or 0 if there is none.
inline int64_t slip(const std::vector<delay>& delays, double symbol_length)
{
    const int64_t count = delays.size();
    std::vector<double> sum(count + 1), weight(count + 1);
    for (int64_t b = 0; b < count; b++) {
        sum[b + 1] = sum[b] + delays[b].samples * delays[b].information;
        weight[b + 1] = weight[b] + delays[b].information;
    }
    double clearest = slip_deviations * slip_deviations;
    int64_t place = 0;
    for (int64_t b = 1; b < count; b++) {
        const int64_t first = std::max<int64_t>(b - slip_reach, 0),
                      last = std::min(b + slip_reach, count);
        const double early = weight[b] - weight[first] + 1e-9,
                     late = weight[last] - weight[b] + 1e-9;
        const double size = (sum[last] - sum[b]) / late - (sum[b] - sum[first]) / early;
        const double strength = size * size * early * late / (early + late);
        if (strength > clearest && std::abs(size) > slip_symbols * symbol_length)
            clearest = strength, place = b;
    }
    return place;
}

//! delay = start + slope * time, with the covariance of those two.
struct line {
    double start, slope, start_variance, covariance, slope_variance;

    double at(double time) const { return start + slope * time; }
    double variance_at(double time) const
    {
        return start_variance + time * (2 * covariance + time * slope_variance);
    }

    //! Kalman's update.
    void measure(double time, delay found)
    {
        const double gain = found.information / (found.information * variance_at(time) + 1);
        const double a = start_variance + time * covariance, b = covariance + time * slope_variance;
        const double surprise = found.samples - at(time);
        start += gain * a * surprise, slope += gain * b * surprise;
        start_variance -= gain * a * a, covariance -= gain * a * b, slope_variance -= gain * b * b;
    }
};

inline line
fitted(line prior, const delay* delays, const double* times, int64_t count, double symbol_length)
{
    prior.start_variance += std::pow(jitter * symbol_length, 2);
    double shift = 0, total = 1e-20;
    for (int64_t b = 0; b < count; b++) {
        shift += delays[b].information * (delays[b].samples - prior.at(times[b]));
        total += delays[b].information;
    }
    // A few samples that were lost between two windows say nothing of the clock.
    const double surprise = std::pow(shift / total, 2);
    if (surprise >
        slip_deviations * slip_deviations * (prior.variance_at(times[count / 2]) + 1 / total))
        prior.start_variance += surprise;
    for (int64_t b = 0; b < count; b++)
        prior.measure(times[b], delays[b]);
    return prior;
}

} // namespace timing
