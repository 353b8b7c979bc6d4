"""The short-time Fourier transform, with sine windows that overlap by half."""

from functools import cache

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples
from rfsep.dsp import fourier, kernels

QUICK_HOPS = 8, 16, 32, 64  # whose frames a kernel transforms side by side


@cache
def _window(hop: int) -> Floats:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)


def frame_count(count: int, hop: int) -> int:
    return -(-count // hop) + 1


def stft(x: Array, hop: int) -> Samples:
    """`[frames, 2 * hop]`, in the FFT's order. Frame t is centred on sample t * hop.

    White noise of unit power gives each bin a power of `hop`.
    """
    if hop in QUICK_HOPS:
        spectra = np.empty((frame_count(len(x), hop), 2 * hop), np.complex64)
        kernels.call("stft", np.ascontiguousarray(x, np.complex64), len(x), hop, spectra)
        return spectra
    halves = NUMPY.pad(x.astype(np.complex64, copy=False), hop, hop + -len(x) % hop).reshape(
        -1, hop
    )
    frames = np.concatenate([halves[:-1], halves[1:]], 1)
    frames *= _window(hop)
    return fourier.fft(frames)


def istft(spectra: Array, count: int) -> Samples:
    frames, hop = len(spectra), spectra.shape[1] // 2
    if hop in QUICK_HOPS:
        samples = np.empty((frames - 1) * hop, np.complex64)
        kernels.call("istft", np.ascontiguousarray(spectra, np.complex64), frames, hop, samples)
        return samples[:count]
    return _overlap_add(fourier.ifft(spectra) * _window(hop), count)


def between_frames(values: Array, hop: int, count: int) -> Floats:
    """A value for each sample from one for each frame, weighted as `istft` weights them."""
    return _overlap_add(values.astype(np.float32)[:, None] * _window(hop) ** 2, count)


def frame_means(values: Array, hop: int) -> Array:
    """The mean of the samples in each frame."""
    whole = len(values) // hop * hop
    halves = values[:whole].reshape(-1, hop) @ np.full(hop, 1 / hop, np.float32)
    if whole < len(values):
        halves = np.append(halves, values[whole:].sum() / np.float32(len(values) - whole))
    wide = np.concatenate([halves[:1], halves, halves[-1:]])
    return np.asarray((wide[:-1] + wide[1:]) / 2)


def _overlap_add(frames: Array, count: int) -> Array:
    hop = frames.shape[1] // 2
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel()[:count])
