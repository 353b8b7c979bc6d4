"""The noise variance around each symbol, measured on the symbols themselves."""

from functools import lru_cache

import numpy as np

from rfsep.arrays import NUMPY, Array, Backend, Floats, Samples, Tensor, interleaved, padded
from rfsep.waveforms.waveform import Waveform

HALF_WIDTH = 6  # symbols; wider is steadier, but smears the edges of bursts and notches
KNOT_SPACING = 3  # carriers; averages are taken this far apart, and interpolated
FLOOR = 1e-3


class LocalNoise:
    """Averages over neighbours: in time for one carrier, across the carriers for several.

    Symbols are interleaved reals at unit gain, in whole `step`s. Both axes of a symbol get its
    complex variance.
    """

    def __init__(self, waveform: Waveform, backend: Backend) -> None:
        self.step, self.reach = (16, 8) if waveform.carriers == 1 else (waveform.carriers, 0)
        self._constellation, self._backend = waveform.constellation, backend
        # In time every symbol is a knot, or results would depend on where a stream was cut.
        count = self.step if self.reach else self.step // KNOT_SPACING + 1
        knots = np.linspace(0, self.step - 1, count)
        distance = np.arange(-self.reach, self.step + self.reach)[:, None] - knots
        weights = np.maximum(HALF_WIDTH - abs(distance), 0)
        self.average = backend.constant((weights / weights.sum(0)).repeat(2, 0))
        tents = np.maximum(1 - abs(knots[:, None] - np.arange(self.step)) / knots[1], 0)
        self.interpolation = backend.constant(tents.repeat(2, 1))

    def variance(self, symbols: Tensor) -> Tensor:
        # Slicing errors are precise in weak noise but too small in strong noise, by a bounded
        # factor. Excess power is unbiased but erratic in weak noise. Each corrects the other.
        xp = self._backend.xp
        sliced = self._at_knots(self._constellation.slicing_error(symbols)) + FLOOR
        most = sliced * (1 + 0.35 / self._constellation.unit**2)
        return self._interpolated(xp.minimum(xp.maximum(self._at_knots(symbols) - 1, sliced), most))

    def _at_knots(self, values: Tensor) -> Tensor:
        return self._backend.frames(values * values, 2 * self.step, 2 * self.reach) @ self.average

    def _interpolated(self, knots: Tensor) -> Tensor:
        return (knots @ self.interpolation).reshape(knots.shape[0], -1)


_local_noise = lru_cache(16)(LocalNoise)


def measured_llr(waveform: Waveform, symbols: Samples) -> Floats:
    """LLRs of the labels of `[batch, n]` symbols, with the noise variance measured around each."""
    noise, pairs = _local_noise(waveform, NUMPY), interleaved(symbols)
    edge, wide = 2 * noise.reach, pairs
    if edge and pairs.size:  # mirrored, so that the ends are averaged like the middle
        wide = np.pad(pairs, ((0, 0), (edge, edge)), "symmetric")
    variance = noise.variance(padded(wide, 2 * noise.step))[:, edge : edge + pairs.shape[1]]
    llr: Floats = waveform.constellation.llr(pairs, variance, NUMPY)
    return llr


def error_probability(llr: Floats) -> Array:
    return np.asarray(1 / (1 + np.exp(abs(llr))))


def expected_ber(llr: Floats) -> float:
    return float(error_probability(llr).mean())
