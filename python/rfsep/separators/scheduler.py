"""Windows, overlap, threads and shedding, for the separator, the canceller and the receiver."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from rfsep.arrays import Array, scrubbed
from rfsep.errors import check_range
from rfsep.separators.base import Separator
from rfsep.threads import Workers, finished, serial_blas
from rfsep.windower import Window, Windower

Result = TypeVar("Result")

MAX_WINDOW = 1 << 21
MAX_BATCH = 64
LIVE_BACKLOG = 1 << 17  # samples that a radio may deliver in one burst
MAX_IN_FLIGHT = 1 << 23  # samples; the sinks can queue the reference for this many


@dataclass
class Load:
    """What a scheduler has done so far."""

    samples: int = 0
    seconds: float = 0.0
    """Spent on those samples, summed over threads."""
    threads: int = 1
    shed_windows: int = 0
    bad_samples: int = 0
    """NaN or infinite, and so taken as zero."""
    latency_s: float = 0.0
    """From the arrival of the latest result's first sample until that result was ready."""

    @property
    def samples_per_second(self) -> float:
        """The rate that it would sustain with all its threads running."""
        return self.samples * self.threads / self.seconds if self.seconds else 0.0


class Done(NamedTuple):
    """What a job made of a batch of windows."""

    outputs: list[Any]
    seconds: float = 0.0
    memory: Any = None
    """For later jobs."""


class Scheduler(ABC, Generic[Result]):
    """`push` samples while there is `room`, `pop` results in order, and `finish` at the end.

    With `live`, a window that finds the threads all behind is shed. A `batch` or `threads` of 0
    leaves the choice to the separator and the machine.
    """

    separator: Separator
    hop: int
    """New samples to a window."""
    batch: int
    _eager = True
    """Whether a batch is sent off unfilled while a thread is idle, so that it adds no latency."""

    def __init__(self, windower: Windower, live: bool, batch: int, threads: int) -> None:
        check_range("window", windower.length or 0, 1, MAX_WINDOW)
        check_range("batch", batch, 0, MAX_BATCH)
        check_range("threads", threads, 0, 256)
        self.load, self.received = Load(), 0
        self._windower, self._live, self._chosen = windower, live, (batch, threads)
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=1 << 16)
        self._waiting: list[tuple[Window, Any]] = []
        self._jobs: deque[tuple[Future[Done], range, bool]] = deque()  # with its samples, if shed

    # What subclasses provide.

    @abstractmethod
    def switch(self, separator: Separator) -> None:
        """Use this separator from the next window on."""

    @abstractmethod
    def _note(self, window: Window) -> Any:
        """Called in stream order, for what is to go with the window to its job."""

    @abstractmethod
    def _start(self, batch: list[tuple[Window, Any]]) -> Future[Done]: ...

    @abstractmethod
    def _shed(self, window: Window) -> Any:
        """The output that stands for a window which there is no time for."""

    def _deliver(self, outputs: list[Any]) -> list[Result]:
        """Called in stream order."""
        return outputs

    # What they use.

    def _arrange(self, separator: Separator, window: int, context: int, batch: int) -> None:
        """`batch` is what suits the separator."""
        if self._waiting:
            self._submit()
        threads = separator.thread_count(self._chosen[1])
        most = MAX_IN_FLIGHT // (2 * threads * window)
        self.separator, self.batch = separator, max(1, min(self._chosen[0] or batch, most))
        self._windower.length, self._windower.context = window, context
        self.hop, self._pool = window - 2 * context, Workers(threads)
        self.load.samples, self.load.seconds, self.load.threads = 0, 0.0, threads
        # Enough that no thread idles while the caller is busy. A live stream must stay prompt.
        jobs = (2 if self._live else 4) * threads
        self._most_jobs = max(1, min(jobs, MAX_IN_FLIGHT // (self.batch * window)))

    def _run(self, job: Callable[..., Done], *arguments: Any) -> Future[Done]:
        return self._pool.submit(job, *arguments)

    # What callers use.

    @property
    def room(self) -> int:
        """Samples to push now without outrunning the threads."""
        jobs = self._most_jobs - (0 if self._live else len(self._jobs))
        windows = jobs * self.batch - len(self._waiting)
        return self._windower.missing + (windows - 1) * self.hop if windows > 0 else 0

    @property
    def busy(self) -> bool:
        """Whether results will come without more input."""
        return bool(self._jobs or (self._waiting and self._eager))

    def push(self, samples: Array) -> None:
        """`samples` is copied, so the caller may use its buffer again."""
        clean, bad = scrubbed(np.asarray(samples, np.complex64))
        self.load.bad_samples += bad
        self.received += len(clean)
        self._arrivals.append((self.received, time.perf_counter()))
        for window in self._windower.push(clean):
            self._queue(window)

    def finish(self) -> None:
        for window in self._windower.finish():
            if self._waiting and self._eager:  # the last window may be shorter than its batch
                self._submit()
            self._waiting.append((window, self._note(window)))
        if self._waiting:
            self._submit()

    def pop(self, timeout: float | None = 0) -> list[Result]:
        """The results that are ready, after waiting up to `timeout` seconds for the first."""
        if self._waiting and self._eager and self._running() < self.load.threads:
            self._submit()
        if self._jobs and timeout != 0:
            wait([self._jobs[0][0]], timeout)
        ready: list[Result] = []
        while self._jobs and self._jobs[0][0].done():
            job, samples, is_shed = self._jobs.popleft()
            ready += self._deliver(job.result().outputs)
            if not is_shed:
                self.load.seconds += job.result().seconds
                self.load.samples += len(samples)
                self._note_latency(max(samples.stop - self.hop, samples.start))
        return ready

    def run(self, pieces: Iterable[Array]) -> Iterator[Result]:
        """All the results of a whole stream."""
        with serial_blas():
            for piece in pieces:
                while len(piece):
                    if room := self.room:
                        self.push(piece[:room])
                        piece = piece[room:]
                    yield from self.pop(0 if room else None)
            self.finish()
            while self.busy:
                yield from self.pop(None)

    def _running(self) -> int:
        return sum(not job.done() for job, *_ in self._jobs)

    def _queue(self, window: Window) -> None:
        behind = max(2 * self.load.threads, LIVE_BACKLOG // (self.batch * self.hop))
        if self._live and not self._waiting and self._running() >= behind:
            self.load.shed_windows += 1
            self._jobs.append((finished(Done([self._shed(window)])), window.kept, True))
            return
        self._waiting.append((window, self._note(window)))
        if len(self._waiting) == self.batch:
            self._submit()

    def _submit(self) -> None:
        batch, self._waiting = self._waiting, []
        samples = range(batch[0][0].kept.start, batch[-1][0].kept.stop)
        self._jobs.append((self._start(batch), samples, False))

    def _note_latency(self, offset: float) -> None:
        while len(self._arrivals) > 1 and self._arrivals[0][0] <= offset:
            self._arrivals.popleft()
        self.load.latency_s = time.perf_counter() - self._arrivals[0][1]
