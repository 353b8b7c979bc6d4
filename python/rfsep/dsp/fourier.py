"""Single-precision FFTs along the last axis, twice as fast as SciPy's at a `fast_size`."""

from functools import lru_cache
from typing import Literal

import numpy as np
import scipy.fft

from rfsep.arrays import Array, Samples
from rfsep.dsp import kernels

Norm = Literal["backward", "ortho", "forward"]
"""Which direction divides by the size, as in SciPy."""

MOST_LANES = 16  # of any CPU's vectors
SHORT = 256  # up to which rows are transformed side by side
LONGEST = 1 << 17  # for a kernel, which keeps tables and scratch space of that length


def fast_size(count: int) -> int:
    """No less than `count`, and the same on every CPU."""
    return MOST_LANES * int(scipy.fft.next_fast_len(-(-count // MOST_LANES), real=True))


def fft(samples: Array, size: int = 0, norm: Norm = "backward") -> Samples:
    """With zeros up to `size`."""
    return _transform(samples, size or samples.shape[-1], norm, inverse=False)


def ifft(spectrum: Array, size: int = 0, norm: Norm = "backward") -> Samples:
    return _transform(spectrum, size or spectrum.shape[-1], norm, inverse=True)


@lru_cache(32)
def _plan(size: int, lanes: int) -> tuple[str, tuple[Array, ...]] | None:
    """The kernel for that size, and its tables."""
    is_long = SHORT < size <= LONGEST and fast_size(size) == size
    if not (is_long or (size <= SHORT and scipy.fft.next_fast_len(size, real=True) == size)):
        return None
    roots = np.exp(-2j * np.pi / size * np.arange(size)).astype(np.complex64)
    if not is_long:
        return "short_ffts", (roots,)
    length = size // lanes
    twiddles = roots[np.arange(length)[:, None] * np.arange(lanes)]
    parts = np.stack([twiddles.real, twiddles.imag], 1)
    return "long_ffts", (np.r_[roots[::lanes], roots[::length]], parts)


def _transform(values: Array, size: int, norm: Norm, inverse: bool) -> Samples:
    values = np.ascontiguousarray(values, np.complex64)
    if not (plan := _plan(size, kernels.VECTOR_BITS // 32)):
        return np.asarray((scipy.fft.ifft if inverse else scipy.fft.fft)(values, size, norm=norm))
    scale = size ** (-0.5 if norm == "ortho" else -float(inverse == (norm == "backward")))
    out, (kernel, tables) = np.empty((*values.shape[:-1], size), np.complex64), plan
    shape = out.size // size, values.shape[-1], size
    kernels.call(kernel, values, *shape, *tables, inverse, scale, out)
    return out
