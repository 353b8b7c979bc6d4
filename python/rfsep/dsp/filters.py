"""Filters and pulse shapes."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from rfsep.arrays import Array, padded, squared
from rfsep.dsp import fourier, kernels

EDGES = "nearest", "reflect", "wrap", "constant"


def filtered(x: Array, response: Callable[[Array], Array]) -> Array:
    """Circular filtering by a function of frequency, in cycles a sample."""
    gains = response(fft.fftfreq(len(x)).astype(np.float32))
    out: Array = fft.ifft(fft.fft(x.astype(np.complex64)) * gains.astype(np.complex64))
    return out if np.iscomplexobj(x) else out.real


def smoothed(x: Array, bandwidth: float) -> Array:
    """Through a Gaussian filter with this 3 dB bandwidth."""
    return filtered(x, lambda f: np.exp(-np.minimum(0.347 * (f / bandwidth) ** 2, 30)))


def moving_average(values: Array, size: int, axis: int = -1, mode: str = "nearest") -> Array:
    """As SciPy's `uniform_filter1d`, for floats."""
    values = np.ascontiguousarray(values, np.result_type(values, np.float32))
    out, axis, parts = np.empty_like(values), axis % values.ndim, 1 + np.iscomplexobj(values)
    shape = values.shape
    axes = math.prod(shape[:axis]), shape[axis], parts * math.prod(shape[axis + 1 :])
    if values.size:
        window = max(size, 1), EDGES.index(mode)
        kernels.call("moving_average", values, values.itemsize // parts, *axes, *window, out)
    return out


def spectral_density(samples: Array, bins: int, most_frames: int = 1 << 30) -> tuple[Array, Array]:
    """Rising frequencies, and the power spectral density at them: white noise gives its power."""
    frames = padded(samples, bins).reshape(-1, bins)
    frequencies, window = _periodogram(bins)
    spectra = fourier.fft(frames[:: -(-len(frames) // most_frames)] * window)
    return frequencies, squared(spectra).mean(0, dtype=float) + 1e-30


@lru_cache(16)
def _periodogram(bins: int) -> tuple[Array, Array]:
    """Rising frequencies, and a Hann window of unit energy that puts the bins in that order."""
    frequencies, window = fft.fftshift(fft.fftfreq(bins)), np.hanning(bins)
    frequencies.flags.writeable = False
    shift = np.exp(-2j * np.pi * frequencies[0] * np.arange(bins))
    return frequencies, (window * shift / np.linalg.norm(window)).astype(np.complex64)
