// SPDX-License-Identifier: GPL-3.0-or-later
// Functions that vectorise, as the C library's do not. They are good to about a part in a million.
#pragma once

#include "simd.h"

#include <cmath>

INLINE float lesser(float a, float b) { return a < b ? a : b; }
INLINE float greater(float a, float b) { return a > b ? a : b; }
INLINE float clipped(float x, float limit) { return lesser(greater(x, -limit), limit); }

//! The squared magnitude of item n, where I and Q come in turn.
INLINE float energy(const float* x, int n)
{
    return x[2 * n] * x[2 * n] + x[2 * n + 1] * x[2 * n + 1];
}

//! For |x| < 87. It is 2 to a whole power, times the Taylor series of the rest.
INLINE float exponential(float x)
{
    const float rounder = 0x1.8p23f, rounded = x * float(M_LOG2E) + rounder;
    const float r = x - (rounded - rounder) * float(M_LN2);
    const float tail = 1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f)));
    const float series = 1 + r * (1 + r * (0.5f + r * tail));
    return bits_as<float>(bits_as<uint32_t>(series) + (bits_as<uint32_t>(rounded) << 23));
}

//! For a positive, normal x. The mantissa is put near 1, where 2 artanh converges quickly.
INLINE float logarithm(float x)
{
    const int32_t exponent = (bits_as<int32_t>(x) - bits_as<int32_t>(float(M_SQRT1_2))) >> 23;
    const float mantissa = bits_as<float>(bits_as<int32_t>(x) - exponent * (1 << 23));
    const float z = (mantissa - 1) / (mantissa + 1), zz = z * z;
    return exponent * float(M_LN2) + z * (2 + zz * (2 / 3.f + zz * (2 / 5.f + zz * (2 / 7.f))));
}

//! x times the logistic function of `gate`.
INLINE float gated_by(float x, float gate) { return x / (1 + exponential(clipped(-gate, 30))); }
