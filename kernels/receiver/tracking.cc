// SPDX-License-Identifier: GPL-3.0-or-later
// One window's tracking: carrier, lock test, timing and level. rfsep/receiver/tracking.py calls it.
#include "../simd.h"
#include "carrier.h"
#include "lock_test.h"
#include "timing.h"

namespace {

constexpr double certain_phase = 5; // a concentration at which a slip is exp(-10) as likely as none
constexpr double jump = 12;         // nats, for a jump in phase that is no phase noise

struct result {
    double sure_start, sure_stop, possible_start, possible_stop, evidence;
    timing::line clock;
    double phase, slope; //!< of the line that is to be added to the carrier's phase
    double worst_phase;  //!< the largest error in it, over the sure periods
    double level;
};

//! Fits a line to `phases` by weighted least squares, and takes it away from them.
void remove_line(
    const block* blocks, const double* times, double* phases, int64_t count, result& out)
{
    double total = 0, time = 0, phase = 0, spread = 0, trend = 0;
    for (int64_t b = 0; b < count; b++) {
        const double weight = magnitude(blocks[b].harmonic) + 1e-3;
        total += weight, time += weight * times[b], phase += weight * phases[b];
        spread += weight * times[b] * times[b], trend += weight * times[b] * phases[b];
    }
    out.slope = (trend - time * phase / total) / (spread - time * time / total + total);
    out.phase = (phase - out.slope * time) / total;
    for (int64_t b = 0; b < count; b++)
        phases[b] -= out.phase + out.slope * times[b];
}

} // namespace

/*!
 * \param own, witness sums for each period; the second's can only speak against a lock
 * \param vetoes log-odds for each period, likewise
 * \param size periods to a block
 * \param anchor a period whose run is preferred
 * \param times of each block's middle, in samples
 * \param wander comes as the phase that was applied apart from a line, and goes as what should be
 * \param levels receives each block's amplitude
 * \param out comes with the prior of `clock`
 */
KERNEL void track(const float* own,
                  const float* witness,
                  const float* vetoes,
                  int64_t periods,
                  int64_t size,
                  int64_t anchor,
                  int64_t carriers,
                  int64_t order,
                  double symbol_length,
                  const double* times,
                  double* wander,
                  float* levels,
                  result* out)
{
    const sums each{ own, periods }, honest{ witness, periods };
    auto blocks = blocks_of(each, size, { 0, periods });
    const auto found = carrier::recover(blocks);
    std::vector<phasor> turns;
    for (const auto& one : found)
        turns.push_back(std::polar(1.0, -one.phase));
    const auto delays_within = [&](range within) {
        const auto seen = witness == own ? blocks : blocks_of(honest, size, within);
        return carriers == 1 ? timing::of_one_carrier(seen)
                             : timing::of_subcarriers(seen, turns, order);
    };
    auto delays = delays_within({ 0, periods });

    std::vector<float> veto(vetoes, vetoes + periods);
    if (witness != own) {
        const auto odds = lock_test::log_odds(honest, turns, size, carriers);
        for (int64_t t = 0; t < periods; t++)
            veto[t] = std::min(veto[t], odds[t]);
    }
    const auto odds = lock_test::log_odds(each, turns, size, carriers);
    auto path = lock_test::likeliest_states(odds, each, veto, carriers);
    const int64_t slip = timing::slip(delays, symbol_length);
    for (int64_t b = 0; b * size < periods; b++)
        if (found[b].concentration < certain_phase || found[b].jump > jump ||
            (slip && (b == slip - 1 || b == slip)))
            std::fill_n(
                path.begin() + b * size, std::min(size, periods - b * size), lock_test::other);
    const auto [sure, possible, evidence] = lock_test::best_run(path, odds, each, carriers, anchor);
    out->sure_start = sure.start, out->sure_stop = sure.stop, out->evidence = evidence;
    out->possible_start = possible.start, out->possible_stop = possible.stop;
    if (!evidence)
        return;

    if (possible.stop - possible.start < periods) { // a block may hold the end of a burst
        blocks = blocks_of(each, size, possible);
        delays = delays_within(possible);
    }
    const int64_t first = possible.start / size, last = (possible.stop + size - 1) / size;
    out->clock =
        timing::fitted(out->clock, &delays[first], times + first, last - first, symbol_length);

    block all;
    double level = 0, mean_phase = 0;
    for (int64_t b = first; b < last; b++) {
        all.tilt += blocks[b].tilt, all.chance += blocks[b].chance, all.energy += blocks[b].energy;
        level += magnitude(blocks[b].level), mean_phase += found[b].phase / (last - first);
        levels[b] = magnitude(blocks[b].level) / (blocks[b].energy + 1e-20);
    }
    out->level = level / (all.energy + 1e-20);
    const double cycles = 2 * M_PI * std::round(mean_phase / (2 * M_PI));
    for (int64_t b = first; b < last; b++) {
        // The phase was measured where the subcarriers are cleanest, which a delay turns.
        const double error = (found[b].phase - cycles) / order +
                             out->clock.at(times[b]) * all.tilt / (all.chance + 1e-20);
        wander[b] += error;
        if ((b + 1) * size > sure.start && b * size < sure.stop)
            out->worst_phase = std::max(out->worst_phase, std::abs(error));
    }
    remove_line(&blocks[first], times + first, wander + first, last - first, *out);
}
