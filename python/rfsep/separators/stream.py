"""Runs a separator over a stream: windowing, batching, threads and load shedding."""

import time
from collections import deque
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples
from rfsep.errors import RfsepError, check_range
from rfsep.separators.base import Place, Separator
from rfsep.separators.checked import clock_for, separate_frames, separate_rows
from rfsep.separators.pipeline import Pipeline
from rfsep.threads import Workers, finished
from rfsep.waveforms import FRAME
from rfsep.windower import Window, Windower

MAX_WINDOW = 1 << 21
MAX_BATCH = 64
GPU_BATCH = 32
LIVE_BACKLOG = 1 << 17  # samples that a radio may deliver in one burst
MAX_IN_FLIGHT = 1 << 23  # samples; the sinks can queue the reference for this many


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


class Stream(Pipeline[Chunk]):
    """N samples in give N out.

    Windows overlap by the separator's context, or stand alone with `frames`. With `live`, a
    window that finds the threads all behind is shed: its chunk is zeros. A batch never waits
    for windows while a thread is idle, so it adds no latency. `batch` and `threads` of 0 leave
    the choice to the separator and the machine.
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
        super().__init__()
        check_range("window", window, 1, MAX_WINDOW)
        check_range("batch", batch, 0, MAX_BATCH)
        check_range("threads", threads, 0, 256)
        if llr and not separator.waveform:
            raise RfsepError("an SOI known only from a recording has no bits")
        self._window, self._frames, self.llr, self._live = window, frames, llr, live
        self._chosen = batch, threads
        self._windower = Windower(window, 0, 1, frames)
        self._waiting: list[tuple[Window, Any]] = []  # each with the separator's memory
        self._jobs: deque[Future[tuple[list[Chunk], float]]] = deque()
        self.switch(separator)

    def switch(self, separator: Separator) -> None:
        window, context = separator.layout(self._window, self._frames)
        batch, threads = self._chosen
        threads = separator.thread_count(threads)
        batch = max(1, min(batch or separator.batch, MAX_IN_FLIGHT // (2 * threads * window)))
        separator.prepare(separator.padded_length(window), batch)
        if self._waiting:
            self._submit()
        self._windower.length, self._windower.context = window, context
        self._windower.stride, self._memory = separator.stride, None
        self._windower.margin = 0 if self._frames else min(separator.margin, window // 4)
        self.separator, self.batch, self.hop = separator, batch, window - 2 * context
        self._pool = Workers(threads)
        self.load.samples, self.load.seconds, self.load.threads = 0, 0.0, threads
        # Enough that no thread idles while the caller copies results out.
        self._most_jobs = max(1, min(2 * threads, MAX_IN_FLIGHT // (batch * window)))

    @property
    def room(self) -> int:
        jobs = self._most_jobs - (0 if self._live else len(self._jobs))
        windows = jobs * self.batch - len(self._waiting)
        return self._windower.missing + (windows - 1) * self.hop if windows > 0 else 0

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self._waiting)

    def _accept(self, samples: Samples) -> None:
        for window in self._windower.push(samples):
            self._queue(window)

    def finish(self) -> None:
        for window in self._windower.finish():
            if self._waiting:  # the last window may be shorter than its batch
                self._submit()
            self._wait(window)

    def pop(self, timeout: float | None = 0) -> list[Chunk]:
        if self._waiting and self._running() < self.load.threads:
            self._submit()
        if self._jobs and timeout != 0:
            wait([self._jobs[0]], timeout)
        ready = []
        while self._jobs and self._jobs[0].done():
            chunks, seconds = self._jobs.popleft().result()
            self.load.seconds += seconds
            self.load.samples += sum(len(chunk.estimate) for chunk in chunks if not chunk.shed)
            ready += chunks
        if ready:
            self._note_latency(ready[-1].start)
        return ready

    def _running(self) -> int:
        return sum(not job.done() for job in self._jobs)

    def _queue(self, window: Window) -> None:
        behind = max(2 * self.load.threads, LIVE_BACKLOG // (self.batch * self.hop))
        if self._live and not self._waiting and self._running() >= behind:
            self.load.shed_windows += 1
            bits = _kept_bits(self.separator, window, self._frames)
            zeros = np.broadcast_to(np.complex64(0), window.keep.stop - window.keep.start)
            llr = np.broadcast_to(np.float32(0), bits.stop - bits.start)
            out = window.samples[window.keep] if self.separator.sheds_to_input else zeros
            chunk = Chunk(window.start + window.keep.start, out, out, llr, shed=True)
            self._jobs.append(finished(([chunk], 0.0)))
            return
        self._wait(window)
        if len(self._waiting) == self.batch:
            self._submit()

    def _wait(self, window: Window) -> None:
        if not self._frames:
            began = time.thread_time()
            self._memory = self.separator.observe(window.samples, window.start, self._memory)
            self.load.seconds += time.thread_time() - began
        self._waiting.append((window, self._memory))

    def _submit(self) -> None:
        job = self.separator, self._waiting, self._frames, self.llr
        self._jobs.append(self._pool.submit(_separate, *job))
        self._waiting = []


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
) -> tuple[list[Chunk], float]:
    clock, waveform = clock_for(separator), separator.waveform
    began, chunks = clock(), []
    alone = separator.one_by_one or not (waveform is None or waveform.is_periodic)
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
    return chunks, clock() - began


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
