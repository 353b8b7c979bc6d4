"""OFDM with a cyclic prefix and no pilots."""

from collections.abc import Sequence

import numpy as np

from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.waveform import Waveform


def ofdm(
    name: str, constellation: Constellation, fft_size: int, prefix: int, subcarriers: Sequence[int]
) -> Waveform:
    """A unitary FFT, filled in the order of `subcarriers`. The matched filter drops the prefix."""
    time = np.arange(-prefix, fft_size)
    pulses = np.exp(2j * np.pi * np.outer(subcarriers, time) / fft_size) / np.sqrt(fft_size)
    # Fading from the prefix to the samples that it copies keeps the subcarriers orthogonal.
    rise = np.sin(np.pi / 2 * (np.arange(prefix) + 0.5) / prefix) ** 2
    taper = np.concatenate([rise, np.ones(fft_size - prefix), 1 - rise])
    return Waveform(name, constellation, len(time), 0, pulses, pulses * (time >= 0), pulses * taper)
