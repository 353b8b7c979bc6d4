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
