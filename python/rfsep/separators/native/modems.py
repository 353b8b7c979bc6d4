"""Modems for a whole number of samples to a period."""

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, real_matrix
from rfsep.dsp import kernels
from rfsep.separators.native.tape import matrix_layer, tape
from rfsep.waveforms import Modem, Waveform
from rfsep.waveforms.matrices import Pulses
from rfsep.waveforms.ofdm import Ofdm, OfdmModem, taper

FFT_SIZES = 16, 32, 64, 128, 256  # whose tiles stay in cache


def modem_tape(waveform: Waveform) -> Floats:
    period = waveform.period
    if isinstance(waveform, Ofdm):
        size, weights = waveform.fft_size, taper(waveform.fft_size, waveform.prefix)
        return tape(True, period, waveform.carriers, size, waveform.bins, weights)
    near, shapes = -(-waveform.reach // period), Pulses(waveform)
    transmit = shapes.matrix(shapes.pulses, range(-near, near + 1), range(period))
    receive = shapes.matrix(shapes.filters, range(1), range(-near * period, (near + 1) * period))
    layers = (matrix_layer(real_matrix(one), 2 * near + 1) for one in (transmit, receive.conj().T))
    return tape(False, period, 1, *layers)


class _OfdmModem(OfdmModem):
    def __init__(self, waveform: Ofdm, start: int, count: int) -> None:
        super().__init__(waveform, start, count, tapered=True)
        self._tape, self._length = modem_tape(waveform), self.periods * waveform.period

    def modulate(self, symbols: Array) -> Samples:
        out = np.empty((1, self._length), np.complex64)
        kernels.call("modulate_periods", self._tape, symbols, self.periods, out)
        return out[:, self._early :][:, : self.count]

    def demodulate(self, samples: Array) -> Samples:
        late = self._length - self._early - self.count
        whole = NUMPY.pad(samples, self._early, late) if self._early or late else samples
        out = np.empty((1, self.symbol_count), np.complex64)
        kernels.call("demodulate_periods", self._tape, whole, self.periods, out)
        return out


def window_modem(waveform: Waveform, start: int, count: int) -> Modem:
    """A tapered modem, for complex64 arrays of one row."""
    if isinstance(waveform, Ofdm) and waveform.fft_size in FFT_SIZES:
        return _OfdmModem(waveform, start, count)
    return waveform.modem(start, count, tapered=True)
