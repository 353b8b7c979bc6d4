// SPDX-License-Identifier: GPL-3.0-or-later
// Filtering by gains on a spectrogram, through sine windows that overlap by half.
#pragma once

#include "fft.h"

class short_time
{
    const int d_hop, d_count;
    const fft d_fft;
    std::vector<float> d_window;
    planes d_spectra;

    planes frames(const sample* values) const
    {
        const int count = (d_count + d_hop - 1) / d_hop + 1;
        std::vector<sample> padded((count + 1) * d_hop);
        std::copy_n(values, d_count, &padded[d_hop]);
        return fold(reinterpret_cast<float*>(padded.data()), 4 * d_hop, count, 2 * d_hop);
    }

    void write(const planes& halves, float* out) const
    {
        const scratch whole(halves.steps, halves.rows);
        unfold(halves, whole.data);
        std::copy_n(whole.data, halves.rows / d_hop * d_count, out);
    }

public:
    planes powers; //!< a row for each bin, DC in the middle, and a step for each frame

    short_time(int hop, const sample* values, int count)
        : d_hop(hop),
          d_count(count),
          d_fft(2 * hop),
          d_spectra(frames(values)),
          powers(2 * hop, d_spectra.steps)
    {
        for (int n = 0; n < 2 * hop; n++)
            d_window.push_back(std::sin(M_PI * (n + 0.5) / (2 * hop)));
        powers.fill([&](int step) {
            const view x = d_spectra.at(step);
            for (int row = 0; row < 4 * hop; row++)
                ACROSS_TILE (n)
                    x[row][n] *= d_window[row / 2];
            d_fft.forward(x);
            for (int k = 0; k < 2 * hop; k++) {
                const view bin = x.from(d_fft.row(k - hop));
                ACROSS_TILE (n)
                    powers[k][step + n] = bin[0][n] * bin[0][n] + bin[1][n] * bin[1][n];
            }
        });
    }

    //! `gains` are laid out as `powers` are.
    void filter(const planes& gains, sample* out) const
    {
        const int size = d_fft.size;
        planes halves(size, gains.steps - 1);
        const scratch x(2 * size);
        for (int row = 0; row < size; row++)
            std::fill_n(halves[row], halves.steps, 0);
        for (int step = 0; step < gains.steps; step += tile) {
            for (int row = 0; row < 2 * size; row++) {
                const float* bin = d_spectra[d_fft.row(row / 2) + row % 2] + step;
                const float* gain = gains[(row / 2 + d_hop) & (size - 1)] + step;
                ACROSS_TILE (n)
                    x[row][n] = bin[n] * gain[n];
            }
            d_fft.inverse(x);
            for (int row = 0; row < 2 * size; row++) {
                const float *from = x[d_fft.row(row / 2) + row % 2],
                            weight = d_window[row / 2] / size;
                float* to = halves[row & (size - 1)] + step - (row < size);
                ACROSS_TILE (n)
                    to[n] += weight * from[n];
            }
        }
        write(halves, reinterpret_cast<float*>(out));
    }

    //! The mean gain that `filter` gives each value.
    void mean_gains(const planes& gains, float* out) const
    {
        const planes means = mean_of_rows(gains);
        planes halves(d_hop, gains.steps - 1);
        set(halves, [&](int row, int n) {
            const float rise = d_window[row] * d_window[row];
            return rise * means[0][n + 1] + (1 - rise) * means[0][n];
        });
        write(halves, out);
    }
};
