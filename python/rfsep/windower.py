"""Cuts a stream into overlapping windows whose kept parts join up exactly."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array


class Window(NamedTuple):
    samples: Array
    start: int
    """Where `samples` begins in the stream."""
    keep: slice
    """The part of `samples` that this window answers for."""
    wide: Array
    """`samples` with up to `history` before them and `margin` after."""
    wide_start: int

    @property
    def kept(self) -> range:
        """`keep`, in the stream."""
        return range(self.start + self.keep.start, self.start + self.keep.stop)

    @property
    def before(self) -> Array:
        return self.wide[: self.start - self.wide_start]

    @property
    def after(self) -> Array:
        return self.wide[self.start - self.wide_start + len(self.samples) :]


class Windower:
    """The first window starts with the stream and the last ends with it, so neither is padded.

    Windows start at multiples of `stride`, which divides `context`. With `frames` they neither
    overlap nor reach back. With no `length`, each takes all the samples that have come. A
    window waits for `margin` samples beyond its end, unless the stream ends first.
    """

    def __init__(self, length: int | None, context: int, stride: int, frames: bool = False) -> None:
        self.length, self.context, self.stride, self._frames = length, context, stride, frames
        self.history = self.margin = 0
        self._pieces: list[Array] = []  # from `_first` to `received`
        self._first = self._done = self.received = 0

    @property
    def missing(self) -> int:
        """Samples still to come before there is another window."""
        length = self.length or 2 * self.context + self.stride
        return self._next_start() + length + self.margin - self.received

    def push(self, samples: Array) -> list[Window]:
        """`samples` is copied, and the windows are views of the copy."""
        self.received += len(samples)
        if self.missing > 0:
            self._pieces.append(samples.copy())
            return []
        self._pieces.append(samples)
        self._join_from(max(self._next_start() - self.history, self._first))
        return self._cut_while_missing(0)

    def finish(self) -> list[Window]:
        if self._done == self.received:
            return []
        self._join_from(self._first)
        windows = self._cut_while_missing(self.margin) if self.margin else []
        start = self._next_start()
        if self.length and not self._frames:
            earliest = max(self.received - self.length, self._first)
            start = min(start, earliest + -earliest % self.stride)
        last = (
            [self._cut(start, self.received, self.received)] if self._done < self.received else []
        )
        return windows + last

    def _cut_while_missing(self, most: int) -> list[Window]:
        windows = []
        while self.missing <= most:
            start = self._next_start()
            stop = (
                start + self.length if self.length else self.received // self.stride * self.stride
            )
            windows.append(self._cut(start, stop, stop - (0 if self._frames else self.context)))
        return windows

    def _next_start(self) -> int:
        if self._frames:
            return self._done
        start = self._done - self.context
        return max(start - start % self.stride, self._first + -self._first % self.stride)

    def _join_from(self, start: int) -> None:
        while self._first + len(self._pieces[0]) <= start:
            self._first += len(self._pieces.pop(0))
        self._pieces[0] = self._pieces[0][start - self._first :]
        self._pieces, self._first = [np.concatenate(self._pieces)], start

    def _cut(self, start: int, stop: int, done: int) -> Window:
        held, first, last = self._pieces[0], start - self._first, stop - self._first
        earliest = max(first - self.history, 0)
        keep = slice(self._done - start, done - start)
        window = Window(
            held[first:last],
            start,
            keep,
            held[earliest : last + self.margin],
            self._first + earliest,
        )
        self._done = done
        return window
