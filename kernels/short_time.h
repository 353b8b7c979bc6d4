// SPDX-License-Identifier: GPL-3.0-or-later
// The short-time Fourier transform, with sine windows that overlap by half.
#pragma once

#include "fft.h"

//! Of `count` samples. Spectra have a step for each frame, and I and Q rows in the FFT's order.
class short_time
{
    const int d_hop, d_size, d_count, d_frames;
    const fft d_fft;
    std::vector<float> d_window;

    void write(const planes& halves, float* out) const
    {
        const scratch whole(halves.steps, halves.rows);
        unfold(halves, whole.data);
        std::copy_n(whole.data, halves.rows / d_hop * d_count, out);
    }

public:
    short_time(int hop, int count)
        : d_hop(hop),
          d_size(2 * hop),
          d_count(count),
          d_frames((count + hop - 1) / hop + 1),
          d_fft(2 * hop)
    {
        for (int n = 0; n < d_size; n++)
            d_window.push_back(std::sin(M_PI * (n + 0.5) / d_size));
    }

    planes forward(const float* samples) const
    {
        std::vector<float> padded((d_frames + 1) * d_size);
        std::copy_n(samples, 2 * d_count, &padded[d_size]);
        planes spectra = fold(padded.data(), 2 * d_size, d_frames, d_size);
        const scratch x(2 * d_size);
        spectra.fill([&](int step) {
            const view frames = spectra.at(step);
            for (int row = 0; row < 2 * d_size; row++)
                ACROSS_TILE (n)
                    x[row][n] = frames[row][n] * d_window[row / 2];
            d_fft.forward(x);
            for (int row = 0; row < 2 * d_size; row++)
                std::memcpy(frames[row], x[d_fft.row(row / 2) + row % 2], sizeof(float) * tile);
        });
        return spectra;
    }

    void inverse(const planes& spectra, float* samples) const
    {
        planes halves(d_size, d_frames - 1);
        set(halves, [](int, int) { return 0.0f; });
        const scratch x(2 * d_size);
        for (int step = 0; step < d_frames; step += tile) {
            for (int row = 0; row < 2 * d_size; row++)
                std::memcpy(x[row], spectra[row] + step, sizeof(float) * tile);
            d_fft.inverse(x);
            for (int row = 0; row < 2 * d_size; row++) {
                const float* from = x[d_fft.row(row / 2) + row % 2];
                const float weight = d_window[row / 2] / d_size;
                float* to = halves[row & (d_size - 1)] + step - (row < d_size);
                ACROSS_TILE (n)
                    to[n] += weight * from[n];
            }
        }
        write(halves, samples);
    }

    //! A row for each bin, with DC in the middle.
    planes powers(const planes& spectra) const
    {
        planes out(d_size, d_frames);
        set(out, [&](int bin, int n) {
            const view x = spectra.from(2 * (bin ^ d_hop));
            return x[0][n] * x[0][n] + x[1][n] * x[1][n];
        });
        return out;
    }

    //! `gains` are laid out as `powers` are.
    void filter(planes spectra, const planes& gains, float* samples) const
    {
        set(spectra, [&](int row, int n) { return spectra[row][n] * gains[row / 2 ^ d_hop][n]; });
        inverse(spectra, samples);
    }

    //! The mean gain that `filter` gives each sample.
    void mean_gains(const planes& gains, float* out) const
    {
        const planes means = mean_of_rows(gains);
        planes halves(d_hop, d_frames - 1);
        set(halves, [&](int row, int n) {
            const float rise = d_window[row] * d_window[row];
            return rise * means[0][n + 1] + (1 - rise) * means[0][n];
        });
        write(halves, out);
    }
};
