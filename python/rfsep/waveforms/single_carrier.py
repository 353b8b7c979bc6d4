"""Single-carrier waveforms with root-raised-cosine pulses."""

import numpy as np

from rfsep.arrays import Array
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.waveform import Waveform


def root_raised_cosine(t: Array, rolloff: float) -> Array:
    """The pulse at times `t`, in symbols, scaled to unit energy."""
    # The inverse transform of the flat part and of the two cosine flanks: no 0 / 0 anywhere.
    pulse: Array = (1 - rolloff) * np.sinc((1 - rolloff) * t) + rolloff * (
        np.cos(np.pi * (t + 0.25)) * np.sinc(rolloff * t + 0.25)
        + np.cos(np.pi * (t - 0.25)) * np.sinc(rolloff * t - 0.25)
    )
    return pulse / float(np.linalg.norm(pulse))


def single_carrier(
    name: str, constellation: Constellation, sps: int, rolloff: float = 0.5, span: int = 8
) -> Waveform:
    """Unit power, `sps` samples a symbol; the pulse is `span` symbols long and peaks mid-period."""
    half = span * sps // 2
    pulse = root_raised_cosine(np.arange(-half, half + 1) / sps, rolloff)[None].astype(complex)
    return Waveform(name, constellation, sps, half - sps // 2, pulse * sps**0.5, pulse / sps**0.5)
