// SPDX-License-Identifier: GPL-3.0-or-later
// The layout that these kernels share: a row for each feature, with time along it in steps.
// Work goes a tile of steps at a time, so every loop is over whole vectors and stays in cache.
#pragma once

#include "shuffles.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

constexpr int tile = 3 * lanes;

#define ACROSS_TILE(n) _Pragma("omp simd") for (int n = 0; n < tile; n++)

//! Rows, from some step on.
struct view {
    float* data = nullptr;
    ptrdiff_t stride = 0;

    float* operator[](int row) const { return data + row * stride; }
    view from(int row) const { return { data + row * stride, stride }; }
    view at(int step) const { return { data + step, stride }; }
};

//! Rows of one tile, uninitialised.
class scratch : public view
{
    std::unique_ptr<float, decltype(&std::free)> d_memory;

public:
    explicit scratch(unsigned rows, unsigned length = tile)
        : view{ static_cast<float*>(std::aligned_alloc(64, (size_t(rows) * length + 15) / 16 * 64)),
                length },
          d_memory(data, std::free)
    {
    }
};

//! Whole rows, with zeros before and after them. Call `trim` after writing the last tile.
class planes : public scratch
{
    static constexpr int margin = 96; // a tile that begins at the last step, and a filter's reach

public:
    int rows, steps;

    // Rows are an odd number of cache lines apart, so that they do not evict each other.
    planes(int rows, int steps)
        : scratch(rows + 1, ((steps + margin + 15) / 16 | 1) * 16), rows(rows), steps(steps)
    {
        std::fill_n(data, margin, 0);
        data += margin;
        trim();
    }

    void trim()
    {
        for (int row = 0; row < rows; row++)
            std::fill((*this)[row] + steps, (*this)[row + 1], 0);
    }

    //! Calls `work(step)` for each tile, which it is to write.
    template <typename Work>
    void fill(Work work)
    {
        for (int step = 0; step < steps; step += tile)
            work(step);
        trim();
    }
};

//! Each value becomes `value(row, step)`.
template <typename Value>
void set(planes& out, Value value)
{
    for (int row = 0; row < out.rows; row++)
#pragma omp simd
        for (int step = 0; step < out.steps; step++)
            out[row][step] = value(row, step);
}

template <typename Value>
planes like(const planes& shape, Value value)
{
    planes out(shape.rows, shape.steps);
    set(out, value);
    return out;
}

inline float mean_of(const float* values, int count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int n = 0; n < count; n++)
        sum += values[n];
    return sum / count;
}

inline planes mean_of_rows(const planes& in)
{
    planes out(1, in.steps);
    for (int row = 0; row < in.rows; row++)
        set(out, [&](int, int n) { return (row ? out[0][n] : 0) + in[row][n] * (1.0f / in.rows); });
    return out;
}

INLINE void transpose_square(view in, view out)
{
    floats rows[lanes];
#pragma GCC unroll 16
    for (int row = 0; row < lanes; row++)
        rows[row] = load(in[row]);
    transpose_lanes(rows, 1, rows, 1);
#pragma GCC unroll 16
    for (int row = 0; row < lanes; row++)
        store(out[row], rows[row]);
}

inline void transpose(view in, view out, int rows, int columns)
{
    using quad = float __attribute__((vector_size(16), aligned(4), may_alias));
    const auto at = [](float* values) -> quad& { return *reinterpret_cast<quad*>(values); };
    const int even_rows = rows & ~3, even_columns = columns & ~3;
    for (int top = 0; top < even_rows; top += 16)
        for (int left = 0; left < even_columns; left += 16) {
            if (lanes > 4 && top + 16 <= rows && left + 16 <= columns) {
                for (int i = top; i < top + 16; i += lanes)
                    for (int j = left; j < left + 16; j += lanes)
                        transpose_square(in.from(i).at(j), out.from(j).at(i));
                continue;
            }
            for (int j = left; j < std::min(left + 16, even_columns); j += 4)
                for (int i = top; i < std::min(top + 16, even_rows); i += 4) {
                    const quad a = at(in[i] + j), b = at(in[i + 1] + j);
                    const quad c = at(in[i + 2] + j), d = at(in[i + 3] + j);
                    const quad ab0 = quad{ a[0], b[0], a[1], b[1] },
                               ab1 = quad{ a[2], b[2], a[3], b[3] };
                    const quad cd0 = quad{ c[0], d[0], c[1], d[1] },
                               cd1 = quad{ c[2], d[2], c[3], d[3] };
                    at(out[j] + i) = quad{ ab0[0], ab0[1], cd0[0], cd0[1] };
                    at(out[j + 1] + i) = quad{ ab0[2], ab0[3], cd0[2], cd0[3] };
                    at(out[j + 2] + i) = quad{ ab1[0], ab1[1], cd1[0], cd1[1] };
                    at(out[j + 3] + i) = quad{ ab1[2], ab1[3], cd1[2], cd1[3] };
                }
        }
    for (int j = even_columns; j < columns; j++)
        for (int i = 0; i < even_rows; i++)
            out[j][i] = in[i][j];
    for (int i = even_rows; i < rows; i++)
        for (int j = 0; j < columns; j++)
            out[j][i] = in[i][j];
}

//! Each step is `rows` consecutive values. They begin `pitch` apart, or else end to end.
inline planes fold(const float* values, int rows, int steps, int pitch = 0)
{
    planes out(rows, steps);
    transpose({ const_cast<float*>(values), pitch ? pitch : rows }, out, steps, rows);
    return out;
}

inline void unfold(const planes& in, float* values)
{
    transpose(in, { values, in.rows }, in.rows, in.steps);
}

//! The same sequence, with another number of values to a step.
inline planes refold(planes in, int rows)
{
    if (rows == in.rows)
        return in;
    const scratch values(in.steps, in.rows);
    unfold(in, values.data);
    return fold(values.data, rows, in.rows * in.steps / rows);
}

//! The mean of each `factor` steps.
inline planes pooled(const planes& in, int factor)
{
    planes out(in.rows, in.steps / factor);
    for (int row = 0; row < in.rows; row++) {
        const float* from = in[row];
        float* to = out[row];
        if (factor == 2) { // as a constant, it vectorises
#pragma omp simd
            for (int n = 0; n < out.steps; n++)
                to[n] = 0.5f * (from[2 * n] + from[2 * n + 1]);
            continue;
        }
        for (int n = 0; n < out.steps; n++)
            to[n] = mean_of(from + n * factor, factor);
    }
    return out;
}

//! Adds each step of `in` to the `factor` steps of `out` that it stands for.
inline void add_stretched(const planes& in, planes& out)
{
    const int factor = out.steps / in.steps;
    for (int row = 0; row < in.rows; row++) {
        const float* from = in[row];
        float* to = out[row];
        if (factor == 2) {
#pragma omp simd
            for (int n = 0; n < in.steps; n++)
                to[2 * n] += from[n], to[2 * n + 1] += from[n];
            continue;
        }
        for (int n = 0; n < in.steps; n++, to += factor)
#pragma omp simd
            for (int k = 0; k < factor; k++)
                to[k] += from[n];
    }
}
