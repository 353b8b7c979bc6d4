"""Finds the SOI in one window, with the separator inside the loop.

    FOLLOWING ── the lock ends, or three windows show no SOI ──► SEARCHING
        ▲                                                            │
        └──────────── a lock reaches the end of a window ────────────┘

Whatever following leaves unexplained is searched, so a window may hold several locks: bursts, or
the two sides of an overflow. A window needs only a `Memory` from some earlier one, and not from the
last, so many can run at once.
"""

from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from rfsep.interferers.watch import Watch
from rfsep.receiver.baseband import Tuning
from rfsep.receiver.following import Track, follow
from rfsep.receiver.layout import Layout
from rfsep.receiver.scene import Scene
from rfsep.receiver.searching import Search
from rfsep.receiver.segment import Segment
from rfsep.separators.base import Separator
from rfsep.windower import Window

COAST = 2  # windows without the SOI, after which its synchronisation is still tried


class State(Enum):
    SEARCHING = auto()
    FOLLOWING = auto()


class Memory(NamedTuple):
    """What a window hands on to later ones."""

    tuning: Tuning = Tuning()
    track: Track | None = None
    misses: int = 0
    """Windows since the one that `track` is from."""
    separator: Any = None
    """The separator's own, of the corrected windows."""
    watch: Watch = Watch()
    """Of the interferer in the baseband, for the search."""

    @property
    def is_in_lock(self) -> bool:
        return bool(self.track and not self.misses)

    @property
    def state(self) -> State:
        return State.FOLLOWING if self.track and self.misses <= COAST else State.SEARCHING


def synchronise(
    separator: Separator, layout: Layout, window: Window, tuning: Tuning, memory: Memory
) -> tuple[list[Segment], Memory]:
    """The window's segments, in order."""
    if tuning != memory.tuning and tuning != replace(memory.tuning, search=tuning.search):
        memory = Memory()
    scene = Scene(separator, layout, window, tuning, memory.separator)
    followed, track = None, memory.track
    if track and memory.state is State.FOLLOWING:
        followed, track = follow(scene, track, is_broken=memory.misses > 0) or (None, track)
    search = Search(scene, memory.watch)
    segments = search.beside(followed) + ([followed] if followed else [])
    segments.sort(key=lambda one: one.sync.time(max(one.sure.start, one.keep.start)))

    if not segments:
        return [], Memory(tuning, track, memory.misses + 1, scene.memory, search.watch)
    last = segments[-1]
    if last.possible.stop < last.keep.stop - 1:  # nothing is left of its timing to follow
        track = None
    elif last is not followed:
        track = Track(last.sync)
    return segments, Memory(tuning, track, 0, scene.memory, search.watch)
