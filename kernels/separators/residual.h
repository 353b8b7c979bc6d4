// SPDX-License-Identifier: GPL-3.0-or-later
// What a network is shown of the residual. rfsep/networks/residual.py explains.
#pragma once

#include "../functions.h"
#include "../planes.h"

class residual
{
    static constexpr int envelope_span = 320;
    enum { power, amplitude, envelope, radial_power, plain_gain, radial_gain, row_count };
    const planes& d_pairs;
    planes d_inverse, d_steps; // one over each sample's magnitude; the rows named above

public:
    static constexpr int level_count = 4;
    const int fold;

    explicit residual(const planes& pairs)
        : d_pairs(pairs),
          d_inverse(pairs.rows / 2, pairs.steps),
          d_steps(row_count, pairs.steps),
          fold(pairs.rows / 2)
    {
        d_steps.fill([&](int step) { measure(step); });
        for (int step = 0; step < pairs.steps; step += tile)
            follow_envelope(step);
    }

    void levels(int step, view out) const
    {
        const view x = d_steps.at(step);
        ACROSS_TILE (n) {
            out[0][n] = 0.4f * logarithm(x[power][n] + 0.03f);
            out[1][n] = 0.4f * logarithm(x[radial_power][n] + 0.03f);
            out[2][n] = 0.4f * logarithm(x[envelope][n] + 0.03f);
            out[3][n] = (x[amplitude][n] - x[envelope][n]) * x[radial_gain][n];
        }
    }

    //! The plain view and then the radial one, in 4 `fold` rows.
    void views(int step, view out) const
    {
        const view x = d_steps.at(step), pairs = d_pairs.at(step), radial = out.from(2 * fold);
        for (int row = 0; row < 2 * fold; row++) {
            const float* inverse = d_inverse[row / 2] + step;
            ACROSS_TILE (n) {
                const float value = pairs[row][n];
                out[row][n] = value * x[plain_gain][n];
                radial[row][n] = value * x[radial_gain][n] * (1 - x[envelope][n] * inverse[n]);
            }
        }
    }

    //! out = addend + the two views, weighted by the two rows of `weights`.
    void mix(int step, view weights, view addend, view out) const
    {
        const view x = d_steps.at(step), pairs = d_pairs.at(step);
        float whole[tile], inward[tile];
        ACROSS_TILE (n) {
            const float radial = weights[1][n] * x[radial_gain][n];
            whole[n] = weights[0][n] * x[plain_gain][n] + radial;
            inward[n] = radial * x[envelope][n];
        }
        for (int row = 0; row < 2 * fold; row++) {
            const float* inverse = d_inverse[row / 2] + step;
            ACROSS_TILE (n)
                out[row][n] = addend[row][n] + pairs[row][n] * (whole[n] - inward[n] * inverse[n]);
        }
    }

    //! The squared phasor's mean in each `cell` samples, as I and Q.
    void image(int step, int cell, view out) const
    {
        const view pairs = d_pairs.at(step), inverse = d_inverse.at(step);
        for (int first = 0; first < fold; first += cell) {
            float real[tile] = {}, imag[tile] = {};
            for (int k = first; k < first + cell; k++)
                ACROSS_TILE (n) {
                    const float re = pairs[2 * k][n] * inverse[k][n];
                    const float im = pairs[2 * k + 1][n] * inverse[k][n];
                    real[n] += re * re - im * im, imag[n] += 2 * re * im;
                }
            const view to = out.from(2 * first / cell);
            ACROSS_TILE (n)
                to[0][n] = real[n] * (1.0f / cell), to[1][n] = imag[n] * (1.0f / cell);
        }
    }

private:
    void measure(int step)
    {
        const view pairs = d_pairs.at(step), inverse = d_inverse.at(step), out = d_steps.at(step);
        float powers[tile] = {}, magnitudes[tile] = {};
        for (int k = 0; k < fold; k++)
            ACROSS_TILE (n) {
                const float re = pairs[2 * k][n], im = pairs[2 * k + 1][n];
                const float squared = re * re + im * im, magnitude = std::sqrt(squared + 1e-3f);
                powers[n] += squared, magnitudes[n] += magnitude;
                inverse[k][n] = 1 / magnitude;
            }
        ACROSS_TILE (n)
            out[power][n] = powers[n] / fold, out[amplitude][n] = magnitudes[n] / fold;
    }

    void follow_envelope(int step)
    {
        const view x = d_steps.at(step);
        const int reach = envelope_span / fold / 2, last = d_pairs.steps - 1;
        float sums[tile] = {};
        for (int k = -reach; k <= reach; k++)
            ACROSS_TILE (n)
                sums[n] += x[amplitude][n + k];
        ACROSS_TILE (n) {
            const float count = lesser(step + n + reach, last) - greater(step + n - reach, 0) + 1;
            const float level = x[envelope][n] = sums[n] / greater(count, 1);
            x[radial_power][n] = greater(x[power][n] + level * (level - 2 * x[amplitude][n]), 0);
            x[plain_gain][n] = 1 / std::sqrt(x[power][n] + 1);
            x[radial_gain][n] = 1 / std::sqrt(x[radial_power][n] + 1);
        }
    }
};
