"""Runs a separator over a synchronised stream."""

import time
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples
from rfsep.errors import RfsepError
from rfsep.separators.base import Place, Separator
from rfsep.separators.checked import clock_for, separate_frames, separate_rows
from rfsep.separators.scheduler import Done, Scheduler
from rfsep.waveforms import FRAME
from rfsep.windower import Window, Windower


class Chunk(NamedTuple):
    """A stretch of output. Consecutive chunks join up exactly."""

    start: int
    mixture: Samples
    estimate: Samples
    llr: Floats
    """Of the whole periods; empty unless asked for."""
    shed: bool = False
    interferer: str = ""
    """What the separator has found it to be, if it looks."""


class Stream(Scheduler[Chunk]):
    """N samples in give N out. A window that is shed gives a chunk of zeros.

    Windows overlap by the separator's context, or stand alone with `frames`.
    """

    def __init__(
        self,
        separator: Separator,
        window: int = FRAME,
        *,
        frames: bool = False,
        llr: bool = False,
        live: bool = False,
        batch: int = 0,
        threads: int = 0,
    ) -> None:
        super().__init__(Windower(window, 0, 1, frames), live, batch, threads)
        if llr and not separator.waveform:
            raise RfsepError("an SOI known only from a recording has no bits")
        self._window, self._frames, self.llr = window, frames, llr
        self.switch(separator)

    def switch(self, separator: Separator) -> None:
        window, context = separator.layout(self._window, self._frames)
        separator.suit(separator.padded_length(window), lone=self._live)
        self._arrange(separator, window, context, separator.batch)
        separator.prepare(separator.padded_length(window), self.batch)
        self._windower.stride, self._memory = separator.stride, None
        margin = 0 if self._frames else min(separator.margin, window // 4)
        self._windower.history = self._windower.margin = margin

    def _note(self, window: Window) -> Any:
        if not self._frames:
            began = time.thread_time()
            self._memory = self.separator.observe(window.samples, window.start, self._memory)
            self.load.seconds += time.thread_time() - began
        return self._memory

    def _start(self, batch: list[tuple[Window, Any]]) -> Future[Done]:
        return self._run(_separate, self.separator, batch, self._frames, self.llr)

    def _shed(self, window: Window) -> Chunk:
        bits = _kept_bits(self.separator, window, self._frames)
        zeros = np.broadcast_to(np.complex64(0), len(window.kept))
        llr = np.broadcast_to(np.float32(0), bits.stop - bits.start)
        out = window.samples[window.keep] if self.separator.sheds_to_input else zeros
        return Chunk(window.kept.start, out, out, llr, shed=True)


def _kept_bits(separator: Separator, window: Window, frames: bool) -> slice:
    """Those of a window's LLRs that it answers for."""
    count, start = separator.waveform.bit_count if separator.waveform else int, window.start
    first, begin, end = (
        count(offset + (0 if frames else start))
        for offset in (0, window.keep.start, window.keep.stop)
    )
    return slice(begin - first, end - first)


def _separate(
    separator: Separator, waiting: list[tuple[Window, Any]], frames: bool, want_llr: bool
) -> Done:
    clock, waveform = clock_for(separator), separator.waveform
    began, chunks = clock(), []
    alone = separator.one_by_one or not (frames or waveform is None or waveform.is_periodic)
    for group in [[one] for one in waiting] if alone else [waiting]:
        (first, memory), windows = group[0], [window for window, _ in group]
        rows = first.samples[None] if len(group) == 1 else np.stack([w.samples for w in windows])
        place = Place(first.start, first.before, first.after, memory) if alone else None
        if frames and separator.extrapolates:
            estimates, llrs = separate_frames(separator, rows, want_llr)
        else:
            place = Place.frame(separator, first.samples) if frames and alone else place
            estimates, llrs = separate_rows(separator, rows, want_llr, place)
        llrs = waveform.decoded(llrs) if waveform else llrs
        for window, soi, llr in zip(windows, estimates, llrs, strict=True):
            keep, kept = window.keep, llr[_kept_bits(separator, window, frames)]
            found = str(place.memory or "") if place else ""
            start, mixture = window.start + keep.start, window.samples[keep]
            chunks.append(Chunk(start, mixture, soi[keep], kept, interferer=found))
    return Done(chunks, clock() - began)


def separate(separator: Separator, mixture: Array, window: int = FRAME) -> tuple[Samples, Floats]:
    """The SOI estimate and LLRs of a stream, or of a two-dimensional stack of frames."""
    frames = mixture.ndim == 2
    stream = Stream(
        separator,
        mixture.shape[1] if frames else window,
        frames=frames,
        llr=bool(separator.waveform),
    )
    chunks = list(stream.run([mixture.ravel()]))
    estimate = np.concatenate([np.empty(0, np.complex64), *(chunk.estimate for chunk in chunks)])
    llr = np.concatenate([np.empty(0, np.float32), *(chunk.llr for chunk in chunks)])
    return estimate.reshape(mixture.shape), llr.reshape(len(mixture), -1) if frames else llr
