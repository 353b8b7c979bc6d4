// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>
#include <cstdint>
#include <cstring>

#define KERNEL extern "C" __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))

using sample = std::complex<float>;
#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using floats = float __attribute__((vector_size(lanes * sizeof(float))));

INLINE floats load(const void* from)
{
    floats values;
    std::memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(void* to, floats values) { std::memcpy(to, &values, sizeof values); }

template <typename To, typename From>
INLINE To bits_as(From value)
{
    return __builtin_bit_cast(To, value);
}
