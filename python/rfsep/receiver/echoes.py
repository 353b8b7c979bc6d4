"""An equaliser for mild multipath, from the errors of decided symbols."""

import numpy as np

from rfsep.arrays import Array
from rfsep.receiver.correction import FREQUENCIES
from rfsep.receiver.discriminator import Reading
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

WORTH_TRYING = 0.006  # the echoes' power, relative to the direct path's
LAGS = np.array([-2, -1, 1, 2])  # symbols


def inverse_response(reading: Reading, waveform: Waveform, cfo: float) -> Array | None:
    """What would undo the echoes that are left, at `FREQUENCIES`; None if they are negligible."""
    soft, errors, weight = reading.symbols
    if waveform.carriers == 1:
        shifted = np.stack([np.roll(soft, lag) for lag in LAGS])
        taps = shifted.conj() @ (weight * errors) / (abs(shifted) ** 2 @ weight + 1e-9)
        grid = np.fft.fftshift(np.fft.fftfreq(32, waveform.period))
        gains = np.exp(-2j * np.pi * np.outer(grid, LAGS * waveform.period)) @ taps
    else:
        products, information = (
            values.reshape(-1, waveform.carriers).sum(0)
            for values in (weight * errors * soft.conj(), weight * abs(soft) ** 2)
        )
        # The prior of 100 leaves jammed carriers alone.
        grid, gains = Pulses(waveform).carrier_frequencies, products / (information + 100)
        gains -= 1j * grid * (gains.imag @ grid) / (grid @ grid)  # a delay, which is tracked
    gains -= gains.mean()
    if np.mean(abs(gains) ** 2) < WORTH_TRYING:
        return None
    period = 1 / waveform.period if waveform.carriers == 1 else 1
    deviation = np.interp(FREQUENCIES - cfo, grid, gains, period=period)
    response = 1 + deviation
    return np.asarray(response.conj() / np.maximum(abs(response) ** 2, 0.1), np.complex64)
