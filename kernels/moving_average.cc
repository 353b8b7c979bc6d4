// SPDX-License-Identifier: GPL-3.0-or-later
// SciPy's uniform_filter1d, which spends most of its time copying each line in and out.
#include "simd.h"
#include "window_means.h"

#include <algorithm>
#include <vector>

namespace {

enum mode { nearest, reflect, wrap, constant };
constexpr int64_t stretch = 2048; // items that stay in the nearest cache

//! Which item stands at `index`, or -1 for a zero.
int64_t source(int64_t index, int64_t count, int64_t edges)
{
    if (index >= 0 && index < count)
        return index;
    const int64_t period = edges == reflect ? 2 * count : count;
    const int64_t wrapped = (index % period + period) % period;
    if (edges == nearest)
        return index < 0 ? 0 : count - 1;
    return edges == constant ? -1 : wrapped < count ? wrapped : period - 1 - wrapped;
}

template <typename T>
void along_rows(const T* in, int64_t rows, int64_t count, int64_t size, int64_t edges, T* out)
{
    const int64_t before = size / 2, pitch = count + size - 1;
    const int64_t most = std::max(stretch, 4 * size), together = std::min(most / pitch + 1, rows);
    std::vector<T> lines(together * pitch), means(lines.size()), spare(most + size);
    std::vector<std::pair<int64_t, int64_t>> ends; // where in a line, and from which item
    for (int64_t k = 0; k < size - 1; k++) {
        const int64_t at = k < before ? k : k + count, from = source(at - before, count, edges);
        if (from >= 0)
            ends.emplace_back(at, from);
    }
    for (int64_t first = 0; first < rows; first += together) {
        const int64_t taken = std::min(together, rows - first), total = taken * pitch - size + 1;
        for (int64_t row = 0; row < taken; row++, in += count) {
            std::copy_n(in, count, &lines[row * pitch + before]);
            for (const auto& [at, from] : ends)
                lines[row * pitch + at] = in[from];
        }
        for (int64_t n = 0; n < total; n += most)
            window_means(&lines[n], std::min(most, total - n), size, spare.data(), &means[n]);
        for (int64_t row = 0; row < taken; row++, out += count)
            std::copy_n(&means[row * pitch], count, out);
    }
}

template <typename T>
void down_columns(const T* in, int64_t count, int64_t width, int64_t size, int64_t edges, T* out)
{
    const double share = 1.0 / size;
    const std::vector<T> zeros(width);
    const auto row = [&](int64_t index) {
        const int64_t from = source(index - size / 2, count, edges);
        return from < 0 ? zeros.data() : in + from * width;
    };
    std::vector<double> sums(width);
    for (int64_t k = 0; k < size; k++) {
        const T* entering = row(k);
        for (int64_t j = 0; j < width; j++)
            sums[j] += entering[j];
    }
    for (int64_t n = 0; n < count; n++, out += width) {
        const T *entering = row(n + size), *leaving = row(n);
#pragma omp simd
        for (int64_t j = 0; j < width; j++) {
            out[j] = sums[j] * share;
            sums[j] += double(entering[j]) - leaving[j];
        }
    }
}

template <typename T>
void average(const void* in, const int64_t* shape, int64_t size, int64_t edges, void* out)
{
    const auto from = static_cast<const T*>(in);
    const auto to = static_cast<T*>(out);
    const int64_t blocks = shape[0], count = shape[1], width = shape[2];
    if (width == 1)
        return along_rows(from, blocks, count, size, edges, to);
    for (int64_t first = 0; first < blocks * count * width; first += count * width)
        down_columns(from + first, count, width, size, edges, to + first);
}

} // namespace

//! Along the middle one of three axes, of floats that are `bytes` long.
KERNEL void moving_average(const void* in,
                           int64_t bytes,
                           int64_t blocks,
                           int64_t count,
                           int64_t width,
                           int64_t size,
                           int64_t edges,
                           void* out)
{
    const int64_t shape[] = { blocks, count, width };
    (bytes == 4 ? average<float> : average<double>)(in, shape, size, edges, out);
}
