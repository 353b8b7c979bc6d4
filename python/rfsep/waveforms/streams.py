"""A waveform's modulator and matched filter, for streams that arrive in pieces."""

import numpy as np

from rfsep.arrays import Array, Bits, Samples
from rfsep.errors import RfsepError, check_range
from rfsep.waveforms.waveform import Waveform
from rfsep.windower import Window, Windower

MAX_FRAME = 1 << 21


def check_frame(waveform: Waveform, frame: int) -> None:
    check_range("frame_length", frame, waveform.period, MAX_FRAME)
    if frame % waveform.period:
        raise RfsepError(f"frame_length must be a multiple of {waveform.period}, not {frame}")


class Modulator:
    """Bits to samples. With a `frame` length, pulses are cut at each frame's ends."""

    def __init__(self, waveform: Waveform, frame: int = 0) -> None:
        self._waveform = waveform
        context = waveform.bit_count(waveform.modem.reach)
        length = waveform.bit_count(frame) or None
        self._windower = Windower(length, context, waveform.bits_per_period, frames=bool(frame))

    def push(self, bits: Bits) -> list[tuple[Samples, Bits]]:
        """Samples that are now final, each with the bits that it carries."""
        return [self._modulate(window) for window in self._windower.push(bits)]

    def finish(self) -> list[tuple[Samples, Bits]]:
        """The rest. Zeros fill up the last period."""
        filling = np.zeros(-self._windower.received % self._waveform.bits_per_period, np.uint8)
        return self.push(filling) + [self._modulate(w) for w in self._windower.finish()]

    def _modulate(self, window: Window) -> tuple[Samples, Bits]:
        waveform, keep = self._waveform, window.keep
        first, last = (
            n // waveform.bits_per_period * waveform.period for n in (keep.start, keep.stop)
        )
        return waveform.modulate(window.samples)[first:last], window.samples[keep]


class Demodulator:
    """Samples to symbols. With a `frame` length, the filter sees each frame alone."""

    def __init__(self, waveform: Waveform, frame: int = 0) -> None:
        self._waveform = waveform
        self._windower = Windower(frame or None, waveform.context, waveform.period, bool(frame))

    def push(self, samples: Samples) -> list[tuple[Array, slice]]:
        """Symbols with their neighbours, and the part of them that is new."""
        return [self._filter(window) for window in self._windower.push(samples)]

    def finish(self) -> list[tuple[Array, slice]]:
        return [self._filter(window) for window in self._windower.finish()]

    def _filter(self, window: Window) -> tuple[Array, slice]:
        waveform, keep = self._waveform, window.keep
        first, last = (n // waveform.period * waveform.carriers for n in (keep.start, keep.stop))
        return waveform.matched_filter(window.samples), slice(first, last)
