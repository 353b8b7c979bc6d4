// SPDX-License-Identifier: GPL-3.0-or-later
// Modems for a whole number of samples to a period. A step is a period, of samples or of symbols.
#pragma once

#include "../fft.h"
#include "layers.h"

struct modem {
    const int period, carriers;

    explicit modem(tape& from) : period(from.integer()), carriers(from.integer()) {}
    virtual ~modem() = default;
    virtual planes modulate(const planes& symbols) const = 0;
    virtual planes demodulate(const planes& samples) const = 0;
};

class single_carrier_modem : public modem
{
    convolution d_pulse, d_matched_filter;

public:
    explicit single_carrier_modem(tape& from) : modem(from), d_pulse(from), d_matched_filter(from)
    {
    }
    planes modulate(const planes& symbols) const override { return d_pulse(symbols); }
    planes demodulate(const planes& samples) const override { return d_matched_filter(samples); }
};

class ofdm_modem : public modem
{
    fft d_fft;
    const float *d_bins, *d_taper;
    const int d_prefix = period - d_fft.size;
    const float d_unitary = 1 / std::sqrt(float(d_fft.size));

    static void scale(view in, float gain, view out)
    {
        ACROSS_TILE (n)
            out[0][n] = gain * in[0][n], out[1][n] = gain * in[1][n];
    }

public:
    explicit ofdm_modem(tape& from)
        : modem(from),
          d_fft(from.integer()),
          d_bins(from.values(carriers)),
          d_taper(from.values(period))
    {
    }

    planes modulate(const planes& symbols) const override
    {
        planes out(2 * period, symbols.steps);
        const scratch grid(2 * d_fft.size);
        out.fill([&](int step) {
            std::fill_n(grid.data, 2 * d_fft.size * tile, 0);
            for (int k = 0; k < carriers; k++)
                scale(symbols.at(step).from(2 * k), d_unitary, grid.from(2 * int(d_bins[k])));
            d_fft.inverse(grid);
            for (int k = 0; k < period; k++)
                scale(grid.from(d_fft.row(k - d_prefix)), 1, out.at(step).from(2 * k));
        });
        return out;
    }

    planes demodulate(const planes& samples) const override
    {
        planes out(2 * carriers, samples.steps);
        const scratch grid(2 * d_fft.size);
        out.fill([&](int step) {
            const view in = samples.at(step), end = grid.from(2 * (d_fft.size - d_prefix));
            for (int k = d_prefix; k < period; k++)
                scale(in.from(2 * k), d_taper[k], grid.from(2 * (k - d_prefix)));
            for (int row = 0; row < 2 * d_prefix; row++)
                ACROSS_TILE (n)
                    end[row][n] += d_taper[row / 2] * in[row][n];
            d_fft.forward(grid);
            for (int k = 0; k < carriers; k++)
                scale(grid.from(d_fft.row(int(d_bins[k]))), d_unitary, out.at(step).from(2 * k));
        });
        return out;
    }
};

inline std::unique_ptr<modem> read_modem(tape& from)
{
    if (from.integer())
        return std::make_unique<ofdm_modem>(from);
    return std::make_unique<single_carrier_modem>(from);
}
