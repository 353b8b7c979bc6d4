"""One window of the stream, as following and searching both see it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rfsep.receiver.baseband import Baseband, Tuning
from rfsep.receiver.layout import Layout
from rfsep.receiver.segment import Segment
from rfsep.receiver.settling import EDGE, Settled, Stretch
from rfsep.receiver.sync import Sync
from rfsep.separators.base import Separator
from rfsep.windower import Window


@dataclass
class Scene:
    """Times are the baseband's."""

    separator: Separator
    layout: Layout
    window: Window
    tuning: Tuning
    memory: Any
    """The separator's, as of the latest segment."""

    def __post_init__(self) -> None:
        window, ratio = self.window, self.tuning.ratio
        self.start, self.stop = window.start / ratio, (window.start + len(window.samples)) / ratio
        self.keep = window.kept.start / ratio, window.kept.stop / ratio

    @cached_property
    def baseband(self) -> Baseband:
        return self._baseband_from(self.start - self.layout.margin)

    @cached_property
    def with_history(self) -> Baseband:
        return self._baseband_from(0)

    def _baseband_from(self, time: float) -> Baseband:
        first = max(math.floor(time * self.tuning.ratio) - self.window.wide_start, 0)
        return Baseband.of(self.window.wide[first:], self.window.wide_start + first, self.tuning)

    def stretch(self, baseband: Baseband, length: int, *times: float) -> Stretch:
        return Stretch(self.separator, self.memory, baseband, length, *times)

    def framed(self, sync: Sync, start: float, length: int) -> Sync:
        """Stated at about `start`, but so that `length` samples lie in the stream if they can."""
        window, ratio, spacing = self.window, self.tuning.ratio, sync.spacing
        stop = (window.wide_start + len(window.wide)) / ratio
        start = min(start, stop - (sync.waveform.periods(length) - EDGE) * spacing)
        return sync.moved(max(start, window.wide_start / ratio + (1 - EDGE) * spacing))

    def segment(self, settled: Settled, start: float, stop: float) -> Segment:
        """Which answers for the periods between those times."""
        done, sync = settled.attempt, settled.fit.sync
        self.memory = done.memory
        keep = range(math.floor(sync.period(start)), math.ceil(sync.period(stop)))
        sure, possible = (
            range(max(one.start, done.present.start), min(one.stop, done.present.stop))
            for one in (settled.fit.lock.sure, settled.fit.lock.possible)
        )
        return Segment(done, sync, self.tuning, sure, possible, keep)
