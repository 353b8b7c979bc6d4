"""An equaliser for mild multipath, from the errors of decided symbols."""

import numpy as np

from rfsep.arrays import Array
from rfsep.receiver.correction import FREQUENCIES
from rfsep.receiver.discriminator import Reading
from rfsep.waveforms import Waveform

WORTH_TRYING = 0.006  # the echoes' power, relative to the direct path's
LAGS = np.array([-2, -1, 1, 2])  # symbols


def inverse_response(reading: Reading, waveform: Waveform, cfo: float) -> Array | None:
    """What would undo the echoes that are left, at `FREQUENCIES`; None if they are negligible."""
    soft, errors, weight = reading.symbols
    frequencies = FREQUENCIES - cfo
    if waveform.carriers == 1:
        shifted = np.stack([np.roll(soft, lag) for lag in LAGS])
        taps = shifted.conj() @ (weight * errors) / (abs(shifted) ** 2 @ weight + 1e-9)
        deviation = np.exp(-2j * np.pi * np.outer(frequencies, LAGS * waveform.period)) @ taps
    else:
        products, information = (
            values.reshape(-1, waveform.carriers).sum(0)
            for values in (weight * errors * soft.conj(), weight * abs(soft) ** 2)
        )
        # The prior of 100 leaves jammed carriers alone.
        gains = products / (information + 100)
        deviation = np.interp(
            frequencies, waveform.carrier_frequencies, gains - gains.mean(), period=1
        )
    if np.mean(abs(deviation) ** 2) < WORTH_TRYING:
        return None
    response = 1 + deviation
    return np.asarray(response.conj() / np.maximum(abs(response) ** 2, 0.1), np.complex64)
