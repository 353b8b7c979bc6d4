"""A waveform's modulator and matched filter, for streams that arrive in pieces."""

import math

import numpy as np

from rfsep.arrays import Array, Bits, Samples
from rfsep.errors import check_range
from rfsep.waveforms.waveform import Waveform
from rfsep.windower import Window, Windower

MAX_FRAME = 1 << 21


def check_frame(waveform: Waveform, frame: int) -> None:
    check_range("frame_length", frame, math.ceil(waveform.duration), MAX_FRAME)


def burst(waveform: Waveform, bits: Bits) -> Samples:
    """With the first and last pulses whole. Zeros fill up the last period."""
    bits = np.pad(bits, (0, -len(bits) % waveform.bits_per_period))
    symbols = waveform.constellation.values.take(waveform.labels(bits))
    symbols = np.pad(symbols, math.ceil(waveform.reach / waveform.duration) * waveform.carriers)
    return waveform.shape(
        symbols, 0, waveform.sample_count(len(symbols) * waveform.bits_per_symbol)
    )


class Modulator:
    """Bits to samples. With a `frame` length, each frame starts afresh and cuts its pulses."""

    def __init__(self, waveform: Waveform, frame: int = 0) -> None:
        self._waveform, self._frame = waveform, frame
        context = waveform.bits_per_period * math.ceil(waveform.reach / waveform.duration + 1)
        length = waveform.bit_count(frame) or None
        self._windower = Windower(length, context, waveform.bits_per_period, frames=bool(frame))
        self._before: int | None = None  # the label that precedes the next window

    def push(self, bits: Bits) -> list[tuple[Samples, Bits]]:
        """Samples that are now final, each with the bits that it carries."""
        return [self._modulate(window) for window in self._windower.push(bits)]

    def finish(self) -> list[tuple[Samples, Bits]]:
        """The rest. Zeros fill up the last period."""
        filling = np.zeros(-self._windower.received % self._waveform.bits_per_period, np.uint8)
        return self.push(filling) + [self._modulate(w) for w in self._windower.finish()]

    def _modulate(self, window: Window) -> tuple[Samples, Bits]:
        waveform, (bits, first, keep) = self._waveform, window[:3]
        labels = waveform.labels(bits, self._before)
        symbols = waveform.constellation.values.take(labels)
        if self._frame:
            count = waveform.sample_count(len(bits))
            whole = len(bits) == waveform.bit_count(self._frame)
            return waveform.shape(symbols, 0, self._frame if whole else count), bits
        if (spent := keep.stop - self._windower.context) > 0:
            self._before = int(labels[spent // waveform.bits_per_symbol - 1])
        start, begin, end = (waveform.sample_count(first + n) for n in (0, keep.start, keep.stop))
        samples = waveform.shape(symbols, start, waveform.sample_count(first + len(bits)) - start)
        return samples[begin - start : end - start], bits[keep]


class Demodulator:
    """Samples to symbols. With a `frame` length, the filter sees each frame alone."""

    def __init__(self, waveform: Waveform, frame: int = 0) -> None:
        self._waveform, self._frames = waveform, bool(frame)
        context = waveform.context + math.ceil(waveform.duration)
        self._windower = Windower(frame or None, context, 1, self._frames)

    def push(self, samples: Samples) -> list[tuple[Array, slice]]:
        """Symbols with their neighbours, and the part of them that is new."""
        return [self._filter(window) for window in self._windower.push(samples)]

    def finish(self) -> list[tuple[Array, slice]]:
        return [self._filter(window) for window in self._windower.finish()]

    def _filter(self, window: Window) -> tuple[Array, slice]:
        waveform, start = self._waveform, 0 if self._frames else window.start
        first, begin, end = (
            waveform.periods(start + offset) * waveform.carriers
            for offset in (0, window.keep.start, window.keep.stop)
        )
        return waveform.matched_filter(window.samples, start), slice(begin - first, end - first)
