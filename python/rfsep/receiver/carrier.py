"""Carrier recovery: a frequency and a wandering phase, from blocks of symbols' Mth harmonics."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Floats, Samples
from rfsep.dsp import kernels

# The variance, in square radians, that M times the phase may gain in a block: from a crystal
# oscillator to a poor synthesiser. The likeliest is used, so the loop bandwidth suits the radio.
WANDERS = np.array([1e-5, 3e-4, 3e-3, 0.02, 0.08, 0.25], np.float32)
HANDICAP = 2.0  # nats that each wider one must gain
TOLERANCE = 0.015  # square radians; interference can bias a block by that, and it is no jump
NEW_FREQUENCY = 4.0  # nats that a frequency beyond the main lobe of the old one must gain
OVERSAMPLING = 8


class Carrier(NamedTuple):
    """Each is for M times the phase, and has a value for each block."""

    phase: Array
    """Unwrapped."""
    concentration: Floats
    """The inverse of its variance."""
    jump: Floats
    """The log-odds that it is unrelated to the phase of the block before."""


def recover_carrier(harmonics: Samples) -> Carrier:
    """A wide loop follows a phase that jumps, so the jumps are those that the likeliest misses."""
    count = len(harmonics)
    line = _frequency(harmonics) * np.arange(count)
    turned = harmonics * np.exp(-1j * line).astype(np.complex64)
    posterior, jump = np.empty(count, np.complex64), np.empty(count, np.float32)
    kernels.call(
        "smooth_phase", turned, count, WANDERS, len(WANDERS), HANDICAP, TOLERANCE, posterior, jump
    )
    steps = np.angle(posterior[1:] * posterior[:-1].conj())
    phase = np.cumsum(np.concatenate([np.angle(posterior[:1]), steps]), dtype=float)
    return Carrier(phase + line, abs(posterior), jump)


def _frequency(harmonics: Samples) -> float:
    """In radians a block."""
    size = OVERSAMPLING << (len(harmonics) - 1).bit_length()
    heights = abs(fft.fft(harmonics, size))
    lobe = size // len(harmonics)
    near = np.arange(-lobe, lobe + 1)
    peak = int(heights.argmax())
    if heights[peak] < heights.take(near, mode="wrap").max() + NEW_FREQUENCY:
        peak = int(near[heights.take(near, mode="wrap").argmax()])
    below, at, above = heights.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
    shift = (above - below) / (2 * max(2 * at - above - below, abs(above - below)) + 1e-20)
    return float(2 * np.pi * (((peak + shift) / size + 0.5) % 1 - 0.5))
