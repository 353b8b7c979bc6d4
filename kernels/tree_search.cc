// SPDX-License-Identifier: GPL-3.0-or-later
// Breadth-first sequence detection. rfsep/detection/sequence.py explains the metric.
#include "simd.h"

#include <algorithm>
#include <vector>

namespace {

constexpr int memory = 64;      // symbols: the widest band of the factor, and the decision delay
constexpr int most_points = 64; // in an alphabet

//! Both arrays are rings, indexed by the symbol's number.
struct path {
    float metric;
    uint8_t labels[memory];
    sample pending[memory]; // what its departures from the tentative symbols add to those to come
};

struct branch {
    float metric;
    uint16_t parent, label;
    bool operator<(const branch& other) const { return metric < other.metric; }
};

INLINE sample times(sample a, sample b) // without the library's care for infinities
{
    return { a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real() };
}

INLINE float energy(sample a) { return a.real() * a.real() + a.imag() * a.imag(); }

} // namespace

/*!
 * \brief Minimises the sum over i of |target[i] - sum over d of factor[i - d][d] change[i - d]|^2.
 *
 * change[i] is a point of alphabet `kinds[i]` less the tentative one, and each point x earns
 * `bonus[i] |x|^2`. Paths more than `threshold` behind are dropped, as are all but `beam`.
 *
 * \param margins [count][most_points]: how much worse the best path through each point is
 */
KERNEL void search_tree(const sample* target,
                        const sample* factor,
                        int64_t count,
                        int64_t width,
                        const uint8_t* kinds,
                        const uint8_t* tentative,
                        const float* bonus,
                        const sample* alphabets,
                        const int64_t* sizes,
                        int64_t beam,
                        double threshold,
                        float* margins)
{
    std::vector<path> paths(1, path{}), next;
    std::vector<branch> branches;
    float horizons[memory]; // at each recent step, the margin beyond which paths were dropped
    std::fill_n(horizons, memory, threshold);

    for (int64_t i = 0; i < count + memory; i++) {
        const int slot = i % memory;
        if (const int64_t old = i - memory; old >= 0) {
            float* margin = margins + most_points * old;
            std::fill_n(margin, most_points, *std::min_element(horizons, horizons + memory));
            for (const auto& one : paths)
                margin[one.labels[slot]] = std::min(margin[one.labels[slot]], one.metric);
            const auto decided = paths[0].labels[slot];
            const auto differs = [&](const path& one) { return one.labels[slot] != decided; };
            paths.erase(std::remove_if(paths.begin(), paths.end(), differs), paths.end());
        }
        if (i >= count)
            continue;

        const sample *points = alphabets + most_points * kinds[i], *column = factor + width * i;
        const sample before = points[tentative[i]];
        float best = 1e30f;
        branches.clear();
        for (size_t parent = 0; parent < paths.size(); parent++) {
            const sample rest = target[i] - paths[parent].pending[slot] + times(column[0], before);
            for (int label = 0; label < sizes[kinds[i]]; label++) {
                const float metric = paths[parent].metric +
                                     energy(rest - times(column[0], points[label])) -
                                     bonus[i] * energy(points[label]);
                best = std::min(best, metric);
                if (metric <= best + threshold || branches.empty())
                    branches.push_back({ metric, uint16_t(parent), uint16_t(label) });
            }
        }
        const auto is_far = [&](const branch& one) { return one.metric > best + threshold; };
        branches.erase(
            std::remove_if(branches.begin() + (branches.size() == 1), branches.end(), is_far),
            branches.end());
        horizons[slot] = threshold;
        if (int64_t(branches.size()) > beam) {
            std::nth_element(branches.begin(), branches.begin() + beam, branches.end());
            horizons[slot] = branches[beam].metric - best;
            branches.resize(beam);
        }
        std::iter_swap(branches.begin(), std::min_element(branches.begin(), branches.end()));

        next.clear();
        for (const auto& one : branches) {
            path& child = next.emplace_back(paths[one.parent]);
            child.metric = one.metric - best;
            child.labels[slot] = one.label;
            child.pending[slot] = 0;
            if (one.label != tentative[i])
                for (int64_t d = 1; d < width; d++)
                    child.pending[(slot + d) % memory] +=
                        times(column[d], points[one.label] - before);
        }
        std::swap(paths, next);
    }
}
