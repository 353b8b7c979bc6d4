"""Constellations: bits to symbols, and noisy symbols to probabilities, LLRs and back."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from rfsep.arrays import NUMPY, Array, Backend, Bits, Samples, Tensor, as_complex, interleaved

MAX_LLR = 30.0  # tanh(15) is 1 in float32, so nothing is lost beyond it
SMALLEST_PROBABILITY = float(np.exp(-MAX_LLR))


@dataclass(frozen=True)
class Constellation:
    """`points` have unit power. A point's index is its label: its bits, most significant first.

    Probabilities are `[batch, points, n]`. Where a method takes `pairs`, those are symbols as
    interleaved reals, `[batch, 2 n]`.
    """

    points: tuple[complex, ...]

    @property
    def bits_per_symbol(self) -> int:
        return len(self.points).bit_length() - 1

    @cached_property
    def values(self) -> Samples:
        return np.array(self.points, np.complex64)

    @cached_property
    def label_bits(self) -> Array:
        """`[bits, points]`."""
        return np.arange(len(self.points)) >> np.arange(self.bits_per_symbol)[::-1, None] & 1

    @cached_property
    def unit(self) -> float:
        """Half the distance between the nearest points."""
        distances = abs(np.subtract.outer(self.points, self.points))
        return float(distances[distances > 0].min() / 2)

    @cached_property
    def symmetry(self) -> int:
        """The number of rotations that leave it as it is, which no blind receiver tells apart."""
        return max(
            order
            for order in range(1, len(self.points) + 1)
            if self.nearest(self.values * np.exp(2j * np.pi / order))[1].max() < 1e-3
        )

    def nearest(self, symbols: Array) -> tuple[Array, Array]:
        """The label of each symbol's nearest point, and the distance to it."""
        distances = abs(symbols[..., None] - self.values)
        return distances.argmin(-1), distances.min(-1)

    def labels(self, bits: Array) -> Array:
        groups = bits.reshape(*bits.shape[:-1], -1, self.bits_per_symbol).astype(np.uint8)
        return np.asarray(reduce(lambda high, low: 2 * high + low, np.moveaxis(groups, -1, 0)))

    def decide(self, pairs: Array) -> Bits:
        labels = self.nearest(as_complex(pairs))[0]
        return np.asarray(self.label_bits.T[labels].reshape(len(pairs), -1), np.uint8)

    def posterior(
        self, evidence: Tensor, precision: Tensor, backend: Backend, image: Tensor = None
    ) -> Tensor:
        """The probabilities for a log-likelihood of 2 Re(evidence x*) - precision |x|^2.

        For z = x + noise, precision is 1 / variance, and evidence is z times that. Improper noise
        adds the term -Re(image x*^2).
        """
        xp, x = backend.xp, self.values
        terms = [evidence.real, evidence.imag, precision]
        weights = [2 * x.real, 2 * x.imag, -(abs(x) ** 2)]
        if image is not None:
            terms += [image.real, image.imag]
            weights += [-(x * x).real, -(x * x).imag]
        log = backend.constant(np.stack(weights, 1)) @ xp.stack(terms, -2)
        # Denormal numbers are slow, so nothing may come near them.
        relative = xp.exp(xp.clip(log - backend.detach(xp.amax(log, -2))[..., None, :], -50, 0))
        return relative * (1 / relative.sum(-2))[..., None, :]

    def moments(self, probabilities: Tensor, backend: Backend) -> tuple[Tensor, Tensor]:
        """Each symbol's mean and variance."""
        x = self.values
        sums = backend.constant(np.stack([x.real, x.imag, abs(x) ** 2])) @ probabilities
        real, imag = sums[..., 0, :], sums[..., 1, :]
        return backend.complex(real, imag), abs(sums[..., 2, :] - real * real - imag * imag)

    def bit_llr(self, probabilities: Tensor, backend: Backend) -> Tensor:
        """log P(1) / P(0), `[batch, bits]`."""
        one, zero = (
            backend.constant(bits) @ probabilities + SMALLEST_PROBABILITY
            for bits in (self.label_bits, 1 - self.label_bits)
        )
        return backend.xp.log(one / zero).swapaxes(-1, -2).reshape(*one.shape[:-2], -1)

    def probabilities(self, llr: Array) -> Array:
        """The inverse of `bit_llr`, taking a symbol's bits to be independent."""
        ones = 1 / (1 + np.exp(-llr.reshape(*llr.shape[:-1], 1, -1, self.bits_per_symbol)))
        chosen = np.where(self.label_bits.T[:, None], ones, 1 - ones)
        return np.asarray(reduce(np.multiply, np.moveaxis(chosen, -1, 0)))

    def soft_symbols(self, llr: Tensor, backend: Backend) -> Tensor:
        """Each symbol's mean, as pairs."""
        return interleaved(self.moments(self.probabilities(llr), backend)[0])

    def slicing_error(self, pairs: Tensor) -> Tensor:
        """Each axis's distance from the nearest point, up to sign."""
        return pairs - interleaved(self.values[self.nearest(as_complex(pairs))[0]])

    def llr(self, pairs: Tensor, variance: Tensor, backend: Backend) -> Tensor:
        """Bit LLRs in complex Gaussian noise, whose variance both axes of a symbol hold."""
        precision = 1 / variance[..., ::2]
        return self.bit_llr(self.posterior(as_complex(pairs) * precision, precision, NUMPY), NUMPY)


