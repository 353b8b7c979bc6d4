// SPDX-License-Identifier: GPL-3.0-or-later
// The likeliest starts of OFDM symbols. rfsep/interferers/ofdm/timing.py explains the model.
#include "functions.h"

#include <algorithm>
#include <vector>

/*!
 * \brief For each of `count` stretches of `length`, how well it correlates with that `lag` later.
 *
 * `products` are the lag products, and `correlation` is their sum over that of the two energies'
 * mean. `score` is -weight log(1 - most |correlation|^2) - chance.
 */
KERNEL void score_prefixes(const float* samples,
                           const sample* products,
                           int64_t count,
                           int64_t lag,
                           int64_t length,
                           double weight,
                           double most,
                           double chance,
                           float* correlation,
                           float* score)
{
    std::vector<float> energies(count + length);
#pragma omp simd
    for (int n = 0; n < int(count + length); n++)
        energies[n] = 0.5f * (energy(samples, n) + energy(samples + 2 * lag, n));
    std::complex<double> sum = 0;
    double level = 0;
    for (int64_t n = 0; n < length; n++)
        sum += products[n], level += energies[n];
    for (int64_t n = 0; n < count; n++) {
        correlation[2 * n] = sum.real(), correlation[2 * n + 1] = sum.imag(), score[n] = level;
        sum += std::complex<double>(products[n + length]) - std::complex<double>(products[n]);
        level += double(energies[n + length]) - energies[n];
    }
#pragma omp simd
    for (int n = 0; n < int(count); n++) {
        const float over = 1 / (std::fabs(score[n]) + 1e-8f);
        correlation[2 * n] *= over, correlation[2 * n + 1] *= over;
        const float unexplained = 1 - float(most) * lesser(energy(correlation, n), 1);
        score[n] = -float(weight) * logarithm(unexplained) - float(chance);
    }
}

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
    // Of the chains that end at each time, and at any time up to it. Times before 0 have none.
    const auto [nearest, farthest] = std::minmax_element(gaps, gaps + choices);
    const int64_t margin = std::max(shortest, *farthest), block = std::min(shortest, *nearest);
    std::vector<double> totals(margin + count, -INFINITY), bests(margin + count);
    double *total = &totals[margin], *best = &bests[margin];
    for (int64_t first = 0; first < count; first += block) { // none depends on another in its block
        const int64_t last = std::min(first + block, count);
#pragma omp simd
        for (int64_t n = first; n < last; n++)
            total[n] = best[n - shortest] - restart;
        for (int64_t i = 0; i < choices; i++)
#pragma omp simd
            for (int64_t n = first; n < last; n++) {
                const double onward = total[n - gaps[i]] - costs[i];
                total[n] = onward > total[n] ? onward : total[n];
            }
        double highest = best[first - 1];
        for (int64_t n = first; n < last; n++)
            best[n] = highest = std::max(highest, total[n] += score[n]);
    }

    const auto best_until = [&](int64_t n) {
        return best[n] > 0 ? std::lower_bound(best, best + n, best[n]) - best : -1;
    };
    for (int64_t n = best_until(count - 1); n >= 0;) {
        chosen[n] = 1;
        int64_t from = best_until(n - shortest);
        double before = best[n - shortest] - restart;
        for (int64_t i = 0; i < choices; i++)
            if (total[n - gaps[i]] - costs[i] > before)
                before = total[from = n - gaps[i]] - costs[i];
        n = from;
    }
}
