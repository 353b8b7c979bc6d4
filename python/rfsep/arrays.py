"""Real-valued array code that NumPy runs, and that torch runs, trains through and exports.

A batch of complex sequences is held as `[batch, 2 * length]` floats, I and Q interleaved, which
is complex64's own memory layout. A complex matrix product is then a real one (`real_matrix`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Samples: TypeAlias = NDArray[np.complex64]
Floats: TypeAlias = NDArray[np.float32]
Bits: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Any  # a NumPy array or a torch tensor, as the backend has it

LARGEST_SAMPLE = 1e12  # sums of squares of anything larger overflow float32

SILENT = 1e-32  # a power below which float32 loses the squares of samples


@dataclass(frozen=True)
class Backend:
    """An array library: `xp` for functions that NumPy and torch spell alike, and the others."""

    xp: ModuleType
    fft: ModuleType
    constant: Callable[[Array], Tensor]
    pad: Callable[[Tensor, int, int], Tensor]
    """Add zeros before and after the last axis."""
    take: Callable[[Tensor, Array], Tensor]
    """These indices of the last axis."""
    complex: Callable[[Tensor, Tensor], Tensor]
    detach: Callable[[Tensor], Tensor]
    """The same values, which training takes as given."""

    def frames(self, x: Tensor, step: int, reach: int) -> Tensor:
        """`[batch, n]` to `[batch, n / step, step + 2 * reach]`: each step with its surroundings.

        Beyond the ends lie zeros. `step` divides `n`.
        """
        rows = x.reshape(x.shape[0], -1, step)
        if not reach:
            return rows
        near = -(-reach // step)
        wide = self.pad(x, near * step, near * step).reshape(x.shape[0], -1, step)
        parts = [wide[:, i : i - 2 * near or None] for i in range(2 * near + 1)]
        if spare := near * step - reach:
            parts[0], parts[-1] = parts[0][..., spare:], parts[-1][..., :-spare]
        return self.xp.concatenate(parts, -1)

    def filtered(self, x: Tensor, blocks: Tensor, step: int, near: int) -> Tensor:
        """`frames(x, step, near * step) @ matrix`, flat, given `side_by_side(matrix, near)`."""
        batch, count = x.shape[0], 2 * near + 1
        products = x.reshape(batch, -1, step) @ blocks
        if near:
            wide = self.pad(products.swapaxes(1, 2), near, near)
            terms = wide.reshape(batch, count, len(blocks[0]) // count, -1)
            products = shifted_sum([terms[:, i] for i in range(count)]).swapaxes(1, 2)
        return products.reshape(batch, -1)


def side_by_side(matrix: Array, near: int) -> Array:
    return np.hstack(np.split(matrix, 2 * near + 1))


def shifted_sum(terms: Sequence[Tensor]) -> Tensor:
    """out[..., t] = sum over i of terms[i][..., t + i], wherever all are there.

    A product with overlapping frames is this sum of products with the rows, which are not copied.
    """
    last = len(terms) - 1
    return reduce(add, (term[..., i : i - last or None] for i, term in enumerate(terms)))


def _pad(x: Array, before: int, after: int) -> Array:
    # np.pad spends ten times as long on its arguments as on a window's samples.
    edge = np.zeros((*x.shape[:-1], max(before, after)), x.dtype)
    return np.concatenate([edge[..., :before], x, edge[..., :after]], -1)


def _complex(real: Array, imag: Array) -> Samples:
    out = np.empty(real.shape, np.complex64)
    out.real, out.imag = real, imag
    return out


NUMPY = Backend(
    np,
    fft,
    lambda values: np.ascontiguousarray(values, np.float32),
    _pad,
    lambda values, indices: values.take(indices, -1),
    _complex,
    lambda values: values,
)


def padded(rows: Array, multiple: int) -> Array:
    """With zeros after the last axis, up to a positive multiple of this length."""
    missing = -rows.shape[-1] % multiple if rows.shape[-1] else multiple
    return _pad(rows, 0, missing) if missing else rows


def real_matrix(matrix: Array) -> Array:
    """The real `[2 m, 2 n]` matrix that acts on interleaved rows as the complex `[m, n]` does."""
    return np.kron(matrix.real, np.eye(2)) + np.kron(matrix.imag, [[0, 1], [-1, 0]])


def interleaved(samples: Array) -> Floats:
    return np.ascontiguousarray(samples, np.complex64).view(np.float32)


def as_complex(pairs: Array) -> Samples:
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)


def squared(values: Tensor) -> Tensor:
    """Each squared magnitude."""
    magnitudes = abs(values)  # twice as fast as the parts, which are not contiguous
    return magnitudes * magnitudes


def power(samples: Array) -> float:
    """Mean squared magnitude."""
    return float(np.vdot(samples, samples).real) / max(samples.size, 1)


def kurtosis(samples: Array) -> float:
    """1 for a constant envelope, and 2 for Gaussian noise."""
    return power(squared(samples)) / (power(samples) ** 2 + 1e-60)


def decibels(ratio: float) -> float:
    return 10 * float(np.log10(max(ratio, 1e-30)))


def scrubbed(samples: Samples) -> tuple[Samples, int]:
    """The samples with zeros for any that are NaN, infinite or absurd, and how many those were."""
    pairs = interleaved(samples)
    if np.vdot(pairs, pairs) < LARGEST_SAMPLE**2:
        return samples, 0
    good = (abs(samples.real) < LARGEST_SAMPLE) & (abs(samples.imag) < LARGEST_SAMPLE)
    return np.where(good, samples, np.complex64(0)), int(good.size - good.sum())


def percentile(values: Array, rank: float = 50) -> float:
    """Of a one-dimensional array. It does not interpolate, and takes a fifth of NumPy's time."""
    index = round(rank / 100 * (len(values) - 1))
    return float(np.partition(values, index)[index])
