// SPDX-License-Identifier: GPL-3.0-or-later
// OFDM symbols that may each begin and end at any time. rfsep/interferers/ofdm/modem.py explains.
#include "simd.h"

#include <algorithm>
#include <cmath>

/*!
 * \brief Continues each of the `bodies` cyclically from the sample at which its window starts.
 *
 * \param edges [symbols][begin and end], within the `count` samples. One that lies within a sample
 * shares that sample out.
 */
KERNEL void lay_out_symbols(const sample* bodies,
                            int64_t symbols,
                            int64_t size,
                            const int64_t* windows,
                            const double (*edges)[2],
                            sample* out,
                            int64_t count)
{
    const auto phase = [&](int64_t i, int64_t n) {
        return ((n - windows[i]) % size + size) % size;
    };
    int64_t n = 0;
    for (int64_t i = 0; i < symbols; i++) {
        for (; n < edges[i][0]; n++)
            out[n] = 0;
        for (const int64_t end = std::ceil(edges[i][1]); n < end;) {
            const int64_t from = phase(i, n), run = std::min(end - n, size - from);
            std::copy_n(bodies + i * size + from, run, out + n);
            n += run;
        }
    }
    std::fill(out + n, out + count, 0);
    for (int64_t i = 0; i < symbols; i++)
        for (const int side : { 0, 1 }) {
            const double edge = edges[i][side], nearest = std::nearbyint(edge);
            const float share = nearest + 0.5 - edge - (nearest >= edge);
            out[int64_t(nearest)] += bodies[i * size + phase(i, nearest)] * (side ? -share : share);
        }
}
