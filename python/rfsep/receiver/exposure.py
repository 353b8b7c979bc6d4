"""Rough estimates of the SOI that need no synchronisation and no knowledge of its level.

They only have to bring it near 0 dB: acquisition then integrates over thousands of symbols.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples
from rfsep.dsp.filters import moving_average
from rfsep.waveforms import Waveform

ENVELOPE_SPAN = 320  # samples over which a constant-envelope interferer's level is measured


def off_envelope(samples: Samples) -> Samples:
    """What keeps the samples from having a constant envelope.

    Under a strong constant-envelope interferer this is the SOI's component along the interferer:
    on average half of the SOI, and none of the interferer.
    """
    magnitude = abs(samples) + np.float32(1e-20)
    starts = np.arange(0, len(samples), 16)
    level = moving_average(np.add.reduceat(magnitude, starts) / 16, ENVELOPE_SPAN // 16 | 1)
    return np.asarray(samples * (1 - level.repeat(16)[: len(samples)] / magnitude))


@cache
def spectrum_shape(waveform: Waveform, bins: int) -> Array:
    """The SOI's spectrum, at most 1."""
    shape = waveform.spectrum(fft.fftfreq(bins))
    return np.asarray(shape / shape.max(), np.float32)


def _weighted(samples: Samples, waveform: Waveform) -> Samples:
    """Whatever stands above the quiet parts of the SOI's band is turned down."""
    bins = 256
    window = np.sin(np.pi * (np.arange(bins) + 0.5) / bins, dtype=np.float32) ** 2
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, bins), bins)[:: bins // 4]
    spectra = fft.fft(frames * window)
    local = moving_average(moving_average(abs(spectra) ** 2, 3, 0), 3, 1)
    quiet = 3 * np.percentile(local[4:-4:2, spectrum_shape(waveform, bins) > 0.5], 15) + 1e-30
    parts = (fft.ifft(spectra * (quiet / np.maximum(local, quiet))) * window).reshape(
        -1, 4, bins // 4
    )
    total = sum(parts[4 - i : len(parts) - 1 - i, i] for i in range(4))
    return np.asarray(total, np.complex64).ravel() / np.float32(1.5)


def _from_envelope(samples: Samples, waveform: Waveform) -> Samples:
    """The signal in the SOI's band that best explains the envelope, by a few gradient steps."""
    estimate: Samples = np.float32(2) * off_envelope(samples)
    if waveform.carriers > 1:  # it fills the band, so there is nothing more to go on
        return estimate
    shape = spectrum_shape(waveform, len(samples))
    estimate = fft.ifft(fft.fft(estimate) * shape)
    for _ in range(4):
        estimate += fft.ifft(fft.fft(1.6 * off_envelope(samples - estimate)) * shape)
    return estimate


def exposures(samples: Samples, waveform: Waveform) -> Iterator[tuple[Samples, complex]]:
    """Each estimate, with the DC offset that goes with it. The length is a multiple of 64."""
    mean = complex(samples.mean())
    centred = samples - np.complex64(mean)
    yield _weighted(centred, waveform), mean
    # A narrow interferer has a mean of its own, which is no part of the offset.
    estimate = _from_envelope(centred, waveform)
    yield estimate - estimate.mean(), mean + complex(estimate.mean())
