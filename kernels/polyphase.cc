// SPDX-License-Identifier: GPL-3.0-or-later
// A polyphase filter bank at arbitrary times, and its adjoint. rfsep/dsp/polyphase.py explains.
#include "simd.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

constexpr int per_vector = lanes / 2;

struct placement {
    int64_t first;     // the sample under the first tap
    const float* taps; // each twice, for I and Q
};

INLINE placement place(double time, const float* table, int64_t length, int64_t phase_bits)
{
    const int64_t phases = int64_t(1) << phase_bits;
    const auto ticks = int64_t(std::floor(time * phases + 0.5));
    const int64_t phase = ticks & (phases - 1);
    return { (ticks >> phase_bits) - length / 2 + 1, table + 2 * length * phase };
}

constexpr int vectors = 8;                // as many sums as stay in registers
constexpr int run = vectors * per_vector; // outputs that they hold

//! A run of outputs, one sample apart, that share their taps.
INLINE void filter_run(const sample* from, const float* taps, int64_t length, void* out)
{
    floats sums[vectors] = {};
    for (int64_t j = 0; j < length; j++)
#pragma GCC unroll 8
        for (int64_t v = 0; v < vectors; v++)
            sums[v] += taps[2 * j] * load(from + j + v * per_vector);
    std::memcpy(out, sums, sizeof sums);
}

//! Whether a run of times is one sample apart, to within half a phase of the table.
INLINE bool is_run(const double* times, int64_t phase_bits)
{
    const double tolerance = 0.5 / (int64_t(1) << phase_bits);
    int n = run - 1;
    while (n && std::abs(times[n] - times[0] - n) < tolerance)
        n--;
    return !n;
}

INLINE sample filter_one(const sample* from, const float* taps, int64_t length)
{
    floats sums[4] = {}; // one sum alone would wait for each of its steps
    int64_t j = 0;
    for (; j + 4 * per_vector <= length; j += 4 * per_vector)
#pragma GCC unroll 4
        for (int v = 0; v < 4; v++)
            sums[v] += load(from + j + v * per_vector) * load(taps + 2 * (j + v * per_vector));
    for (; j < length; j += per_vector)
        sums[0] += load(from + j) * load(taps + 2 * j);
    using quad = float __attribute__((vector_size(16)));
    quad parts[lanes / 4], total = {};
    store(parts, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (const quad& part : parts)
        total += part;
    return { total[0] + total[2], total[1] + total[3] };
}

} // namespace

KERNEL void correlate(const sample* in,
                      int64_t in_count,
                      const double* times,
                      sample* out,
                      int64_t out_count,
                      int64_t rows,
                      const float* table,
                      int64_t length,
                      int64_t phase_bits)
{
    for (int64_t row = 0; row < rows; row++, in += in_count, out += out_count)
        for (int64_t k = 0; k < out_count; k++) {
            const auto [first, taps] = place(times[k], table, length, phase_bits);
            if (first < 0 || first + length > in_count) {
                out[k] = 0;
                for (auto j = std::max<int64_t>(-first, 0); j < length && first + j < in_count; j++)
                    out[k] += in[first + j] * taps[2 * j];
            } else if (k + run <= out_count && first + run + length <= in_count &&
                       is_run(times + k, phase_bits)) {
                filter_run(in + first, taps, length, out + k);
                k += run - 1;
            } else {
                out[k] = filter_one(in + first, taps, length);
            }
        }
}

KERNEL void retime(const sample* in,
                   int64_t in_count,
                   double first_time,
                   double step,
                   const sample* offset,
                   const double* phases,
                   const sample* ramp,
                   sample* out,
                   int64_t out_count,
                   const float* table,
                   int64_t length,
                   int64_t phase_bits)
{
    constexpr int64_t block = 64;
    std::vector<sample> edge(block + length);
    for (int64_t k = 0; k < out_count; k += block) {
        const double time = first_time + k * step + (step - 1) * block / 2;
        const auto [first, taps] = place(time, table, length, phase_bits);
        const bool inside = first >= 0 && first + block + length <= in_count;
        for (int64_t j = 0; !inside && j < block + length; j++)
            edge[j] = first + j >= 0 && first + j < in_count ? in[first + j] : 0;
        const sample* from = inside ? in + first : edge.data();
        float filtered[2 * block], *to = reinterpret_cast<float*>(out + k);
        for (int64_t part = 0; part < block; part += run)
            filter_run(from + part, taps, length, filtered + 2 * part);
        const double cycles = phases[k / block] * (0.5 / M_PI);
        const sample turn = std::polar(1.0f, float(-2 * M_PI * (cycles - std::floor(cycles))));
#pragma omp simd
        for (int64_t n = 0; n < block; n++) {
            const float re = filtered[2 * n] - offset->real(),
                        im = filtered[2 * n + 1] - offset->imag();
            const sample by = turn * ramp[n];
            to[2 * n] = re * by.real() - im * by.imag(),
                   to[2 * n + 1] = re * by.imag() + im * by.real();
        }
    }
}

KERNEL void superpose(const sample* in,
                      int64_t in_count,
                      const double* times,
                      sample* out,
                      int64_t out_count,
                      int64_t rows,
                      const float* table,
                      int64_t length,
                      int64_t phase_bits)
{
    // Overlapping stores stall the loads that follow, so pulses far apart are taken in turn.
    const int64_t group = 256, spread = 16;
    floats odd;
    for (int n = 0; n < lanes; n++)
        odd[n] = n % 2;
    const floats even = 1 - odd;
    std::fill_n(out, rows * out_count, 0);
    for (int64_t row = 0; row < rows; row++, in += in_count, out += out_count)
        for (int64_t i = 0; i < (in_count + group - 1) / group * group; i++) {
            const int64_t k = i - i % group + i % spread * spread + i % group / spread;
            if (k >= in_count)
                continue;
            const auto [first, taps] = place(times[k], table, length, phase_bits);
            if (first < 0 || first + length > out_count) {
                for (auto j = std::max<int64_t>(-first, 0); j < length && first + j < out_count;
                     j++)
                    out[first + j] += in[k] * taps[2 * j];
                continue;
            }
            const floats value = in[k].real() * even + in[k].imag() * odd;
            for (int64_t j = 0; j < length; j += per_vector)
                store(out + first + j, load(out + first + j) + value * load(taps + 2 * j));
        }
}
