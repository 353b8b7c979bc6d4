"""Single-carrier waveforms with root-raised-cosine pulses."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfsep.arrays import Array, Samples
from rfsep.dsp.polyphase import Pulse
from rfsep.errors import check_range
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.waveform import Modem, Waveform


def root_raised_cosine(t: Array, rolloff: float) -> Array:
    """The pulse at times `t`, in symbols."""
    # The inverse transform of the flat part and of the two cosine flanks: no 0 / 0 anywhere.
    pulse: Array = (1 - rolloff) * np.sinc((1 - rolloff) * t) + rolloff * (
        np.cos(np.pi * (t + 0.25)) * np.sinc(rolloff * t + 0.25)
        + np.cos(np.pi * (t - 0.25)) * np.sinc(rolloff * t - 0.25)
    )
    return pulse


def raised_cosine(frequencies: Array, rolloff: float) -> Array:
    """That pulse's power spectrum, at frequencies in cycles a symbol."""
    flank = np.clip((abs(frequencies) - 0.5) / max(rolloff, 1e-3) + 0.5, 0, 1)
    return np.asarray(np.cos(np.pi / 2 * flank) ** 2)


def default_span(rolloff: float) -> int:
    """Symbols to a pulse, so that cutting it leaves intersymbol interference some 35 dB down."""
    return min(max(8, 2 * math.ceil(1.4 / max(rolloff, 1e-3) - 1e-9)), 64)


@dataclass(frozen=True)
class SingleCarrier(Waveform):
    """Unit power, at any real number of samples a symbol. The pulse is `span` symbols long.

    Symbol k peaks at sample k * sps + floor(sps / 2).
    """

    sps: float
    rolloff: float
    span: int

    def __post_init__(self) -> None:
        check_range("sps", self.sps, 2, 64)
        check_range("rolloff", self.rolloff, 0, 1)
        check_range("span", self.span, 2, 64)

    @property
    def duration(self) -> float:
        return float(self.sps)

    @property
    def carriers(self) -> int:
        return 1

    @property
    def power(self) -> float:
        return 1.0

    @property
    def reach(self) -> int:
        return math.ceil(self.span / 2 * self.sps)

    @property
    def noise_gain(self) -> float:
        return 1 / self.duration

    @cached_property
    def pulse(self) -> Pulse:
        half = self.span * self.sps / 2
        taps = root_raised_cosine(np.arange(-int(half), int(half) + 1) / self.sps, self.rolloff)
        gain = self.sps**0.5 / np.linalg.norm(taps)
        return Pulse(lambda t: gain * root_raised_cosine(t / self.sps, self.rolloff), half)

    def modem(self, start: int, count: int, tapered: bool = False) -> Modem:
        return SingleCarrierModem(self, start, count)

    def spectrum(self, frequencies: Array) -> Array:
        return np.asarray(self.sps * raised_cosine(frequencies * self.sps, self.rolloff))


class SingleCarrierModem(Modem):
    def __init__(self, waveform: SingleCarrier, start: int, count: int) -> None:
        super().__init__(waveform, start, count)
        self._pulse, self.weights = waveform.pulse, waveform.noise_gain
        self.peaks = self.edges[:-1] + waveform.sps // 2

    def modulate(self, symbols: Array) -> Samples:
        return self._pulse.superpose(symbols, self.peaks, self.count)

    def correlate(self, samples: Array) -> Samples:
        return self._pulse.correlate(samples, self.peaks)


def single_carrier(
    name: str, constellation: Constellation, sps: float, rolloff: float = 0.5, span: int = 0
) -> Waveform:
    """A waveform with a name of your own. A `span` of 0 suits the roll-off."""
    check_range("rolloff", rolloff, 0, 1)
    return SingleCarrier(constellation, sps, rolloff, span or default_span(rolloff), alias=name)
