"""What a transmitter's amplifier does to OFDM's peaks. Under a strong signal it sets the floor."""

import numpy as np

from rfsep.arrays import Samples, squared
from rfsep.dsp.estimation import Response

KNEE = 1.7  # times the RMS amplitude, from which peaks are compressed


def compression(sent: Samples, channel: Response, residual: Samples) -> Samples:
    """The part of the `residual` that is the peaks of what was `sent`, through that channel.

    It is a Hammerstein model with one term, which grows as the square of the excess amplitude.
    """
    energy = squared(sent)
    # While it is on, a Gaussian signal's fourth moment is twice its power squared.
    knee = KNEE**2 * float(energy @ energy) / (2 * float(energy.sum()) + 1e-20)
    peaks, excess = np.flatnonzero(energy > knee), np.zeros_like(sent)
    amplitudes = np.sqrt(energy[peaks])
    excess[peaks] = sent[peaks] / amplitudes * (amplitudes - np.float32(knee**0.5)) ** 2
    heard = channel.applied(excess)
    return np.asarray(
        heard * np.complex64(np.vdot(heard, residual) / (np.vdot(heard, heard) + 1e-20))
    )
