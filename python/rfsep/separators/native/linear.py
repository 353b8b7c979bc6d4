"""The linear stage for QPSK, by itself or before a folded network's passes."""

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, interleaved, real_matrix
from rfsep.dsp import kernels
from rfsep.errors import RfsepError
from rfsep.separators.base import Separation
from rfsep.separators.equaliser import Design
from rfsep.separators.linear import has_linear_stage
from rfsep.separators.native.tape import listed, matrix_layer, tape
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.matrices import Pulses
from rfsep.waveforms.noise import LocalNoise
from rfsep.waveforms.ofdm import Ofdm, taper


def has_kernels(waveform: Waveform) -> bool:
    size = waveform.fft_size if isinstance(waveform, Ofdm) else 1
    return has_linear_stage(waveform) and waveform.constellation == QPSK and size.bit_count() == 1


def linear_stage(waveform: Waveform, segment: int) -> Floats:
    blind = [_equaliser(Design(waveform, segment))] if waveform.carriers == 1 else []
    return tape(_modem(waveform), _noise(waveform), listed(blind))


def _modem(waveform: Waveform) -> Floats:
    period = waveform.period
    if isinstance(waveform, Ofdm):
        size, weights = waveform.fft_size, taper(waveform.fft_size, waveform.prefix)
        return tape(True, period, waveform.carriers, size, waveform.bins, weights)
    near, shapes = -(-waveform.reach // period), Pulses(waveform)
    transmit = shapes.matrix(shapes.pulses, range(-near, near + 1), range(period))
    receive = shapes.matrix(shapes.filters, range(1), range(-near * period, (near + 1) * period))
    layers = (matrix_layer(real_matrix(one), 2 * near + 1) for one in (transmit, receive.conj().T))
    return tape(False, period, 1, *layers)


def _noise(waveform: Waveform) -> Floats:
    noise = LocalNoise(waveform, NUMPY)
    if waveform.carriers > 1:
        return tape(matrix_layer(noise.average), matrix_layer(noise.interpolation))
    taps = 2 * noise.reach + 1
    return tape(matrix_layer(noise.average[: 2 * taps, :1], taps), matrix_layer(np.ones((1, 2))))


def _equaliser(design: Design) -> Floats:
    sizes = design.sps, len(design.window), design.segment, design.spacing, len(design.pulse)
    return tape(sizes, design.window, design.soi_spectrum, interleaved(design.pulse))


def run(
    kernel: str, waveform: Waveform, windows: Samples, tapes: list[list[Floats]], granule: int
) -> Separation:
    """Each window with its own tapes."""
    windows, length = np.ascontiguousarray(windows, np.complex64), windows.shape[1]
    if length % granule or not length:
        raise RfsepError(f"windows must be a multiple of {granule} samples, not {length}")
    soi, llr = np.empty_like(windows), np.empty((len(windows), waveform.bit_count(length)), "f")
    for index, model in enumerate(tapes):
        kernels.call(kernel, *model, windows[index], length, soi[index], llr[index])
    return Separation(soi, llr)
