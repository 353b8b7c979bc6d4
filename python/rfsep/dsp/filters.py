"""Filters and pulse shapes."""

import math
from collections.abc import Callable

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
    window = np.hanning(bins).astype(np.float32)
    spectra = fourier.fft(frames[:: -(-len(frames) // most_frames)] * window)
    density = squared(spectra).mean(0, dtype=float) / np.sum(window**2)
    return fft.fftshift(fft.fftfreq(bins)), fft.fftshift(density) + 1e-30
