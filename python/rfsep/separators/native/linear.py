"""The linear stage for QPSK, by itself or before a folded network's passes."""

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, interleaved
from rfsep.dsp import kernels
from rfsep.errors import RfsepError
from rfsep.separators.base import Separation
from rfsep.separators.equaliser import Design
from rfsep.separators.linear import has_linear_stage
from rfsep.separators.native.modems import FFT_SIZES, modem_tape
from rfsep.separators.native.tape import listed, matrix_layer, tape
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.noise import LocalNoise
from rfsep.waveforms.ofdm import Ofdm


def has_kernels(waveform: Waveform) -> bool:
    has_modem = not isinstance(waveform, Ofdm) or waveform.fft_size in FFT_SIZES
    return has_linear_stage(waveform) and waveform.constellation == QPSK and has_modem


def linear_stage(waveform: Waveform, segment: int) -> Floats:
    blind = [_equaliser(Design(waveform, segment))] if waveform.carriers == 1 else []
    return tape(modem_tape(waveform), _noise(waveform), listed(blind))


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
