// SPDX-License-Identifier: GPL-3.0-or-later
// What an envelope says of a signal. rfsep/dsp/envelope.py explains. I and Q come in turn.
#include "functions.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

constexpr int block = 16;

//! A value for each sample, and zeros up to a whole block.
class sequence : public std::vector<float>
{
public:
    explicit sequence(int64_t count) : vector((count + block - 1) / block * block), d_count(count)
    {
    }

    template <typename Value>
    sequence& set(Value value)
    {
        float* values = data();
        const int count = d_count;
#pragma omp simd
        for (int n = 0; n < count; n++)
            values[n] = value(n);
        return *this;
    }

    //! Each value becomes the mean over its own block and `reach` more each way.
    void smooth(int64_t reach)
    {
        const int64_t blocks = size() / block;
        std::vector<double> sums(blocks + 1);
        for (int64_t b = 0; b < blocks; b++) {
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int n = 0; n < block; n++)
                sum += data()[b * block + n];
            sums[b + 1] = sums[b] + sum;
        }
        for (int64_t b = 0; b < blocks; b++) {
            const int64_t low = std::max<int64_t>(b - reach, 0);
            const int64_t high = std::min(b + reach + 1, blocks);
            const float count = std::min(high * block, d_count) - low * block;
            std::fill_n(&data()[b * block], block, float(sums[high] - sums[low]) / count);
        }
        std::fill(begin() + d_count, end(), 0);
    }

    void multiply(const float* in, float* out) const
    {
        const float* gains = data();
#pragma omp simd
        for (int64_t n = 0; n < d_count; n++)
            out[2 * n] = in[2 * n] * gains[n], out[2 * n + 1] = in[2 * n + 1] * gains[n];
    }

private:
    int64_t d_count;
};

} // namespace

//! out = 2 in (1 - level / |in|), where level is the mean of |in| over `reach` blocks each way.
KERNEL void off_envelope(const float* in, int64_t count, int64_t reach, float* out)
{
    sequence gain(count);
    gain.set([&](int n) { return std::sqrt(energy(in, n)); }).smooth(reach);
    gain.set([&](int n) { return 2 - 2 * gain[n] / (std::sqrt(energy(in, n)) + 1e-20f); });
    gain.multiply(in, out);
}

//! A limiter that is linear below `knee` of the local power, less its mean slope, and scaled.
KERNEL void by_envelope(const float* in, int64_t count, int64_t reach, double knee, float* out)
{
    sequence power(count), gain(count), slope(count), heard(count), own(count);
    sequence level = power.set([&](int n) { return energy(in, n); });
    level.smooth(reach);
    gain.set([&](int n) { return 1 / std::sqrt(power[n] + float(knee) * level[n] + 1e-12f); });
    slope.set([&](int n) { return gain[n] * (1 - power[n] * gain[n] * gain[n] / 2); });
    slope.smooth(reach);
    gain.set([&](int n) { return gain[n] - slope[n]; });
    heard.set([&](int n) { return gain[n] * power[n]; }).smooth(reach);
    own.set([&](int n) { return gain[n] * gain[n] * power[n]; }).smooth(reach);
    gain.set([&](int n) { return gain[n] * greater(heard[n], 0) / (own[n] + 1e-9f); });
    gain.multiply(in, out);
}
