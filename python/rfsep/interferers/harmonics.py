"""Blind phase estimation: raising symbols to their constellation's symmetry removes the data."""

from functools import cache

import numpy as np
from scipy import special

from rfsep.arrays import Array, Floats, Samples
from rfsep.waveforms.constellation import Constellation, SquareQam

QAM64 = SquareQam.of(3)
RADII = (np.arange(128) + 0.5) / 64  # of a symbol at unit power
BLUR = 0.02  # the noise variance that the weights allow for


@cache
def _ring_weights(constellation: Constellation) -> Floats:
    """E cos(M angle) at each radius. QAM's rings differ in how much they say, and in its sign."""
    order, points = constellation.symmetry, constellation.values.astype(complex)
    nearness = np.exp(-((RADII[:, None] - abs(points)) ** 2) / BLUR)
    argument = 2 * RADII[:, None] * abs(points) / BLUR
    harmonic = (nearness * special.ive(order, argument)) @ np.cos(order * np.angle(points))
    # Far from every ring, an element is empty or of some other kind.
    return np.asarray(harmonic / ((nearness * special.ive(0, argument)).sum(1) + 1e-4), np.float32)


def ring_weights(constellation: Constellation, radius: Array) -> Floats:
    """What to multiply `unit_power` by, so that its mean points along M times the carrier phase."""
    index = (np.minimum(radius, 2) * 64).astype(np.intp)
    return np.asarray(_ring_weights(constellation).take(index, mode="clip"))


def unit_power(symbols: Samples, magnitude: Array, order: int) -> Samples:
    """exp(j M angle), for an order M that is a power of two."""
    out = symbols * (1 / (magnitude + np.float32(1e-20)))
    for _ in range(order.bit_length() - 1):
        out *= out
    return np.asarray(out)
