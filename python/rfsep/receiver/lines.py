"""What both searches share. Raising symbols to their constellation's symmetry removes the data.

The Mth powers of the received symbols hold a spectral line at M times the carrier offset, which
is strongest at the right timing.
"""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, squared
from rfsep.receiver.statistics import harmonic_reference
from rfsep.waveforms.constellation import Constellation

THRESHOLD = 14.0  # a line's power over the noise's; chance passes it in one window of twenty


class Guess(NamedTuple):
    """Times count from the first sample that was searched."""

    strength: float
    span: range
    """The samples in which the line was found."""
    at: float
    """The start of a period near their middle."""
    clock_error: float
    cfo: float
    gain: float
    samples: Samples
    """The view, or the better one that the search made of it."""
    phase: float = 0.0
    """In radians at `at`, up to the constellation's symmetry."""


def harmonic(symbols: Samples, local_power: Array, constellation: Constellation) -> Samples:
    """z^M with a bounded magnitude, so that loud symbols count no more than others."""
    bounded = symbols * (1 / np.sqrt(squared(symbols) + 0.5 * local_power + np.float32(1e-30)))
    terms = bounded * harmonic_reference(constellation)
    for _ in range(constellation.symmetry - 1):
        terms *= bounded
    return np.asarray(terms)


def amplitude(local_power: Array, coherence: Array) -> float:
    """The symbols' RMS wherever the line is strong, so neither silence nor bursts count."""
    weights = np.maximum(coherence / (coherence.max() + 1e-30) - 0.5, 0) + 1e-12
    return float(np.exp(np.average(np.log(local_power + 1e-30), weights=weights) / 2))


def half_overlapping(count: int, length: int) -> Array:
    """The starts of spans of `length` that cover `count` items."""
    return np.linspace(0, count - length, -(-2 * (count - length) // length) + 1).astype(int)
