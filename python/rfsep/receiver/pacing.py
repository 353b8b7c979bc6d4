"""Which windows are measured. A measurement costs half as much as a separation, and a steady
lock needs few of them.
"""

from rfsep.receiver.discriminator import Reading
from rfsep.receiver.lock import Attempt

LONGEST_PAUSE = 5  # windows
MOST_DOUBT = 0.1  # beyond it, losing the SOI would not show in the LLRs alone


class Pacer:
    """The pause between measurements grows with each that finds nothing to correct."""

    def __init__(self) -> None:
        self._latest: Reading | None = None
        self._calm = self._paused = 0

    @property
    def steady(self) -> bool:
        return self._calm > 0

    def note(self, attempt: Attempt, as_planned: bool) -> None:
        calm = as_planned and attempt.doubt < MOST_DOUBT and attempt.good.all()
        self._latest, self._calm = attempt.reading, self._calm + 1 if calm else 0

    def stand_in(self) -> Reading | None:
        """A reading that may serve for the next window; None if that is due to be measured."""
        self._paused = self._paused + 1 if self._paused < min(self._calm // 2, LONGEST_PAUSE) else 0
        return self._latest if self._paused else None
