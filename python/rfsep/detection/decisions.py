"""Soft decisions that check the noise which they were promised."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, squared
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
    for is_check in (True, False):
        precision = (0.5 if real else 1) / noise
        probabilities = constellation.posterior(symbols * precision, precision, NUMPY)
        mean, variance = constellation.moments(probabilities, NUMPY)
        if is_check:
            measured = local_mean(squared(symbols - mean) + variance)
            noise = np.maximum(noise, TOLERANCE * measured)
    return Decisions(probabilities, mean, variance, noise)
