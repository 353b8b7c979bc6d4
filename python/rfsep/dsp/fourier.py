"""Single-precision FFTs along the last axis, several times as fast as SciPy's at a `fast_size`."""

from functools import lru_cache
from typing import Literal

import numpy as np
import scipy.fft

from rfsep.arrays import Array, Floats, Samples
from rfsep.dsp import kernels

Norm = Literal["backward", "ortho", "forward"]
"""Which direction divides by the size, as in SciPy."""

LANES, MOST_LANES = kernels.VECTOR_BITS // 32, 16
SIZES = range(128, 1 << 17)  # for the kernel; it keeps tables and scratch space of that length


def fast_size(count: int) -> int:
    """No less than `count`, and the same on every CPU."""
    return MOST_LANES * int(scipy.fft.next_fast_len(-(-count // MOST_LANES), real=True))


def fft(samples: Array, size: int = 0, norm: Norm = "backward") -> Samples:
    """With zeros up to `size`."""
    return _transform(samples, size or samples.shape[-1], norm, inverse=False)


def ifft(spectrum: Array, size: int = 0, norm: Norm = "backward") -> Samples:
    return _transform(spectrum, size or spectrum.shape[-1], norm, inverse=True)


@lru_cache(32)
def _tables(size: int) -> tuple[Samples, Floats] | None:
    if size not in SIZES or fast_size(size) != size:
        return None
    length, unit = size // LANES, np.exp(-2j * np.pi / size * np.arange(size)).astype(np.complex64)
    twiddles = unit[np.arange(length)[:, None] * np.arange(LANES)]
    return np.r_[unit[::LANES], unit[::length]], np.stack([twiddles.real, twiddles.imag], 1)


def _transform(values: Array, size: int, norm: Norm, inverse: bool) -> Samples:
    values = np.ascontiguousarray(values, np.complex64)
    if not (tables := _tables(size)):
        return np.asarray((scipy.fft.ifft if inverse else scipy.fft.fft)(values, size, norm=norm))
    scale = size ** (-0.5 if norm == "ortho" else -float(inverse == (norm == "backward")))
    out = np.empty((*values.shape[:-1], size), np.complex64)
    shape = out.size // size, values.shape[-1], size
    kernels.call("fourier", values, *shape, *tables, inverse, scale, out)
    return out
