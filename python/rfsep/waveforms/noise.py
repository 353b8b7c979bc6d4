"""The noise variance around each symbol, measured on the symbols themselves."""

from functools import cache

import numpy as np

from rfsep.arrays import NUMPY, Backend, Floats, Samples, Tensor, interleaved, padded
from rfsep.waveforms.waveform import Waveform

HALF_WIDTH = 6  # symbols; wider is steadier, but smears the edges of bursts and notches
FLOOR = 1e-3


class LocalNoise:
    """Averages over neighbours: in time for one carrier, across the carriers for several.

    Symbols are interleaved reals at unit gain, in whole `step`s. Both axes of a symbol get its
    complex variance.
    """

    def __init__(self, waveform: Waveform, backend: Backend) -> None:
        self.step, self.reach = (16, 8) if waveform.carriers == 1 else (waveform.carriers, 0)
        self._constellation, self._backend = waveform.constellation, backend
        distance = np.arange(-self.reach, self.step + self.reach)[:, None] - np.arange(self.step)
        weights = np.maximum(HALF_WIDTH - abs(distance), 0)
        self._average = backend.constant(np.kron(weights / weights.sum(0), np.ones((2, 2))))

    def mean_power(self, values: Tensor) -> Tensor:
        frames = self._backend.frames(values * values, 2 * self.step, 2 * self.reach)
        return (frames @ self._average).reshape(values.shape[0], -1)

    def variance(self, symbols: Tensor) -> Tensor:
        # Slicing errors are precise in weak noise but too small in strong noise, by a bounded
        # factor. Excess power is unbiased but erratic in weak noise. Each corrects the other.
        xp = self._backend.xp
        sliced = self.mean_power(self._constellation.slicing_error(symbols)) + FLOOR
        most = sliced * (1 + 0.35 / self._constellation.unit**2)
        return xp.minimum(xp.maximum(self.mean_power(symbols) - 1, sliced), most)


_local_noise = cache(LocalNoise)


def measured_llr(waveform: Waveform, symbols: Samples) -> Floats:
    """LLRs for `[batch, n]` symbols, with the noise variance measured around each."""
    noise, pairs = _local_noise(waveform, NUMPY), interleaved(symbols)
    edge, wide = 2 * noise.reach, pairs
    if edge and pairs.size:  # mirrored, so that the ends are averaged like the middle
        wide = np.pad(pairs, ((0, 0), (edge, edge)), "symmetric")
    variance = noise.variance(padded(wide, 2 * noise.step))[:, edge : edge + pairs.shape[1]]
    llr: Floats = waveform.constellation.llr(pairs, variance, NUMPY)
    return llr
