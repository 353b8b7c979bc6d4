"""The shape of anything that turns a stream into results on its own threads."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from rfsep.arrays import Array, Samples, scrubbed
from rfsep.separators.base import Separator
from rfsep.threads import serial_blas

Result = TypeVar("Result")


@dataclass
class Load:
    """What a pipeline has done so far."""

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


class Pipeline(ABC, Generic[Result]):
    """`push` samples while there is `room`, `pop` results in order, and `finish` at the end."""

    separator: Separator
    hop: int
    """New samples to a window."""
    batch: int = 1

    def __init__(self) -> None:
        self.load = Load()
        self.received = 0
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=1 << 16)

    @property
    @abstractmethod
    def room(self) -> int:
        """Samples to push now without outrunning the threads."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether results will come without more input."""

    @abstractmethod
    def switch(self, separator: Separator) -> None:
        """Use this separator from the next window on."""

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def pop(self, timeout: float | None = 0) -> list[Result]:
        """The results that are ready, after waiting up to `timeout` seconds for the first."""

    @abstractmethod
    def _accept(self, samples: Samples) -> None: ...

    def push(self, samples: Array) -> None:
        """`samples` is copied, so the caller may use its buffer again."""
        clean, bad = scrubbed(np.asarray(samples, np.complex64))
        self.load.bad_samples += bad
        self.received += len(clean)
        self._arrivals.append((self.received, time.perf_counter()))
        self._accept(clean)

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

    def _note_latency(self, offset: float) -> None:
        while len(self._arrivals) > 1 and self._arrivals[0][0] <= offset:
            self._arrivals.popleft()
        self.load.latency_s = time.perf_counter() - self._arrivals[0][1]
