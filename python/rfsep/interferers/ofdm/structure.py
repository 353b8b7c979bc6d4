"""An OFDM interferer's numerology, and what can be done knowing only that."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.polyphase import low_pass
from rfsep.interferers.base import Interferer, Modulation
from rfsep.interferers.ofdm.blind import NoChannelError
from rfsep.interferers.ofdm.model import OfdmInterferer
from rfsep.interferers.ofdm.timing import Timing, find_symbols, lag_products
from rfsep.interferers.stations import Station, with_other_stations

MANY_SYMBOLS = 100  # in a stretch, for several senders' packets to be told apart
CLEAN_PREFIX, BINS = 0.75, 64  # the share of it that echoes have left, and the FFT taken over that


@dataclass(frozen=True)
class OfdmStructure(Modulation):
    useful: float
    """The FFT's length, in samples. It need not be a whole number."""
    prefix: float
    bandwidth: float
    """The share of the band that it fills."""
    timing: Timing | None = field(default=None, compare=False, repr=False)
    """Where its symbols are, once it is `located`."""

    @property
    def period(self) -> float:
        return self.useful + self.prefix

    @property
    def margin(self) -> int:
        return math.ceil(self.period + self.prefix) + 256

    def located(self, samples: Samples, noise: Spectrogram | None = None) -> "OfdmStructure":
        if self.timing or len(samples) < 2 * self.period:
            return self
        timing = find_symbols(samples, self.useful, self.prefix, self.bandwidth, noise)
        return replace(self, timing=timing)

    def fit(
        self, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> Interferer | None:
        def station(samples: Samples, timing: Timing | None) -> Station | None:
            if timing is None or len(timing.starts) < 2:
                return None
            try:
                return OfdmInterferer(timing, samples, noise, band)
            except NoChannelError:
                return None

        def another(rest: Samples) -> Station | None:
            # A sender may halve the prefix for its data.
            prefixes = (prefix for prefix in (self.prefix, self.prefix / 2) if prefix >= 4)
            found = (find_symbols(rest, self.useful, prefix, self.bandwidth) for prefix in prefixes)
            return station(rest, max(found, key=lambda timing: timing.score, default=None))

        first = station(observed, self.located(observed, noise).timing)
        if first is None or len(observed) < MANY_SYMBOLS * self.period:
            return first
        return with_other_stations(first, observed, another)

    def density_beside(self, samples: Samples, frequencies: Array) -> Array | None:
        """A prefix less its copy holds none of it, and twice the power of anything else."""
        if not ((timing := self.located(samples).timing) and len(timing.starts)):
            return None
        length = min(max(int(CLEAN_PREFIX * self.prefix), 1), BINS)
        count = max(int(CLEAN_PREFIX * self.prefix) // length, 1) * length
        times = (timing.starts[:, None] - 0.08 * self.prefix + np.arange(-count, 0)).ravel()
        prefixes, copies = (low_pass().correlate(samples, times + n * self.useful) for n in (0, 1))
        difference = copies - prefixes * np.exp(2j * np.pi * timing.carrier * self.useful)
        window = np.hanning(length + 2)[1:-1]
        spectra = fft.fft(difference.reshape(-1, length) * window, BINS)
        density = np.median(squared(spectra), 0) / (2 * np.log(2) * (window @ window))
        return np.asarray(np.interp(frequencies, fft.fftfreq(BINS), density, period=1))

    def is_present(self, samples: Samples) -> bool:
        if len(samples) < 2 * self.period:
            return False
        products = lag_products(samples, round(self.useful))
        chance = float(np.vdot(products, products).real) / self.bandwidth
        return bool(abs(products.sum()) ** 2 > 6 * chance)

    def describe(self, constellation: str) -> str:
        return f"OFDM with {constellation}, FFT {self.useful:.0f}, prefix {self.prefix:.0f}"
