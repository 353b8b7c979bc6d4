// SPDX-License-Identifier: GPL-3.0-or-later
// The blind LMMSE filter of a single carrier. rfsep/separators/equaliser.py explains.
#pragma once

#include "../fft.h"
#include "layers.h"

class equaliser
{
    int d_sps, d_length, d_segment, d_spacing; // in samples; the last is between probes
    fft d_fft;
    const float *d_window, *d_soi_spectrum, *d_pulse; // the pulse's spectrum is I and Q in turn

    //! The power spectrum of each segment's probes.
    planes spectrum(const float* mixture, int count) const
    {
        const int bins = d_fft.size;
        const planes probes =
            fold(mixture + d_spacing - d_length, 2 * d_length, count / d_spacing, 2 * d_spacing);
        planes powers(bins, probes.steps);
        const scratch x(2 * bins);
        powers.fill([&](int step) {
            std::fill_n(x.data, 2 * bins * tile, 0);
            for (int row = 0; row < 2 * d_length; row++) {
                float* to = x[row & (2 * bins - 1)];
                ACROSS_TILE (n)
                    to[n] += d_window[row / 2] * probes[row][step + n];
            }
            d_fft.forward(x);
            for (int k = 0; k < bins; k++) {
                const view bin = x.from(d_fft.row(k));
                ACROSS_TILE (n)
                    powers[k][step + n] = bin[0][n] * bin[0][n] + bin[1][n] * bin[1][n];
            }
        });
        planes each = pooled(powers, d_segment / d_spacing);
        for (int k = 0; k < bins; k++) // for the average over neighbours
            each[k][-1] = each[k][0], each[k][each.steps] = each[k][each.steps - 1];
        return each;
    }

    //! Each bin's weight, of unit gain, for a tile of segments.
    void weigh(view spectrum, view weights) const
    {
        const int bins = d_fft.size, apart = bins / d_sps; // between aliases
        const scratch snr(apart);
        std::fill_n(snr.data, apart * tile, 1);
        for (int k = 0; k < bins; k++) {
            float mean[tile] = {};
            for (int near = k - 1; near <= k + 1; near++) {
                const float* row = spectrum[near & (bins - 1)];
                ACROSS_TILE (n)
                    mean[n] += (row[n - 1] + row[n] + row[n + 1]) * (1 / 9.f);
            }
            const float soi = d_soi_spectrum[k];
            float* aliased = snr[k % apart];
            ACROSS_TILE (n) {
                weights[k][n] = 1 / (greater(mean[n] - soi, 0.3f * mean[n]) + 1e-7f);
                aliased[n] += soi * weights[k][n];
            }
        }
        float gain[tile] = {};
        for (int k = 0; k < bins; k++) {
            const float pulse = std::norm(sample(d_pulse[2 * k], d_pulse[2 * k + 1]));
            const float* aliased = snr[k % apart];
            ACROSS_TILE (n)
                gain[n] += pulse * (weights[k][n] /= aliased[n]);
        }
        for (int k = 0; k < bins; k++)
            ACROSS_TILE (n)
                weights[k][n] /= gain[n];
    }

    //! The taps, as I and Q, before their window, for a tile of segments.
    void design(view spectrum, view taps) const
    {
        const scratch weights(d_fft.size);
        weigh(spectrum, weights);
        for (int k = 0; k < d_fft.size; k++)
            ACROSS_TILE (n) {
                taps[2 * k][n] = weights[k][n] * d_pulse[2 * k];
                taps[2 * k + 1][n] = weights[k][n] * -d_pulse[2 * k + 1];
            }
        d_fft.forward(taps);
    }

public:
    explicit equaliser(tape& from)
        : d_sps(from.integer()),
          d_length(from.integer()),
          d_segment(from.integer()),
          d_spacing(from.integer()),
          d_fft(from.integer()),
          d_window(from.values(d_length)),
          d_soi_spectrum(from.values(d_fft.size)),
          d_pulse(from.values(2 * d_fft.size))
    {
    }

    //! Symbols, from the mixture both as it came and folded.
    planes operator()(const float* mixture, const planes& folded) const
    {
        const planes spectra = spectrum(mixture, folded.steps * d_sps);
        const int span = d_length + d_sps, steps = d_segment / d_sps;
        std::vector<sample> rows(2 * span); // the weights for a symbol's I, and for its Q
        const float none[2] = {};
        const auto weights = reinterpret_cast<float*>(rows.data());
        const convolution filter(2, span / d_sps, 2 * d_sps, weights, none);
        const scratch taps(2 * d_fft.size);
        planes symbols(2, folded.steps);
        for (int segment = 0; segment < spectra.steps; segment++) {
            if (segment % tile == 0)
                design(spectra.at(segment), taps);
            for (int n = 0; n < d_length; n++) {
                const view tap = taps.at(segment % tile).from(d_fft.row(n - d_length / 2));
                const float re = d_window[n] * *tap[0], im = d_window[n] * *tap[1];
                rows[d_sps / 2 + n] = { re, -im }, rows[span + d_sps / 2 + n] = { im, re };
            }
            for (int step = segment * steps; step < (segment + 1) * steps; step += tile)
                filter(folded.at(step), symbols.at(step));
        }
        symbols.trim();
        return symbols;
    }
};
