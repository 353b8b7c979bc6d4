// SPDX-License-Identifier: GPL-3.0-or-later
// The linear stage, for QPSK. rfsep/separators/linear.py explains.
#pragma once

#include "equaliser.h"
#include "modems.h"

constexpr float max_llr = 30, qpsk_unit = M_SQRT1_2;

inline planes soft_symbols(const planes& llr)
{
    return like(llr, [&](int row, int n) {
        const float odds = exponential(llr[row][n]);
        return qpsk_unit * (1 - odds) / (1 + odds);
    });
}

//! rfsep/waveforms/noise.py explains.
class local_noise
{
    convolution d_average, d_interpolation;

public:
    explicit local_noise(tape& from) : d_average(from), d_interpolation(from) {}

    planes variance(const planes& symbols) const
    {
        const auto mean_square = [&](float from) {
            return d_average(like(symbols, [&](int row, int n) {
                const float distance = std::fabs(symbols[row][n]) - from;
                return distance * distance;
            }));
        };
        const planes errors = mean_square(qpsk_unit), powers = mean_square(0);
        return d_interpolation(like(errors, [&](int row, int n) {
            const float sliced = errors[row][n] + 1e-3f;
            return lesser(greater(powers[row][n] - 1, sliced), 1.7f * sliced);
        }));
    }
};

struct linear_stage {
    std::unique_ptr<::modem> modem;
    local_noise noise;
    std::vector<equaliser> blind; // one or none

    explicit linear_stage(tape& from)
        : modem(read_modem(from)), noise(from), blind(from.list<equaliser>())
    {
    }

    //! From the mixture both as it came, and folded by periods.
    planes detect(const float* mixture, const planes& periods) const
    {
        if (!blind.empty())
            return llr(periods, blind[0](mixture, periods));
        const planes symbols = modem->demodulate(periods), variance = noise.variance(symbols);
        return like(symbols,
                    [&](int row, int n) { return llr(symbols[row][n], variance[row][n]); });
    }

    planes llr(const planes& periods, const planes& equalised) const
    {
        const planes symbols = modem->demodulate(periods);
        const planes variance = noise.variance(symbols), other = noise.variance(equalised);
        return like(symbols, [&](int row, int n) {
            const float ratio = lesser(other[row][n] / variance[row][n], 1e3f);
            const float shift = (equalised[row][n] - symbols[row][n]) / (1 + ratio * ratio * ratio);
            return llr(symbols[row][n] + shift, lesser(variance[row][n], other[row][n]));
        });
    }

    void write(const planes& llr, float* estimate_out, float* llr_out) const
    {
        unfold(modem->modulate(soft_symbols(llr)), estimate_out);
        unfold(llr, llr_out);
    }

private:
    static float llr(float value, float variance)
    {
        return clipped(-4 * qpsk_unit * value / variance, max_llr);
    }
};
