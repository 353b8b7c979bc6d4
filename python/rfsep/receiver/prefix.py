"""OFDM that is read a quarter of an FFT out is still fair QPSK, but its cyclic prefix has moved."""

import numpy as np

from rfsep.arrays import Array, Floats, Samples, interleaved
from rfsep.dsp.filters import moving_average
from rfsep.waveforms.ofdm import Ofdm


def prefix_log_odds(waveform: Ofdm, samples: Samples, periods: int) -> Floats:
    """For each period, that it repeats where its prefix should be and not just beside that."""
    size, prefix, period = waveform.fft_size, waveform.prefix, waveform.period
    width, pairs, inner = min(prefix, size // 2), interleaved(samples), periods - 2
    if inner < 2:
        return np.zeros(periods, np.float32)

    def correlation(offset: int) -> Array:
        early, late = (
            pairs[2 * first : 2 * (first + inner * period)].reshape(inner, -1)[:, : 2 * width]
            for first in (period + offset, period + offset + size)
        )
        return np.asarray(np.einsum("ij,ij->i", early, late) / (width * waveform.power))

    # A narrow interferer correlates at every offset, so the neighbours are the reference.
    lead = correlation(0) - (correlation(-width) + correlation(min(prefix, period - size))) / 2
    variance = moving_average(np.square(np.diff(lead, prepend=lead[1])) / 2, 15) + 1 / width
    odds = np.clip((lead - 0.4) / variance, -3, 3)
    return np.concatenate([odds[:1], odds, odds[-1:]], dtype=np.float32)
