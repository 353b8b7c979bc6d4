// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>

//! out[n] is the mean of `size` items from in[n] on. `spare` is as long as `in`.
//! Sums of 1, 2, 4 and more items make up the window, since a running sum would not vectorise.
template <typename T>
void window_means(const T* in, int64_t count, int64_t size, T* spare, T* out)
{
    const T share = T(1) / size;
    std::fill_n(out, count, 0);
    for (int64_t span = 1, done = 0;; span *= 2, in = spare) {
        if (size & span) {
#pragma omp simd
            for (int64_t n = 0; n < count; n++)
                out[n] += share * in[done + n];
            if ((done += span) == size)
                return;
        }
#pragma omp simd
        for (int64_t n = 0; n < count + size - 2 * span; n++)
            spare[n] = in[n] + in[n + span];
    }
}
