"""Continues a frame beyond its ends. Silence there would splatter a strong, narrow interferer."""

from functools import lru_cache

import numpy as np
from scipy import fft, linalg, signal

from rfsep.arrays import Array, Samples

ORDER = 32  # enough for the skirts of a channel filter 90 dB deep
SPAN = 2048  # samples nearest the end, whose statistics are used
LOADING = 1e-10
# The weight of each predicted sample: all of it as far as a filter reaches, and then a fade.
FADE = np.r_[np.ones(192), signal.windows.blackmanharris(256)[128:]]
_taper = lru_cache(4)(signal.windows.blackmanharris)


def extended(frames: Samples, count: int) -> Samples:
    """Each row with `count` samples before and after it, by linear prediction."""
    out = np.pad(frames, ((0, 0), (count, count)))
    if count and frames.shape[1] > 2 * ORDER:
        taper = _taper(min(SPAN, frames.shape[1]))
        for row in (*out, *out[:, ::-1]):
            row[-count:][: len(FADE)] = _predicted(row[-count - len(taper) : -count], taper)[:count]
    return out


def _predicted(past: Samples, taper: Array) -> Array:
    # The taper leaves nothing to wrap around.
    r = fft.ifft(abs(fft.fft(past * taper)) ** 2)[: ORDER + 1]
    r[0] = r[0] * (1 + LOADING) + 1e-30
    whitener = np.r_[1, -linalg.solve_toeplitz(r[:-1], r[1:])]
    state = -np.convolve(past[-ORDER:], whitener)[ORDER:]
    return np.asarray(signal.lfilter([1], whitener, np.zeros(len(FADE)), zi=state)[0] * FADE)
