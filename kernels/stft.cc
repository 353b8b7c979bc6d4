// SPDX-License-Identifier: GPL-3.0-or-later
// Spectrograms, as [frames][bins]. rfsep/dsp/stft.py explains.
#include "short_time.h"

KERNEL void stft(const float* samples, int64_t count, int64_t hop, float* spectra)
{
    unfold(short_time(hop, count).forward(samples), spectra);
}

KERNEL void istft(const float* spectra, int64_t frames, int64_t hop, float* samples)
{
    short_time(hop, (frames - 1) * hop).inverse(fold(spectra, 4 * hop, frames), samples);
}

//! out[i][j] = values[rows[i]][columns[j]]
KERNEL void look_up(const float* values,
                    int64_t width,
                    const int64_t* rows,
                    int64_t row_count,
                    const int64_t* columns,
                    int64_t column_count,
                    float* out)
{
    for (int64_t i = 0; i < row_count; i++, out += column_count)
        if (i && rows[i] == rows[i - 1])
            std::copy_n(out - column_count, column_count, out);
        else
            for (int64_t j = 0; j < column_count; j++)
                out[j] = values[rows[i] * width + columns[j]];
}
