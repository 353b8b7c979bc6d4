"""Joins the windows' segments into locks, in stream order.

    UNLOCKED ── a segment, from its first sure period: `acquired` ──► LOCKED ─┐ a segment that
        ▲                                                              │  ▲   │ continues it
        └──── a window with no such segment, or one that is shed ──────┘  └───┘

Each window recovers the carrier for itself, up to the constellation's symmetry. Where two overlap,
their phases show the rotation between them. If timing, phase and frequency do not all agree there,
a slip cannot be ruled out, and a new lock begins.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from rfsep.arrays import NUMPY, as_complex, decibels, power
from rfsep.receiver.reception import Reception
from rfsep.receiver.segment import Segment
from rfsep.waveforms import Waveform
from rfsep.waveforms.orientation import Orientation

TIMING_SYMBOLS = 0.25  # by which two windows may differ and still agree
PHASE_SECTORS = 0.3  # likewise; a wrong rotation needs an error of 0.7
ABUTTING_SECTORS = 0.12  # and where they have no symbols in common, so that the phase may jump
BRIDGED_SYMBOLS = 8  # between two segments, that neither is sure of
TAIL_SYMBOLS = 32  # beyond the last sure one, in case they belong to a packet


class State(Enum):
    UNLOCKED = auto()
    LOCKED = auto()


@dataclass(frozen=True)
class _Placed:
    """A segment in the lock's own numbering and rotation."""

    segment: Segment
    first: int
    """The number of the segment's period 0."""
    turns: int

    @property
    def end(self) -> int:
        """The first of its periods that it cannot give."""
        return min(self.segment.possible.stop, self.segment.keep.stop)


