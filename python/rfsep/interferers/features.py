"""What a survey reads from a signal: its band, its spectral lines and its autocorrelation."""

import math
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, power, squared
from rfsep.dsp import fourier
from rfsep.dsp.estimation import block_sums
from rfsep.dsp.filters import moving_average, spectral_density

SHORTEST_LAG = 24  # samples; nearer than this, any signal correlates with itself


class Occupancy(NamedTuple):
    centre: float
    share: float
    """Of the full band, as the noise bandwidth has it."""
    low: float
    high: float


def evened(samples: Samples) -> Samples:
    """Loud bursts would otherwise be all that is seen. Quiet stretches are not raised."""
    local = block_sums(squared(samples), 256) / 256
    even = samples * (np.maximum(local, power(samples)) ** -0.5).repeat(256)[: len(samples)]
    return np.asarray(even - even.mean())


def occupancy(samples: Samples) -> Occupancy:
    frequencies, density = spectral_density(samples, 512)
    share = float(density.sum() ** 2 / np.sum(density**2) / len(density))
    strong = np.minimum(density, np.sum(density**2) / density.sum())
    strong = np.maximum(strong - 0.1 * strong.max(), 0)
    centre = float(np.angle(strong @ np.exp(2j * np.pi * frequencies))) / (2 * np.pi)
    offsets = (frequencies - centre + 0.5) % 1 - 0.5
    seen = offsets[density > min(max(3 * density.min(), 3e-4 * density.max()), density.max() / 2)]
    return Occupancy(centre, share, centre + seen.min(), centre + seen.max())


def spectral_lines(feature: Array) -> tuple[Array, Array]:
    """Its spectrum, and each bin's power over that of its surroundings."""
    spectrum = fourier.fft(feature[: _fast_below(len(feature))])
    strength = squared(spectrum)
    # The geometric mean is not moved by lines, and is 0.56 of the mean of noise.
    logs = block_sums(np.log(strength + np.float32(1e-20)), 32) / 32
    floor = np.exp(moving_average(logs, 5, mode="wrap")).repeat(32)[: len(strength)] / 0.56
    return spectrum, strength / floor


def _fast_below(count: int) -> int:
    return max(
        n * (count // n and 1 << (count // n).bit_length() - 1) for n in (1, 3, 5, 9, 15, 25, 45)
    )


def autocorrelation(samples: Samples, band: Occupancy) -> tuple[Array, Array]:
    """The squared autocorrelation at each lag, and that over its surroundings."""
    longest = len(samples) // 2
    spectrum = fourier.fft(samples, fourier.fast_size(len(samples) + longest))
    # Spurs and the SOI would correlate at every lag, so whatever stands out is turned down.
    strength = squared(spectrum)
    local = moving_average(block_sums(strength, 64), 3, mode="wrap")
    ceiling = np.sum(local * np.sqrt(local)) / (np.sum(np.sqrt(local)) + 1e-20) + 1e-20
    strength *= (ceiling / np.maximum(local, ceiling)).repeat(64)[: len(strength)]
    correlation = squared(fourier.ifft(strength)[: longest + 1])
    reach = math.ceil(4 / band.share)
    logs = np.log(correlation + np.float32(1e-20))
    contrast = correlation / np.exp(moving_average(logs, 16 * reach + 1)) * 0.56
    correlation[:SHORTEST_LAG] = 0
    return correlation, contrast
