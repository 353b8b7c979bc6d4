// SPDX-License-Identifier: GPL-3.0-or-later
// A ratio of two sequences, smoothed over the span that leave-one-out prediction chooses.
#include "simd.h"

#include <cmath>
#include <vector>

namespace {

//! Sums of a sequence under triangular windows, each from three of its second running sums.
class triangles
{
public:
    triangles(const double* values, int64_t count, int64_t widest)
        : d_sums(count + 2 * widest + 1), d_widest(widest)
    {
        double once = 0;
        for (int64_t n = 0; n < count + widest; n++) {
            once += n < count ? values[n] : 0;
            d_sums[widest + n + 1] = d_sums[widest + n] + once;
        }
    }

    //! Item n + k counts by span - |k|.
    double around(int64_t n, int64_t span) const
    {
        const double* at = &d_sums[d_widest + n];
        return at[span] - 2 * at[0] + at[-span];
    }

private:
    std::vector<double> d_sums;
    int64_t d_widest;
};

} // namespace

//! `terms` is [3][count]: the correlation's two parts, and the energy. No energy is under `tiny`.
KERNEL void slow_ratio(const double* terms, int64_t count, double tiny, sample* ratio)
{
    const int64_t widest = 4 * count + 3;
    const double *re = terms, *im = re + count, *energy = im + count;
    const triangles all_re(re, count, widest), all_im(im, count, widest),
        all_energy(energy, count, widest);
    double best_fit = -INFINITY;
    int64_t best = 3;
    for (int64_t span = 3; span < widest; span = 2 * span + 1) {
        double fit = 0;
#pragma omp simd reduction(+ : fit)
        for (int64_t n = 0; n < count; n++) {
            const double over =
                1 / (std::abs(all_energy.around(n, span) - span * energy[n]) + span * tiny);
            const double x = (all_re.around(n, span) - span * re[n]) * over,
                         y = (all_im.around(n, span) - span * im[n]) * over;
            fit += x * (2 * re[n] - x * energy[n]) + y * (2 * im[n] - y * energy[n]);
        }
        if (fit > best_fit)
            best_fit = fit, best = span;
    }
    for (int64_t n = 0; n < count; n++) {
        const double over = 1 / (std::abs(all_energy.around(n, best)) + best * tiny);
        ratio[n] = sample(all_re.around(n, best) * over, all_im.around(n, best) * over);
    }
}

//! Straight lines through the middles of `blocks` of `size` items, each of so many `parts`.
KERNEL void
between_blocks(const float* values, int64_t blocks, int64_t size, int64_t parts, float* out)
{
    const int width = size * parts;
    std::vector<float> ramp(width), odd(width); // from the middle of a block
    for (int n = 0; n < width; n++)
        ramp[n] = (n / parts - (size - 1) / 2.0f) / size, odd[n] = n % parts;
    for (int64_t block = 0; block < blocks; block++, values += parts, out += width) {
        const float* before = values - (block ? parts : 0);
        const float* after = values + (block + 1 < blocks ? parts : 0);
        const float i[] = { before[0], values[0], after[0] };
        const float q[] = { before[parts - 1], values[parts - 1], after[parts - 1] };
#pragma omp simd
        for (int n = 0; n < width; n++) {
            const float early = odd[n] ? q[0] : i[0], late = odd[n] ? q[2] : i[2];
            const float middle = odd[n] ? q[1] : i[1];
            out[n] = middle + ramp[n] * (ramp[n] < 0 ? middle - early : late - middle);
        }
    }
}