class SquareQam(Constellation):
    """Gray-mapped as 5G NR has it. Its axes are independent, which is quicker and exports to ONNX.

    Bits alternate between I and Q. An axis's first bit gives the sign (0 is positive) and each
    further one halves the distance to the level.
    """

    @staticmethod
    def of(bits_per_axis: int) -> "SquareQam":
        signs = 1.0 - 2 * np.indices([2] * 2 * bits_per_axis).reshape(2 * bits_per_axis, -1).T
        pairs = _levels(signs, bits_per_axis) * np.sqrt(1.5 / (4**bits_per_axis - 1))
        return SquareQam(tuple(complex(*pair) for pair in pairs))

    @property
    def bits_per_axis(self) -> int:
        return self.bits_per_symbol // 2

    def decide(self, pairs: Array) -> Bits:
        margins = [-pairs]  # each bit's distance from its threshold, positive for 1
        for depth in reversed(range(1, self.bits_per_axis)):
            margins.append(abs(margins[-1]) - 2**depth * self.unit)
        return np.asarray(_in_bit_order(margins, NUMPY) > 0).view(np.uint8)

    def soft_symbols(self, llr: Tensor, backend: Backend) -> Tensor:
        return _levels(backend.xp.tanh(llr * -0.5), self.bits_per_axis) * self.unit

    def slicing_error(self, pairs: Tensor) -> Tensor:
        for depth in reversed(range(self.bits_per_axis)):
            pairs = abs(pairs) - 2**depth * self.unit
        return pairs

    def llr(self, pairs: Tensor, variance: Tensor, backend: Backend) -> Tensor:
        xp = backend.xp
        if self.bits_per_axis == 1:
            return xp.clip(pairs * (-4 * self.unit) / variance, -MAX_LLR, MAX_LLR)

        def log_add(a: Tensor, b: Tensor) -> Tensor:
            return xp.maximum(a, b) + xp.log(1 + xp.exp(-abs(a - b)))

        labels = np.indices([2] * self.bits_per_axis).reshape(self.bits_per_axis, -1).T
        levels = _levels(1.0 - 2 * labels.repeat(2, axis=1), self.bits_per_axis)[:, 0] * self.unit
        metrics = [(pairs - level / 2) * (2 * level) / variance for level in levels.tolist()]
        ratios = [
            reduce(log_add, (m for m, bit in zip(metrics, column, strict=True) if bit))
            - reduce(log_add, (m for m, bit in zip(metrics, column, strict=True) if not bit))
            for column in labels.T
        ]
        return xp.clip(_in_bit_order(ratios, backend), -MAX_LLR, MAX_LLR)


def _levels(signs: Tensor, bits_per_axis: int) -> Tensor:
    """Odd integers from `1 - 2 * bit`. Soft signs, between -1 and 1, give the mean level."""
    if bits_per_axis == 1:
        return signs
    pairs = signs.reshape(signs.shape[0], -1, bits_per_axis, 2)
    level = pairs[:, :, -1]
    for depth in range(1, bits_per_axis):
        level = pairs[:, :, -1 - depth] * (2**depth - level)
    return level.reshape(signs.shape[0], -1)


def _in_bit_order(planes: list[Tensor], backend: Backend) -> Tensor:
    if len(planes) == 1:
        return planes[0]
    batch = planes[0].shape[0]
    joined = backend.xp.concatenate([plane.reshape(batch, -1, 2) for plane in planes], -1)
    return joined.reshape(batch, -1)


# BPSK and 8-PSK are labelled as GNU Radio's constellation_bpsk and constellation_8psk are.
BPSK = Constellation((-1 + 0j, 1 + 0j))
PSK8 = Constellation(tuple(np.exp(1j * np.pi / 8 * np.array([1, 7, 15, 9, 3, 5, 13, 11])).tolist()))
QPSK = SquareQam.of(1)
QAM16 = SquareQam.of(2)
CONSTELLATIONS = {"bpsk": BPSK, "qpsk": QPSK, "8psk": PSK8, "qam16": QAM16}
