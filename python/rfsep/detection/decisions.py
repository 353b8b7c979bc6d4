"""Soft decisions that check the noise which they were promised."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples, squared
from rfsep.dsp import kernels
from rfsep.waveforms.constellation import Constellation

TOLERANCE = 0.9  # of the measured noise: less is taken for its sampling error


class Decisions(NamedTuple):
    probabilities: Floats
    """`[points, symbols]`."""
    mean: Samples
    variance: Floats
    noise: Floats


def soft_decisions(
    constellation: Constellation,
    symbols: Samples,
    noise: Floats,
    local_mean: Callable[[Array], Array],
    real: bool = False,
) -> Decisions:
    """Where symbols scatter more than `noise` says, it is raised. If `real`, both are real."""
    symbols, points = np.ascontiguousarray(symbols, np.complex64), constellation.values
    probabilities = np.empty((len(points), len(symbols)), np.float32)
    mean, variance = np.empty_like(symbols), np.empty(len(symbols), np.float32)
    found = probabilities, mean, variance
    for is_check in (True, False):
        precision = np.divide(0.5 if real else 1, noise, np.empty_like(variance))
        kernels.call(
            "soft_decisions", symbols, precision, len(symbols), points, len(points), *found
        )
        if is_check:
            measured = local_mean(squared(symbols - mean) + variance)
            noise = np.maximum(noise, TOLERANCE * measured)
    return Decisions(probabilities, mean, variance, noise)
