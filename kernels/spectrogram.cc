// SPDX-License-Identifier: GPL-3.0-or-later
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

//! The index of the nearest value on a rising axis, walking from that of the last query.
int64_t nearest(const double* axis, int64_t count, double value, int64_t index)
{
    while (index + 1 < count && axis[index] + axis[index + 1] < 2 * value)
        index++;
    while (index > 0 && axis[index - 1] + axis[index] >= 2 * value)
        index--;
    return index;
}

} // namespace

//! Of `values[times][frequencies]`, the nearest at each wanted pair. Frequencies repeat every 1.
KERNEL void look_up(const float* values,
                    const double* times,
                    int64_t height,
                    const double* frequencies,
                    int64_t width,
                    const double* wanted_times,
                    int64_t rows,
                    const double* wanted_frequencies,
                    int64_t columns,
                    float* out)
{
    const double middle = (frequencies[0] + frequencies[width - 1]) / 2;
    std::vector<int32_t> column(columns);
    for (int64_t j = 0, found = 0; j < columns; j++) {
        const double wanted = wanted_frequencies[j];
        found = nearest(frequencies, width, wanted - std::floor(wanted - middle + 0.5), found);
        column[j] = found;
    }
    for (int64_t i = 0, row = 0; i < rows; i++, out += columns) {
        const int64_t before = row;
        row = nearest(times, height, wanted_times[i], row);
        if (i && row == before)
            std::copy_n(out - columns, columns, out);
        else
            for (int64_t j = 0; j < columns; j++)
                out[j] = values[row * width + column[j]];
    }
}
