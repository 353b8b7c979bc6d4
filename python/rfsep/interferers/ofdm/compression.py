"""What a transmitter's amplifier does to OFDM's peaks. Under a strong signal it sets the floor."""

import numpy as np

from rfsep.arrays import Samples, power, squared
from rfsep.dsp.estimation import Response

KNEE = 1.7  # times the RMS amplitude, from which peaks are compressed
SIGNIFICANT = 40.0  # times what chance would explain; about a thousandth of a window's residual


def compression(sent: Samples, channel: Response, residual: Samples) -> Samples | np.complex64:
    """The part of the `residual` that is the peaks of what was `sent`, through that channel.

    It is a Hammerstein model with one term, which grows as the square of the excess amplitude.
    """
    energy = squared(sent)
    # While it is on, a Gaussian signal's fourth moment is twice its power squared.
    knee = KNEE**2 * float(energy @ energy) / (2 * float(energy.sum()) + 1e-20)
    peaks = np.flatnonzero(energy > knee)
    amplitudes = np.sqrt(energy[peaks])
    excess = sent[peaks] / amplitudes * (amplitudes - np.float32(knee**0.5)) ** 2
    # The strongest path alone shows whether there is anything to find.
    glance = residual.take(peaks + channel.delays[abs(channel.taps).argmax()], mode="clip")
    chance = np.vdot(excess, excess).real * power(residual)
    if not abs(np.vdot(excess, glance)) ** 2 > SIGNIFICANT * chance:
        return np.complex64(0)
    distortion = np.zeros_like(sent)
    distortion[peaks] = excess
    heard = channel.applied(distortion)
    return np.asarray(
        heard * (np.vdot(heard, residual) / (np.vdot(heard, heard) + 1e-20)).astype("F")
    )
