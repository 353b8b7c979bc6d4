// SPDX-License-Identifier: GPL-3.0-or-later
// FFTs with one transform in each lane. Sizes have no prime factor over 5.
#include "shuffles.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

struct samples {
    floats re, im;
};

INLINE samples operator+(samples a, samples b) { return { a.re + b.re, a.im + b.im }; }
INLINE samples operator-(samples a, samples b) { return { a.re - b.re, a.im - b.im }; }
INLINE samples operator*(samples a, float b) { return { a.re * b, a.im * b }; }
INLINE samples times_minus_j(samples a) { return { a.im, -a.re }; }

template <typename Part>
INLINE samples turned(samples a, Part re, Part im)
{
    return { a.re * re - a.im * im, a.re * im + a.im * re };
}

INLINE void butterfly(samples (&x)[2])
{
    const samples sum = x[0] + x[1];
    x[1] = x[0] - x[1], x[0] = sum;
}

INLINE void butterfly(samples (&x)[3])
{
    const samples sum = x[1] + x[2], even = x[0] - sum * 0.5f;
    const samples odd = times_minus_j(x[1] - x[2]) * 0.866025404f;
    x[0] = x[0] + sum, x[1] = even + odd, x[2] = even - odd;
}

INLINE void butterfly(samples (&x)[4])
{
    const samples a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = times_minus_j(x[1] - x[3]);
    x[0] = a + c, x[1] = b + d, x[2] = a - c, x[3] = b - d;
}

INLINE void butterfly(samples (&x)[5])
{
    constexpr float cos1 = 0.309016994f, cos2 = -0.809016994f; // of 1 and 2 fifths of a turn
    constexpr float sin1 = 0.951056516f, sin2 = 0.587785252f;
    const samples a = x[1] + x[4], c = times_minus_j(x[1] - x[4]);
    const samples b = x[2] + x[3], d = times_minus_j(x[2] - x[3]);
    const samples even1 = x[0] + a * cos1 + b * cos2, odd1 = c * sin1 + d * sin2;
    const samples even2 = x[0] + a * cos2 + b * cos1, odd2 = c * sin2 - d * sin1;
    x[0] = x[0] + a + b;
    x[1] = even1 + odd1, x[4] = even1 - odd1, x[2] = even2 + odd2, x[3] = even2 - odd2;
}

//! One stage of Stockham's algorithm, on `stride` interleaved transforms of `size` each.
template <int radix>
void stage(const samples* in, samples* out, int size, int stride, const sample* roots)
{
    const int parts = size / radix;
    for (int p = 0; p < parts; p++)
        for (int q = 0; q < stride; q++) {
            samples x[radix], *to = out + q + stride * radix * p;
#pragma GCC unroll 5
            for (int k = 0; k < radix; k++)
                x[k] = in[q + stride * (p + k * parts)];
            butterfly(x);
            to[0] = x[0];
#pragma GCC unroll 4
            for (int k = 1; k < radix; k++) {
                const sample root = roots[k * p * stride];
                to[k * stride] = turned(x[k], root.real(), root.imag());
            }
        }
}

//! An FFT. Returns whichever of the two arrays has the result.
samples* in_each_lane(samples* in, samples* spare, int size, const sample* roots)
{
    for (int stride = 1; size > 1; std::swap(in, spare)) {
        const int radix = size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : size % 3 == 0 ? 3 : 5;
        constexpr decltype(&stage<2>) stages[] = { stage<2>, stage<3>, stage<4>, stage<5> };
        stages[radix - 2](in, spare, size, stride, roots);
        size /= radix, stride *= radix;
    }
    return in;
}

//! An inverse transform is the forward one, with I and Q changing places before and after.
INLINE samples read(const sample* from, int64_t available, bool inverse)
{
    floats pairs[2] = {};
    if (available >= lanes)
        std::memcpy(pairs, from, sizeof pairs);
    else if (available > 0)
        std::memcpy(pairs, from, available * sizeof(sample));
    const floats re = unzip<0>(pairs[0], pairs[1], each_lane);
    const floats im = unzip<1>(pairs[0], pairs[1], each_lane);
    return inverse ? samples{ im, re } : samples{ re, im };
}

INLINE void write(sample* to, int64_t room, samples x, bool inverse)
{
    const floats re = inverse ? x.im : x.re, im = inverse ? x.re : x.im;
    const floats pairs[] = { zip<0>(re, im, each_lane), zip<1>(re, im, each_lane) };
    if (room >= lanes)
        std::memcpy(static_cast<void*>(to), pairs, sizeof pairs);
    else
        std::memcpy(static_cast<void*>(to), pairs, room * sizeof(sample));
}

void transpose(const samples* in, samples* out)
{
    transpose_lanes(&in->re, 2, &out->re, 2);
    transpose_lanes(&in->im, 2, &out->im, 2);
}

samples* scratch_space(size_t count)
{
    thread_local std::vector<samples> memory;
    memory.resize(std::max(memory.size(), count));
    return memory.data();
}

} // namespace

//! Of each row of `count` samples, padded with zeros to `size`. `roots` are unity's, clockwise.
KERNEL void short_ffts(const sample* in,
                       int64_t rows,
                       int64_t count,
                       int64_t size,
                       const sample* roots,
                       int64_t inverse,
                       double scale,
                       sample* out)
{
    const int room = size + lanes;
    samples *x = scratch_space(2 * room), block[lanes] = {};
    for (; rows > 0; rows -= lanes, in += lanes * count, out += lanes * size) {
        const int used = std::min<int64_t>(rows, lanes);
        for (int first = 0; first < size; first += lanes) {
            for (int row = 0; row < used; row++)
                block[row] = read(in + row * count + first, count - first, inverse) * float(scale);
            transpose(block, x + first);
        }
        const samples* bins = in_each_lane(x, x + room, size, roots);
        for (int first = 0; first < size; first += lanes) {
            transpose(bins + first, block);
            for (int row = 0; row < used; row++)
                write(out + row * size + first, size - first, block[row], inverse);
        }
    }
}

/*!
 * \brief The same for a `size` of lanes * length: one FFT in each lane, and then FFTs across them.
 *
 * `roots` are the `length`th and then the `lanes`th. `twiddles` are [length][I and Q][lanes], the
 * `size`th to the power of both.
 */
KERNEL void long_ffts(const sample* in,
                      int64_t rows,
                      int64_t count,
                      int64_t size,
                      const sample* roots,
                      const float* twiddles,
                      int64_t inverse,
                      double scale,
                      sample* out)
{
    const int length = size / lanes, room = length + lanes;
    for (; rows; rows--, in += count, out += size) {
        samples* x = scratch_space(2 * room);
        for (int m = 0; m < length; m++)
            x[m] = read(in + m * lanes, count - m * lanes, inverse) * float(scale);
        x = in_each_lane(x, x + room, length, roots);
        for (int first = 0; first < length; first += lanes) {
            samples block[lanes] = {}, spare[lanes];
            for (int k = 0; k < std::min(lanes, length - first); k++) {
                const float* twiddle = twiddles + 2 * lanes * (first + k);
                block[k] = turned(x[first + k], load(twiddle), load(twiddle + lanes));
            }
            transpose(block, block);
            const samples* bins = in_each_lane(block, spare, lanes, roots + length);
            for (int n = 0; n < lanes; n++)
                write(out + first + n * length, length - first, bins[n], inverse);
        }
    }
}
