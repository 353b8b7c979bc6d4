"""The SOI's side of joint detection, where it is known only by its band."""

from functools import cached_property

import numpy as np

from rfsep.arrays import Array, Samples, power, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.filters import moving_average
from rfsep.waveforms.band import Band

FIRST_SHARE = 0.08  # of the power in the band, that the SOI is taken for until it is measured
ABSORBED = 1.2  # an interferer's estimate takes in some of the SOI, so the rest understates it
FREQUENCIES = np.linspace(-0.5, 0.5, 513)
NEIGHBOURS = 256  # of the band's own samples, over which its level is taken


class BandSoi:
    """Gaussian noise in a band at DC. With no symbols to decide, it can tell only its level."""

    measured: Array | None = None
    """Its usual density at `FREQUENCIES`, where the interferer's structure lets that be seen."""

    def __init__(self, band: Band, mixture: Samples) -> None:
        self._modem = band.basis.modem(0, len(mixture))
        self._shape = band.basis.spectrum(FREQUENCIES).astype(np.float32)
        edge = FREQUENCIES[self._shape > 1e-3].max()
        self.band, self._mixture = (-edge, edge), mixture

    def within(self, samples: Samples) -> Samples:
        return self._modem.modulate(self._modem.demodulate(samples))

    @cached_property
    def first_power(self) -> float:
        """The mixture's, in the band."""
        return power(self._modem.demodulate(self._mixture))

    def first_guess(self) -> Spectrogram:
        if self.measured is None:
            return Spectrogram.steady(FIRST_SHARE * self.first_power * self._shape, FREQUENCIES)
        return Spectrogram.steady(self.measured * self._shape / self._shape.max(), FREQUENCIES)

    def density(self, rest: Samples) -> Spectrogram:
        """From the mixture less the interferer's estimate."""
        some = slice(None, None, NEIGHBOURS // 4)
        levels = moving_average(squared(self._modem.demodulate(rest)), NEIGHBOURS, mode="reflect")
        values = np.float32(ABSORBED) * abs(levels[some, None]) * self._shape
        if self.measured is not None:
            values = np.maximum(values, self.first_guess().values)
        return Spectrogram(values, self._modem.edges[:-1][some], FREQUENCIES)
