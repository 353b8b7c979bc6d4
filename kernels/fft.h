// SPDX-License-Identifier: GPL-3.0-or-later
// Many short FFTs side by side, one to a step, so that every butterfly is whole vectors.
#pragma once

#include "planes.h"

#include <vector>

//! Rows are I and Q in turn. The size is a power of two, and neither direction scales.
class fft
{
    std::vector<sample> d_twiddles;
    std::vector<int> d_reversed;

    void transform(view real, view imag) const
    {
        for (int half = size / 2; half; half /= 2)
            for (int first = 0; first < size; first += 2 * half)
                for (int k = 0; k < half; k++) {
                    const sample twiddle = d_twiddles[k * (size / 2 / half)];
                    const float c = twiddle.real(), s = twiddle.imag();
                    float *ar = real[first + k], *br = real[first + k + half];
                    float *ai = imag[first + k], *bi = imag[first + k + half];
                    ACROSS_TILE (n) {
                        const float re = ar[n] - br[n], im = ai[n] - bi[n];
                        ar[n] += br[n], ai[n] += bi[n];
                        br[n] = re * c - im * s, bi[n] = re * s + im * c;
                    }
                }
    }

public:
    const int size;

    explicit fft(int size) : d_reversed(size), size(size)
    {
        for (int k = 0; k < size / 2; k++)
            d_twiddles.push_back(std::polar(1.0f, float(-2 * M_PI * k / size)));
        for (int k = 1; k < size; k++)
            d_reversed[k] = d_reversed[k / 2] / 2 + k % 2 * size / 2;
    }

    //! In place. Inputs are in order, and output k is left at `row(k)` and the row after it.
    void forward(view x) const { transform({ x[0], 2 * x.stride }, { x[1], 2 * x.stride }); }
    void inverse(view x) const { transform({ x[1], 2 * x.stride }, { x[0], 2 * x.stride }); }
    int row(int k) const { return 2 * d_reversed[k & (size - 1)]; }
};
