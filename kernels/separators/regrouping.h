// SPDX-License-Identifier: GPL-3.0-or-later
// Between a network's steps and a waveform's periods. rfsep/separators/unrolled.py explains.
#pragma once

#include "../simd.h"

#include <algorithm>

//! Means over `count` spans of up to `width` items. Python holds it as one array of int32.
class regrouping
{
    const int32_t* d_first;
    int d_width;

public:
    int count, items;

    explicit regrouping(const int32_t* table)
        : d_first(table + 3), d_width(table[0]), count(table[1]), items(table[2])
    {
    }

    //! Items are `pitch` apart. Each mean is written `repeats` times.
    void operator()(const float* in, float* out, int repeats = 1, int pitch = 1) const
    {
        if (d_width <= 2 && repeats == 1) { // the usual cases, with no inner loop
            const int32_t* first = d_first;
            const int further = d_width - 1, last = items - 1, means = count;
#pragma omp simd
            for (int n = 0; n < means; n++) {
                const int a = first[n], b = a + further < last ? a + further : last;
                out[n] = further ? 0.5f * (in[a * pitch] + in[b * pitch]) : in[a * pitch];
            }
            return;
        }
        for (int n = 0; n < count; n++) {
            const int width = std::min(d_width, items - d_first[n]);
            float sum = 0;
            for (int k = d_first[n]; k < d_first[n] + width; k++)
                sum += in[k * pitch];
            if (repeats == 1)
                out[n] = sum / width;
            else
                std::fill_n(out + n * repeats, repeats, sum / width);
        }
    }
};
