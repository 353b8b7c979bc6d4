// SPDX-License-Identifier: GPL-3.0-or-later
// What symbols say of their synchronisation. rfsep/receiver/statistics.py gives the model.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

using phasor = std::complex<double>;

//! The rows of the array of sums, which has a column for each period.
enum field {
    harmonic_re, //!< kappa exp(j M angle), which is real and positive in lock
    harmonic_im,
    chance,   //!< log I0(kappa); the harmonic less this is the log-odds against any angle
    absence,  //!< the log-odds that there is only noise
    level_re, //!< the symbols times their nearest points' conjugates, over the noise's variance
    level_im,
    energy,      //!< of those points, likewise
    lateness_re, //!< one carrier: the errors' correlation with those that a delay would make;
    lateness_im, //!< several: the harmonic, with each term times its angular frequency
    sensitivity, //!< the energy of those; or `chance`, times the angular frequency squared
    tilt,        //!< several carriers: `chance`, times the angular frequency
    novelty,     //!< how many symbols differ from the last period's
    fields
};

struct sums {
    const float* values;
    int64_t periods;

    float operator()(field row, int64_t period) const { return values[row * periods + period]; }
    phasor harmonic(int64_t t) const
    {
        return { (*this)(harmonic_re, t), (*this)(harmonic_im, t) };
    }
};

struct range {
    int64_t start = 0, stop = 0;
};

//! Sums over several periods.
struct block {
    phasor harmonic, level, lateness;
    double chance = 0, energy = 0, sensitivity = 0, tilt = 0;
};

//! Blocks of `size` periods, in which only the periods `within` count.
inline std::vector<block> blocks_of(const sums& each, int64_t size, range within)
{
    std::vector<block> blocks((each.periods + size - 1) / size);
    for (int64_t b = within.start / size; b * size < within.stop; b++) {
        float total[fields] = {};
        const int64_t first = std::max(b * size, within.start),
                      last = std::min((b + 1) * size, within.stop);
        for (int row = 0; row < fields; row++)
            for (int64_t t = first; t < last; t++)
                total[row] += each(field(row), t);
        blocks[b] = { { total[harmonic_re], total[harmonic_im] },
                      { total[level_re], total[level_im] },
                      { total[lateness_re], total[lateness_im] },
                      total[chance],
                      total[energy],
                      total[sensitivity],
                      total[tilt] };
    }
    return blocks;
}

inline double magnitude(phasor x) { return std::sqrt(std::norm(x)); }
