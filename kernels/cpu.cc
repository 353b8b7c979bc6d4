// SPDX-License-Identifier: GPL-3.0-or-later
#include "simd.h"

//! Of the widest build of these kernels that this CPU can run. CMakeLists.txt has their flags.
KERNEL int vector_bits()
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        return 512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return 256;
#endif
    return 128;
}
