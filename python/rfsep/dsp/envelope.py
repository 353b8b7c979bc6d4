"""What a signal's envelope, constant or impulsive, shows of a weaker signal under it."""

import numpy as np

from rfsep.arrays import Samples, percentile, squared
from rfsep.dsp import kernels
from rfsep.dsp.filters import moving_average

REACH = 10  # blocks of 16 samples to each side, over which the envelope's level is measured
IMPULSIVE = 1.3  # of the power, that `off_envelope` keeps of a signal made of pulses, at least
STEADY = 16  # such blocks, at a signal's own rate, over which `by_envelope` takes it for steady
KNEE = 0.3  # of the mean power, below which the limiter is linear


def off_envelope(samples: Samples) -> Samples:
    """Twice the part of the samples that keeps them from having a constant envelope.

    For b exp(j theta) + s with a large b, that is s + conj(s) exp(2j theta): the weaker signal at
    unit gain, its image, and nothing of the stronger. Gaussian noise keeps 0.86 of its power.
    """
    samples = np.ascontiguousarray(samples, np.complex64)
    out = np.empty_like(samples)
    kernels.call("off_envelope", samples, len(samples), REACH, out)
    return out


def by_envelope(noisy: Samples) -> Samples:
    """An estimate of a signal from its envelope alone, whose error does not follow the noise.

    It is a soft limiter less its mean slope, as in orthogonal approximate message passing, and
    scaled by least squares. A constant envelope comes out whole, and a Gaussian signal as zero.
    """
    noisy = np.ascontiguousarray(noisy, np.complex64)
    out = np.empty_like(noisy)
    kernels.call("by_envelope", noisy, len(noisy), STEADY, KNEE, out)
    return out


def blanked(samples: Samples, least: float = 0.0) -> Samples:
    """With pulses turned down and the gaps between them up, so a weak signal keeps unit gain.

    Nothing with less power than `least` counts as a pulse.
    """
    local = abs(moving_average(squared(samples), 3))
    ceiling = np.float32(max(2 * percentile(local[::7], 40), least, 1e-30))
    weights = ceiling / np.maximum(local, ceiling)
    return np.asarray(samples * (weights / (moving_average(weights, 33) + np.float32(1e-6))))
