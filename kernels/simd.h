// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>
#include <cstdint>
#include <cstring>

// A kernel is compiled for each vector width, and the loader picks the one that the CPU has.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)
#define EACH_WIDTH __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define EACH_WIDTH
#endif
#define KERNEL extern "C" __attribute__((visibility("default"))) EACH_WIDTH
#define INLINE static inline __attribute__((always_inline))

using sample = std::complex<float>;
using floats = float __attribute__((vector_size(64)));
constexpr int lanes = sizeof(floats) / sizeof(float);

INLINE floats load(const void* from)
{
    floats values;
    std::memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(void* to, floats values) { std::memcpy(to, &values, sizeof values); }
