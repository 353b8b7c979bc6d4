"""The interface that every separator has, users' own included."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import Floats, Samples
from rfsep.errors import RfsepError
from rfsep.threads import core_count
from rfsep.waveforms import Waveform


class Separation(NamedTuple):
    estimate: Samples
    """The SOI, in the shape of the input."""
    llr: Floats | None = None
    """`[batch, bits]`, positive for 1. Without them, a matched filter reads the estimate."""


class Place(NamedTuple):
    """Where a window stands in its stream."""

    start: int = 0
    before: Samples = np.empty(0, np.complex64)
    after: Samples = np.empty(0, np.complex64)
    """Up to the separator's `margin` of samples to each side, as far as the stream has them."""
    memory: Any = None
    """What `observe` returned for this window."""
    is_frame: bool = False

    def around(self, count: int) -> tuple[Samples, Samples]:
        """Up to that many samples to each side."""
        count = max(count, 0)
        return self.before[max(len(self.before) - count, 0) :], self.after[:count]

    @staticmethod
    def frame(separator: "Separator", samples: Samples) -> "Place":
        return Place(memory=separator.observe(samples, 0, None), is_frame=True)


class Separator(ABC):
    """Windows of a mixture in, the SOI out. Output sample n estimates input sample n.

    The SOI is synchronised and at its nominal power, and each window starts on one of its periods,
    if those are whole samples. LLRs are of the points' labels, before any differential decoding.
    `waveform` is None where the SOI is known only from a recording.
    """

    context: int = 0
    """Samples at each end of a window whose estimates a stream takes from the next window."""
    margin: int = 0
    """Samples beyond each end of a window that `separate_at` is shown. They add latency."""
    alignment: int = 1
    """Windows start at multiples of this."""
    granule: int = 1
    """Windows are padded with zeros to a multiple of this length."""
    fixed_length: int | None = None
    """The only window length that the separator takes, if it is that strict."""
    thread_safe: bool = False
    """Whether `separate` may run on several threads at once."""
    remodulates: bool = False
    """Whether the estimate is just the soft symbols of its LLRs, modulated."""
    extrapolates: bool = False
    """Whether a frame is given `context` predicted samples at each end, in place of silence."""
    sheds_to_input: bool = False
    """Whether a window that there is no time for comes out as it went in, and not as zeros."""
    device: str = "cpu"
    batch: int = 1
    """Windows that a thread takes at a time, unless the user chooses."""
    one_by_one: bool = False
    """Whether each of those goes to `separate_at` alone, which also saves copying them."""
    trained_on: frozenset[str] = frozenset()
    """Fingerprints of the recordings that it learnt from."""
    files: tuple[Path, ...] = ()
    """What it was made from."""

    def __init__(self, waveform: Waveform | None) -> None:
        self.waveform = waveform

    @abstractmethod
    def separate(self, windows: Samples) -> Separation:
        """`windows` is complex64, `[batch, samples]`, and must be left as it is."""

    def separate_at(self, window: Samples, place: Place) -> Separation:
        """`separate` for a batch of one, with what a stream can tell about it."""
        return self.separate(window)

    def clean_at(self, window: Samples, place: Place) -> tuple[Separation, Samples | None]:
        """`separate_at`, and the window less the interferer if that was demodulated.

        Unlike the estimate, those samples show how the SOI differs from its model.
        """
        return self.separate_at(window, place), None

    def margin_for(self, memory: Any) -> int:
        """As much of `margin` as it will use, given what `observe` returned."""
        return self.margin

    def each_alone(self, windows: Samples) -> Separation:
        """`separate`, for a separator that does its work in `separate_at` and gives LLRs."""
        rows = (self.separate_at(row[None], Place.frame(self, row)) for row in windows)
        return Separation(*map(np.concatenate, zip(*rows, strict=True)))

    def observe(self, window: Samples, start: int, memory: Any) -> Any:
        """Learn from each window in stream order, before it is separated on any thread.

        `memory` is what this returned for the window before, or None. It must not be changed.
        As a string, it says what is known of the interferer.
        """
        return None

    def suit(self, length: int, lone: bool) -> None:  # noqa: B027
        """Called first, for windows of this length. It may choose another `device` or `batch`.

        `lone` windows come one at a time, as a live stream's do.
        """

    def prepare(self, length: int, batch: int) -> None:  # noqa: B027
        """Called before a stream starts, so that set-up does not delay its first window."""

    @property
    def stride(self) -> int:
        waveform = self.waveform
        return math.lcm(self.alignment, waveform.period if waveform and waveform.is_periodic else 1)

    def padded_length(self, count: int) -> int:
        return self.fixed_length or count + -count % self.granule

    def layout(self, window: int, frames: bool = False) -> tuple[int, int]:
        """The window length and context to use when `window` is asked for."""
        if frames:
            if window > self.padded_length(window):
                raise RfsepError(f"the model takes {self.fixed_length} samples, not {window}")
            return window, 0
        window = (self.fixed_length or window) // self.stride * self.stride
        context = self.context
        if self.waveform and (self.waveform.differential or not self.waveform.is_periodic):
            context = max(context, self.waveform.context)  # a window's first symbol is no good
        context += -context % self.stride
        if window <= 2 * context:
            raise RfsepError(
                f"window must be at least {2 * context + self.stride} "
                "(more than twice this separator's context)"
            )
        return window, context

    def thread_count(self, wanted: int = 0) -> int:
        """Two threads keep a GPU busy: one copies while the other computes."""
        if not self.thread_safe:
            return 1
        return wanted or (core_count() if self.device == "cpu" else 2)


class Passthrough(Separator):
    """No separation: the matched filter gets the mixture as it is."""

    thread_safe, batch, one_by_one = True, 4, True

    def __init__(self, waveform: Waveform | None) -> None:
        super().__init__(waveform)
        self.context = waveform.context if waveform else 0

    def separate(self, windows: Samples) -> Separation:
        return Separation(windows)
