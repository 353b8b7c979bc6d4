// SPDX-License-Identifier: GPL-3.0-or-later
#include "posterior.h"

//! For symbols in Gaussian noise of that precision. `probabilities` is [size][count].
KERNEL void soft_decisions(const float* symbols,
                           const float* precision,
                           int64_t count,
                           const sample* points,
                           int64_t size,
                           float* probabilities,
                           float* mean,
                           float* variance)
{
    const auto log_likelihood = [=](float re, float im, int n) {
        return precision[n] * (re * (2 * symbols[2 * n] - re) + im * (2 * symbols[2 * n + 1] - im));
    };
    posterior(points, size, count, log_likelihood, { probabilities, count }, mean, variance);
}
