// SPDX-License-Identifier: GPL-3.0-or-later
// The likeliest starts of OFDM symbols. rfsep/interferers/ofdm/timing.py explains the model.
#include "simd.h"

#include <vector>

/*!
 * \brief The Viterbi algorithm over sample times: the chain of starts whose scores sum highest.
 *
 * A step of `gaps[i]` samples costs `costs[i]`. Any other of `shortest` or more costs `restart`.
 * `chosen` is set to 1 at each start.
 */
KERNEL void chain_starts(const float* score,
                         int64_t count,
                         const int64_t* gaps,
                         const float* costs,
                         int64_t choices,
                         int64_t shortest,
                         double restart,
                         uint8_t* chosen)
{
    std::vector<double> total(count);
    std::vector<int64_t> from(count);
    double best = 0;
    int64_t best_at = -1;
    for (int64_t n = 0; n < count + shortest; n++) {
        if (n >= shortest && total[n - shortest] > best)
            best = total[best_at = n - shortest];
        if (n >= count)
            continue;
        double before = best - restart;
        from[n] = best_at;
        for (int64_t i = 0; i < choices; i++)
            if (n >= gaps[i] && total[n - gaps[i]] - costs[i] > before)
                before = total[from[n] = n - gaps[i]] - costs[i];
        total[n] = before + score[n];
    }
    for (int64_t n = best_at; n >= 0; n = from[n])
        chosen[n] = 1;
}
