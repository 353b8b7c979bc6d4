"""The SOI's side of joint detection, where it is known only by its band."""

import numpy as np

from rfsep.arrays import Array, Samples, power, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.filters import moving_average
from rfsep.waveforms import Modem
from rfsep.waveforms.band import Band

FIRST_SHARE = 0.08  # of the power in the band, that the SOI is taken for until it is measured
ABSORBED = 1.2  # an interferer's estimate takes in some of the SOI, so the rest understates it
FREQUENCIES = np.linspace(-0.5, 0.5, 513)
NEIGHBOURS = 256  # of the band's own samples, over which its level is taken


class BandSoi:
    """Gaussian noise in a band at DC. With no symbols to decide, it can tell only its level."""

    def __init__(self, band: Band, modem: Modem, received: Samples, measured: Array | None) -> None:
        """`received` is the mixture through that `modem` of the band's basis.

        `measured` is the SOI's usual density at `FREQUENCIES`, if that can be seen.
        """
        self._times = modem.edges[:-1]
        self._shape = band.basis.spectrum(FREQUENCIES).astype(np.float32)
        edge = FREQUENCIES[self._shape > 1e-3].max()
        self.band, self._is_measured = (-edge, edge), measured is not None
        if measured is None:
            first = FIRST_SHARE * power(received) * self._shape
        else:
            first = measured * self._shape / self._shape.max()
        self.first_guess = Spectrogram.steady(first, FREQUENCIES)

    def density(self, rest: Samples) -> Spectrogram:
        """From what is received less the interferer's estimate."""
        some = slice(None, None, NEIGHBOURS // 4)
        levels = moving_average(squared(rest), NEIGHBOURS, mode="reflect")
        values = np.float32(ABSORBED) * abs(levels[some, None]) * self._shape
        if self._is_measured:
            values = np.maximum(values, self.first_guess.values)
        return Spectrogram(values, self._times[some], FREQUENCIES)
