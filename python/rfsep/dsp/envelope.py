"""What a constant envelope shows of a weaker signal that is added to it."""

import numpy as np

from rfsep.arrays import Samples
from rfsep.dsp import kernels

REACH = 10  # blocks of 16 samples to each side, over which the envelope's level is measured


def off_envelope(samples: Samples) -> Samples:
    """Twice the part of the samples that keeps them from having a constant envelope.

    For b exp(j theta) + s with a large b, that is s + conj(s) exp(2j theta): the weaker signal at
    unit gain, its image, and nothing of the stronger. Gaussian noise keeps 0.86 of its power.
    """
    samples = np.ascontiguousarray(samples, np.complex64)
    out = np.empty_like(samples)
    kernels.call("off_envelope", samples, len(samples), REACH, out)
    return out
