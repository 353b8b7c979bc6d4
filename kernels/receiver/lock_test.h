// SPDX-License-Identifier: GPL-3.0-or-later
// The one test of lock: which periods hold the SOI, in step with a given synchronisation.
// Figures are log-odds in nats. Chance reaches a level of x in about one try of exp(x).
#pragma once

#include "sums.h"

#include <algorithm>
#include <cmath>

namespace lock_test {

constexpr float held = 14;            // that a run must add up to; tracking makes a few tries
constexpr float change_of_state = 15; // so that a state must last to be believed
constexpr float one_period = 4;       // against the lock, at most: it may have met an impulse
// For each symbol: what a stretch must average to count as evidence, as QPSK does from -1 dB
// Es/N0. It is also the benefit of the doubt that a stretch under a burst of interference gets.
constexpr float faint = 0.002;
constexpr double weak = 0.15; // log I0(kappa), up to which it goes as kappa squared: 6 dB Es/N0

enum state {
    locked,
    other,     //!< some signal is there, but not at the constellation's angles
    absent,    //!< there is only noise
    misplaced, //!< the angles fit, but another test fails
    states
};

struct lock {
    range sure;     //!< from the first period to the last that shows the SOI
    range possible; //!< those, and the periods to each side that are too noisy to say
    double evidence = 0;
};

//! For each period, that its symbols are at the constellation's angles once `turns` are applied.
inline std::vector<float>
log_odds(const sums& each, const std::vector<phasor>& turns, int64_t size, int64_t symbols)
{
    std::vector<float> odds(each.periods);
    double agreement = 0, expected = 1e-20;
    for (int64_t b = 0, t = 0; t < each.periods; b++)
        for (const int64_t last = std::min(t + size, each.periods); t < last; t++) {
            odds[t] = (each.harmonic(t) * turns[b]).real();
            agreement += odds[t], expected += each(chance, t);
        }
    // In strong noise, a level that is a little out overstates kappa, so its scale is fitted.
    const bool is_weak = expected < weak * symbols * each.periods;
    const float scale = is_weak ? std::clamp(agreement / (2 * expected), 0.3, 1.0) : 1;
    for (int64_t t = 0; t < each.periods; t++)
        odds[t] = scale * (odds[t] - scale * each(chance, t));
    return odds;
}

//! The Viterbi path. `veto` is the log-odds by the other tests.
inline std::vector<uint8_t> likeliest_states(const std::vector<float>& odds,
                                             const sums& each,
                                             const std::vector<float>& veto,
                                             int64_t symbols)
{
    const int64_t count = odds.size();
    std::vector<uint8_t> path(count), stayed(count);
    float total[states] = {};
    for (int64_t t = 0; t < count; t++) {
        const float against[states] = {
            faint * symbols, -odds[t], each(absence, t) - odds[t], -veto[t]
        };
        float best = -INFINITY;
        for (int s = 0; s < states; s++) {
            stayed[t] |= (total[s] > -change_of_state) << s;
            total[s] = std::max(total[s], -change_of_state) +
                       std::min(against[s] - faint * symbols, one_period);
            path[t] = total[s] > best ? s : path[t];
            best = std::max(best, total[s]);
        }
        for (float& one : total)
            one -= best;
    }
    for (int64_t t = count - 1; t > 0; t--)
        if (stayed[t] >> path[t] & 1)
            path[t - 1] = path[t];
    return path;
}

//! The run of locked periods that holds `anchor`, or else has the most evidence: 0 if too little.
inline lock best_run(const std::vector<uint8_t>& path,
                     const std::vector<float>& odds,
                     const sums& each,
                     int64_t symbols,
                     int64_t anchor)
{
    lock best;
    for (int64_t t = 0, count = path.size(); t < count; t++) {
        lock run{ {}, { t, t } };
        double rise = 0;
        for (int64_t from = t; t < count && path[t] == locked; t++) {
            // A bare carrier, too, sits on a constellation point, so repeats are no evidence.
            rise += (each(novelty, t) > 0) * odds[t] - faint * symbols;
            if (rise <= 0)
                rise = 0, from = t + 1;
            if (rise > run.evidence)
                run.evidence = rise, run.sure = { from, t + 1 };
        }
        run.possible.stop = t;
        if (run.possible.start <= anchor && anchor < t && run.evidence > held) {
            best = run;
            break;
        }
        best = run.evidence > std::max<double>(best.evidence, held) ? run : best;
    }
    // A frequency that was measured over the sure periods holds for only so long beyond them.
    const int64_t reach = 3 * (best.sure.stop - best.sure.start);
    best.possible = { std::max(best.possible.start, best.sure.start - reach),
                      std::min(best.possible.stop, best.sure.stop + reach) };
    return best;
}

} // namespace lock_test
