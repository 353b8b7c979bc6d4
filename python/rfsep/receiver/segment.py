"""A run of periods in lock, as one window found it."""

from dataclasses import dataclass

import numpy as np

from rfsep.receiver.attempt import Attempt
from rfsep.receiver.baseband import Tuning
from rfsep.receiver.sync import Sync


@dataclass(frozen=True)
class Segment:
    """Ranges count the periods of `attempt`."""

    attempt: Attempt
    sync: Sync
    """As it was measured, which is within the models' tolerance of what the attempt used."""
    tuning: Tuning
    sure: range
    possible: range
    keep: range
    """Those that the window answers for."""

    def times(self, periods: range) -> tuple[float, float]:
        return self.sync.time(periods.start), self.sync.time(periods.stop)

    @property
    def explained(self) -> tuple[float, float]:
        """The times that need no search. Doubtful periods beside a break may be another lock's."""
        start = self.possible.start if self.possible.start <= self.keep.start else self.sure.start
        stop = self.possible.stop if self.possible.stop >= self.keep.stop else self.sure.stop
        return self.times(range(start, stop))

    def offset(self, period: float) -> float:
        """The input sample at which that period starts."""
        return self.sync.time(period) * self.tuning.ratio

    def period(self, offset: float) -> float:
        return self.sync.period(offset / self.tuning.ratio)

    @property
    def cfo(self) -> float:
        """In cycles an input sample, in the middle of the lock."""
        middle = (self.sure.start + self.sure.stop) / 2 * self.sync.spacing
        return self.tuning.input_frequency(self.sync.cfo + self.sync.drift * middle)

    def phase(self, offset: float) -> float:
        """The carrier's at that input sample, with the front end's own mixing put back."""
        mixed = self.tuning.sign * 2 * np.pi * (self.tuning.offset * offset % 1)
        return float(self.sync.phase_at(np.array(offset / self.tuning.ratio))) + mixed
