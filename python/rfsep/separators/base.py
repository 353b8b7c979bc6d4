"""The interface that every separator has, users' own included."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from rfsep.arrays import Floats, Samples
from rfsep.errors import RfsepError
from rfsep.threads import core_count
from rfsep.waveforms import Waveform


class Separation(NamedTuple):
    estimate: Samples
    """The SOI, in the shape of the input."""
    llr: Floats | None = None
    """`[batch, bits]`, positive for 1. Without them, a matched filter reads the estimate."""


class Separator(ABC):
    """Windows of a mixture in, the SOI out. Output sample n estimates input sample n.

    The SOI is synchronised and at its nominal power, and each window starts on one of its periods.
    `waveform` is None where the SOI is known only from a recording.
    """

    context: int = 0
    """Samples at each end of a window whose estimates a stream takes from the next window."""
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
    device: str = "cpu"
    batch: int = 1
    """Windows that a thread takes at a time, unless the user chooses."""
    one_by_one: bool = False
    """Whether `separate` is best called for each of those alone, which saves copying them."""
    trained_on: frozenset[str] = frozenset()
    """Fingerprints of the recordings that it learnt from."""
    files: tuple[Path, ...] = ()
    """What it was made from."""

    def __init__(self, waveform: Waveform | None) -> None:
        self.waveform = waveform

    @abstractmethod
    def separate(self, windows: Samples) -> Separation:
        """`windows` is complex64, `[batch, samples]`, and must be left as it is."""

    def prepare(self, length: int, batch: int) -> None:  # noqa: B027
        """Called before a stream starts, so that set-up does not delay its first window."""

    @property
    def stride(self) -> int:
        return math.lcm(self.alignment, self.waveform.period if self.waveform else 1)

    def padded_length(self, count: int) -> int:
        return self.fixed_length or count + -count % self.granule

    def layout(self, window: int, frames: bool = False) -> tuple[int, int]:
        """The window length and context to use when `window` is asked for."""
        if frames:
            if window > self.padded_length(window):
                raise RfsepError(f"the model takes {self.fixed_length} samples, not {window}")
            return window, 0
        if self.fixed_length:
            window = self.fixed_length - self.fixed_length % self.stride
        context = self.context + -self.context % self.stride
        if window % self.stride or window <= 2 * context:
            raise RfsepError(
                f"window must be a multiple of {self.stride} and more than {2 * context} "
                f"(twice this separator's context), not {window}"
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
