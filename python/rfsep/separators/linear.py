"""The blind linear stage: all of `lmmse`, and the first part of every folded network."""

from rfsep.arrays import Backend, Tensor
from rfsep.separators.equaliser import SEGMENT, Equaliser
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import SquareQam
from rfsep.waveforms.matrices import MatrixModem
from rfsep.waveforms.noise import LocalNoise


def has_linear_stage(waveform: Waveform) -> bool:
    """Whether it can be held as matrices of a size that is quick."""
    periods = (2, 4, 8, 16, 32, 64) if waveform.carriers == 1 else range(161)
    is_short = waveform.reach <= 8 * waveform.duration  # the equaliser has 24 symbols in all
    return (
        isinstance(waveform.constellation, SquareQam) and waveform.duration in periods and is_short
    )


class LinearStage:
    """Mixture to LLRs and back to a waveform, with statistics local in time and frequency.

    OFDM needs no filter: tapered, its FFT already splits the band, and each subcarrier's own
    noise variance does the weighting. A single carrier gets an `Equaliser`. Signals are
    interleaved reals, in whole segments.
    """

    def __init__(self, waveform: Waveform, backend: Backend, segment: int = SEGMENT) -> None:
        self.modem = MatrixModem(waveform, backend)
        self.noise = LocalNoise(waveform, backend)
        self.equaliser = Equaliser(waveform, backend, segment) if waveform.carriers == 1 else None
        self._constellation, self._backend = waveform.constellation, backend

    def detect(self, mixture: Tensor) -> Tensor:
        return self.llr(mixture, self.equaliser(mixture) if self.equaliser else None)

    def llr(self, mixture: Tensor, equalised: Tensor | None = None) -> Tensor:
        """LLRs from the matched filter or from `equalised` symbols, whichever is locally better."""
        symbols = self.modem.demodulate(mixture)
        variance = self.noise.variance(symbols)
        if equalised is not None:
            # Between bursts, and in white noise, the matched filter wins. The errors of the two
            # are correlated, so the choice is sharper than inverse variance would make it.
            other = self.noise.variance(equalised)
            ratio = self._backend.xp.clip(other / variance, 0, 1e3)
            symbols = symbols + (equalised - symbols) / (1 + ratio * ratio * ratio)
            variance = self._backend.xp.minimum(variance, other)
        return self._constellation.llr(symbols, variance, self._backend)

    def soft_symbols(self, llr: Tensor) -> Tensor:
        return self._constellation.soft_symbols(llr, self._backend)

    def remodulate(self, llr: Tensor) -> Tensor:
        return self.modem.modulate(self.soft_symbols(llr))
