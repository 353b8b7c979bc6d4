"""Square constellations: bits to symbols, and noisy symbols to LLRs and back."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from rfsep.arrays import Backend, Tensor

MAX_LLR = 30.0  # tanh(15) is 1 in float32, so nothing is lost beyond it


@dataclass(frozen=True)
class Constellation:
    """Gray-mapped square QAM of unit power, as 5G NR defines it.

    Bits alternate between I and Q. An axis's first bit gives the sign (0 is positive) and each
    further one halves the distance to the level. Symbols are interleaved reals, `[batch, 2 n]`.
    """

    bits_per_axis: int

    @property
    def unit(self) -> float:
        """Half the distance between neighbouring levels."""
        return float(np.sqrt(1.5 / (4**self.bits_per_axis - 1)))

    def map(self, signs: Tensor) -> Tensor:
        """Symbols from `1 - 2 * bit`; soft signs, between -1 and 1, give the mean symbol."""
        if self.bits_per_axis == 1:
            return signs * self.unit
        pairs = signs.reshape(signs.shape[0], -1, self.bits_per_axis, 2)
        level = pairs[:, :, -1]
        for depth in range(1, self.bits_per_axis):
            level = pairs[:, :, -1 - depth] * (2**depth - level)
        return level.reshape(signs.shape[0], -1) * self.unit

    def soft_symbols(self, llr: Tensor, backend: Backend) -> Tensor:
        return self.map(backend.xp.tanh(llr * -0.5))

    def slicing_error(self, symbols: Tensor) -> Tensor:
        """Each axis's distance from its nearest level, up to sign."""
        for depth in reversed(range(self.bits_per_axis)):
            symbols = abs(symbols) - 2**depth * self.unit
        return symbols

    def margins(self, symbols: Tensor, backend: Backend) -> Tensor:
        """Each bit's distance from its decision threshold, positive for 1."""
        margins = [-symbols]
        for depth in reversed(range(1, self.bits_per_axis)):
            margins.append(abs(margins[-1]) - 2**depth * self.unit)
        return self._in_bit_order(margins, backend)

    def llr(self, symbols: Tensor, variance: Tensor, backend: Backend) -> Tensor:
        """log P(1) / P(0) for each bit, in complex Gaussian noise whose variance each axis has."""
        xp = backend.xp
        if self.bits_per_axis == 1:
            return xp.clip(symbols * (-4 * self.unit) / variance, -MAX_LLR, MAX_LLR)

        def log_add(a: Tensor, b: Tensor) -> Tensor:
            return xp.maximum(a, b) + xp.log(1 + xp.exp(-abs(a - b)))

        labels = np.indices([2] * self.bits_per_axis).reshape(self.bits_per_axis, -1).T
        levels = self.map(1.0 - 2 * labels.repeat(2, axis=1))[:, 0]
        metrics = [(symbols - level / 2) * (2 * level) / variance for level in levels.tolist()]
        ratios = [
            reduce(log_add, (m for m, bit in zip(metrics, column, strict=True) if bit))
            - reduce(log_add, (m for m, bit in zip(metrics, column, strict=True) if not bit))
            for column in labels.T
        ]
        return xp.clip(self._in_bit_order(ratios, backend), -MAX_LLR, MAX_LLR)

    @staticmethod
    def _in_bit_order(planes: list[Tensor], backend: Backend) -> Tensor:
        if len(planes) == 1:
            return planes[0]
        batch = planes[0].shape[0]
        joined = backend.xp.concatenate([plane.reshape(batch, -1, 2) for plane in planes], -1)
        return joined.reshape(batch, -1)


QPSK = Constellation(1)
QAM16 = Constellation(2)