class Stitcher:
    """Periods too noisy to judge are held back, and given only if the lock goes on after them."""

    def __init__(self, waveform: Waveform, packets: bool) -> None:
        self._waveform, self.state = waveform, State.UNLOCKED
        self._tail = math.ceil(TAIL_SYMBOLS / waveform.carriers) if packets else 0
        self._last: _Placed | None = None
        self._was_shed = False
        self._next = 0  # the number of the first period that has not been given

    def push(self, segments: list[Segment], stop: int) -> list[Reception]:
        """Those of a window, which answers for the input up to sample `stop`."""
        self._was_shed = False
        out = [reception for segment in segments for reception in self._take(segment)]
        last = self._last
        if last and last.segment.offset(last.end + 1) < stop:
            out += self.finish()
        return out

    def finish(self) -> list[Reception]:
        """The lock, if there is one, ends here."""
        last, was_locked, self.state = self._last, self.state is State.LOCKED, State.UNLOCKED
        if not (last and was_locked):
            return []
        stop = min(
            last.segment.sure.stop + self._tail,
            last.segment.attempt.periods,
            last.segment.attempt.present.stop,
        )
        return self._give(last, stop if self._tail else 0)

    def shed(self, stop: int) -> list[Reception]:
        """Zeros up to that input sample, if it was shedding that ended the lock."""
        last, is_due = self._last, self.state is State.LOCKED or self._was_shed
        self.state = State.UNLOCKED
        if not (last and is_due):
            return []
        self._was_shed, first = True, self._next
        self._next = max(last.first + round(last.segment.period(stop)), first)
        waveform, bits = self._waveform, self._waveform.bits_per_period
        count = waveform.sample_count(self._next * bits) - waveform.sample_count(first * bits)
        zeros = np.broadcast_to(np.complex64(0), count)
        llr = np.broadcast_to(np.float32(0), (self._next - first) * bits)
        offset = last.segment.offset(first - last.first)
        return [Reception(waveform, first, offset, zeros, zeros, llr, llr, shed=True)]

    def _take(self, segment: Segment) -> list[Reception]:
        last, waveform = self._last, self._waveform
        placed, agrees = self._placed(segment)
        if last and self.state is State.LOCKED and agrees:
            if placed.first + placed.end <= last.first + last.end:
                return []
            out = self._give(last, min(last.end, placed.first + placed.end - last.first))
            self._last = placed
            return out + self._give(placed, min(segment.sure.stop, placed.end))
        begin = max(segment.sure.start + bool(waveform.differential), segment.keep.start)
        stop = min(segment.sure.stop, placed.end)
        if last:  # a window may look back at what the last one gave
            given = last.segment.offset(self._next - last.first)
            begin = max(begin, math.ceil(segment.period(given) - 0.5))
        if begin >= stop:
            return []
        out = self.finish()
        first = max(placed.first, self._next - begin)
        self._last, self._next = replace(placed, first=first), first + begin
        self.state = State.LOCKED
        (reception,) = self._give(self._last, stop)
        return [*out, replace(reception, acquired=True)]

    def _placed(self, segment: Segment) -> tuple[_Placed, bool]:
        """As the last segment predicts it, and whether the two meet and agree."""
        last, waveform = self._last, self._waveform
        if last is None:
            return _Placed(
                segment, round(segment.offset(0) / segment.tuning.ratio / waveform.duration), 0
            ), False
        joint = last.segment.offset(last.end)
        period, sector = segment.period(joint), 2 * np.pi / waveform.constellation.symmetry
        turns = (segment.phase(joint) - last.segment.phase(joint)) / sector + last.turns
        placed = _Placed(segment, last.first + last.end - round(period), round(turns))
        cycles = (segment.cfo - last.segment.cfo) * waveform.duration * segment.tuning.ratio
        gap = max(segment.possible.start, segment.keep.start) - period
        is_overlapped = segment.possible.start < period - BRIDGED_SYMBOLS / waveform.carriers
        agrees = (
            gap < max(BRIDGED_SYMBOLS / waveform.carriers, 1.5)
            and abs(period - round(period)) < TIMING_SYMBOLS / waveform.carriers
            and abs(turns - round(turns)) < (PHASE_SECTORS if is_overlapped else ABUTTING_SECTORS)
            and abs(cycles) < 0.1 * sector / (2 * np.pi)
            and segment.tuning.invert == last.segment.tuning.invert
        )
        return placed, agrees and period > -0.5

    def _give(self, placed: _Placed, stop: int) -> list[Reception]:
        """From the next period that is due, up to this one of the segment's."""
        segment, waveform, begin = placed.segment, self._waveform, self._next - placed.first
        if stop <= begin:
            return []
        attempt, bits, number = segment.attempt, waveform.bits_per_period, self._next
        self._next, part = placed.first + stop, attempt.part(range(begin, stop))
        turn = Orientation(waveform, placed.turns % waveform.constellation.symmetry)
        # Neighbours reach into these periods, and a differential code needs the one before.
        near = min(math.ceil(waveform.reach / waveform.duration) + 1, begin)
        wide = turn.llr(attempt.llr[(begin - near) * bits : (stop + near + 64) * bits])
        own = slice(near * bits, (near + stop - begin) * bits)
        mixture = turn.samples(attempt.mixture[part])
        estimate = turn.samples(attempt.estimate[part])
        residual = mixture[::8] - estimate[::8]
        if not waveform.is_periodic:  # the output has its own grid of samples
            first, start, end = (
                waveform.sample_count(n * bits) for n in (number - near, number, self._next)
            )
            soft = as_complex(waveform.constellation.soft_symbols(wide[None], NUMPY))[0]
            shaped = waveform.shape(soft, first, end - first)[start - first :]
            mixture, estimate = shaped + np.resize(mixture - estimate, len(shaped)), shaped
        offset = segment.offset(begin)
        reception = Reception(
            waveform,
            number,
            offset,
            estimate,
            mixture,
            wide[own],
            waveform.decoded(wide[None])[0, own],
            cfo=segment.cfo,
            clock_error=segment.sync.clock_error,
            phase=segment.phase(offset)
            - placed.turns * 2 * np.pi / waveform.constellation.symmetry,
            gain=segment.sync.gain,
            sinr_db=decibels(waveform.power) - decibels(power(residual)),
            interferer=str(attempt.memory or ""),
        )
        return [reception]
