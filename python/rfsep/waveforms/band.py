"""A wanted signal of which nothing is known but its band."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rfsep.arrays import Array, Samples
from rfsep.errors import check_range
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.single_carrier import single_carrier
from rfsep.waveforms.waveform import Waveform

ROLLOFF, OVERSAMPLING = 0.15, 1.1  # flat over 93% of the band, and 3 dB down at 110%
WIDEST, NARROWEST = 0.45, 1 / 48  # of the sample rate; a narrower band is widened to this
OCCUPIED = 0.985  # of a recording's power, within its band


@dataclass(frozen=True)
class Band:
    """In cycles a sample."""

    width: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_range("the bandwidth, as a share of the sample rate,", self.width, 1e-9, WIDEST)
        check_range("the offset, as a share of the sample rate,", self.offset, -0.5, 0.5)

    @staticmethod
    def in_hertz(bandwidth: float, offset: float, sample_rate: float) -> "Band":
        check_range("the sample rate", sample_rate, 1e-9, 1e12)
        check_range("the bandwidth, in Hz,", bandwidth, 1e-6 * sample_rate, WIDEST * sample_rate)
        check_range("the offset, in Hz,", offset, -sample_rate / 2, sample_rate / 2)
        return Band(bandwidth / sample_rate, offset / sample_rate)

    @property
    def basis(self) -> Waveform:
        """Orthogonal pulses that span it once it is at DC. Their symbols are its samples."""
        return _basis(round(1 / (OVERSAMPLING * max(self.width, NARROWEST)), 1))

    def low_passed(self, samples: Samples) -> Samples:
        """What lies within it, once it is at DC."""
        modem = self.basis.modem(0, len(samples))
        return modem.modulate(modem.demodulate(samples))

    def holds(self, frequencies: Array) -> Array:
        return np.asarray(
            abs((frequencies - self.offset + 0.5) % 1 - 0.5) <= 0.5 / self.basis.duration
        )

    def share_of(self, frequencies: Array, density: Array) -> Array:
        """How much of the power in each spectrum lies within it."""
        return np.asarray(density @ self.holds(frequencies) / (density.sum(-1) + 1e-30))

    @staticmethod
    def occupied(frequencies: Array, density: Array) -> "Band":
        """That of a spectrum, less its noise floor. Frequencies rise."""
        shares = np.cumsum(np.maximum(density - 2 * np.percentile(density, 25), 1e-30))
        tail = (1 - OCCUPIED) / 2
        low, high = np.interp([tail, 1 - tail], shares / shares[-1], frequencies).tolist()
        return Band(min(high - low + 1 / len(density), WIDEST), (low + high) / 2)


@lru_cache(64)
def _basis(sps: float) -> Waveform:
    return single_carrier("", QPSK, max(sps, 2), ROLLOFF)
