"""Filters and pulse shapes."""

from collections.abc import Callable

import numpy as np
from scipy import fft, ndimage

from rfsep.arrays import Array, padded, squared


def filtered(x: Array, response: Callable[[Array], Array]) -> Array:
    """Circular filtering by a function of frequency, in cycles a sample."""
    gains = response(fft.fftfreq(len(x)).astype(np.float32))
    out: Array = fft.ifft(fft.fft(x.astype(np.complex64)) * gains.astype(np.complex64))
    return out if np.iscomplexobj(x) else out.real


def smoothed(x: Array, bandwidth: float) -> Array:
    """Through a Gaussian filter with this 3 dB bandwidth."""
    return filtered(x, lambda f: np.exp(-np.minimum(0.347 * (f / bandwidth) ** 2, 30)))


def moving_average(values: Array, size: int, axis: int = -1, mode: str = "nearest") -> Array:
    return np.asarray(ndimage.uniform_filter1d(values, size, axis, mode=mode))


def spectral_density(samples: Array, bins: int, most_frames: int = 1 << 30) -> tuple[Array, Array]:
    """Rising frequencies, and the power spectral density at them: white noise gives its power."""
    frames = padded(samples, bins).reshape(-1, bins)
    window = np.hanning(bins).astype(np.float32)
    spectra = fft.fft(frames[:: -(-len(frames) // most_frames)] * window)
    density = squared(spectra).mean(0, dtype=float) / np.sum(window**2)
    return fft.fftshift(fft.fftfreq(bins)), fft.fftshift(density) + 1e-30
