// SPDX-License-Identifier: GPL-3.0-or-later
// Rearrangements of whole vectors, which compilers turn into one or two instructions each.
#pragma once

#include "simd.h"

#include <utility>

constexpr auto each_lane = std::make_integer_sequence<int, lanes>();

//! The lower or the upper halves of a and b, a lane from each in turn.
template <int half, int... n>
INLINE floats zip(floats a, floats b, std::integer_sequence<int, n...>)
{
    return floats{ (n % 2 ? b : a)[(half * lanes + n) / 2]... };
}

//! The even or the odd lanes of a, and then those of b.
template <int parity, int... n>
INLINE floats unzip(floats a, floats b, std::integer_sequence<int, n...>)
{
    return floats{ (2 * n < lanes ? a : b)[(2 * n + parity) % lanes]... };
}

//! Of `lanes` vectors, so many apart: lane n of vector m becomes lane m of vector n.
INLINE void transpose_lanes(const floats* in, int in_stride, floats* out, int out_stride)
{
    floats rows[lanes], next[lanes];
#pragma GCC unroll 16
    for (int m = 0; m < lanes; m++)
        rows[m] = in[m * in_stride];
#pragma GCC unroll 4
    for (int span = 1; span < lanes; span *= 2) {
#pragma GCC unroll 8
        for (int m = 0; m < lanes / 2; m++) {
            next[2 * m] = zip<0>(rows[m], rows[m + lanes / 2], each_lane);
            next[2 * m + 1] = zip<1>(rows[m], rows[m + lanes / 2], each_lane);
        }
#pragma GCC unroll 16
        for (int m = 0; m < lanes; m++)
            rows[m] = next[m];
    }
#pragma GCC unroll 16
    for (int m = 0; m < lanes; m++)
        out[m * out_stride] = rows[m];
}
