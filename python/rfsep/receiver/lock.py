"""One synchronisation hypothesis: it plans corrections, and learns from what they leave."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfsep.arrays import Array, Floats, Samples
from rfsep.receiver.acquisition import Guess
from rfsep.receiver.correction import BLOCK, Correction
from rfsep.receiver.discriminator import KNOT, Reading
from rfsep.receiver.gain_step import GainStep
from rfsep.receiver.track import UNIT, Track
from rfsep.waveforms import Waveform

PHASE_WANDERS = (1e-3, 2e-2, 0.3, 5.0)  # square radians: from a crystal to a poor synthesiser
STRONGEST_INTERFERER = 1e7  # 70 dB; beyond it, the SOI would be found in rounding errors
COARSE_SYMBOL = 16  # samples; symbols this long need timing only to the nearest sample


@dataclass(frozen=True)
class Attempt:
    """A window corrected, separated and measured."""

    correction: Correction
    estimate: Samples
    llr: Floats
    reading: Reading
    measured: bool = True
    """If not, `reading` is that of an earlier window."""
    usual: float = 0.0
    """The agreement that this lock has had. A sharp fall may be a slip into a false lock."""

    @property
    def times(self) -> Array:
        return self.correction.start + KNOT * (np.arange(len(self.reading.level)) + 0.5)

    @cached_property
    def usable(self) -> Array:
        """The knots whose decisions are good enough to steer by."""
        reading = self.reading
        return np.asarray(
            (reading.confidence > 0.3) & (reading.agreement > -1) & (reading.misplaced < 2.5)
        )

    @cached_property
    def good(self) -> Array:
        """The knots that show the SOI, in step."""
        reading, level = self.reading, self.reading.level
        return np.asarray(
            self.usable
            & (reading.agreement > max(1.5, 0.7 * self.usual - 2))
            & (level > 0.72)
            & (level < 1.4)
            & ~reading.absent
        )

    @property
    def evidence(self) -> float:
        """That the SOI is there, in standard deviations above chance."""
        agreement = self.reading.agreement[self.reading.confidence > 0.3]
        return float(agreement.sum() / np.sqrt(max(len(agreement), 1)))

    @property
    def agreement(self) -> float:
        """That of the good knots."""
        return float(self.reading.agreement[self.good].mean())

    @cached_property
    def locked(self) -> bool:
        misplaced = self.reading.misplaced[self.good]
        return self.reading.residual_power < STRONGEST_INTERFERER and bool(
            len(misplaced) and self.evidence > 5 and misplaced.sum() < 3 * len(misplaced) ** 0.5
        )

    @property
    def convincing(self) -> bool:
        """Enough for a new lock. The best of a search reaches 5 deviations by chance, and one of an
        interferer's packets may look like the SOI for a few knots.
        """
        return self.locked and self.evidence > 7.5 and bool(self.good.mean() > 0.3)

    @property
    def certain(self) -> bool:
        """Enough for a new lock without a second window: more than packets could fake."""
        run = np.ones(min(5, len(self.good)))
        clear = self.good & (self.reading.agreement > 4)
        return bool(np.convolve(clear, run).max() == len(run) or self.good.sum() > 12)

    @property
    def poor_end(self) -> int:
        """How many knots follow the last good one."""
        return int(np.logical_and.accumulate(~self.good[::-1]).sum())

    @property
    def doubt(self) -> float:
        return 1 - float(self.reading.confidence.mean())


class Lock:
    """Times count samples at the SOI's own clock, with its periods starting at multiples."""

    def __init__(self, waveform: Waveform, guess: Guess, at: float, delay: float) -> None:
        """`guess` holds at time `at`, when the raw stream is `delay` samples ahead of that."""
        self._symbol = waveform.period / waveform.carriers
        self._delay_tolerance = 1.1 if self._symbol >= COARSE_SYMBOL else 0.035 * self._symbol
        self.phase = Track(at, guess.phase, 2 * np.pi * guess.cfo, (2.0, 0.1), PHASE_WANDERS)
        self.delay = Track(at, delay, guess.clock_error, (0.6, 1e-3), (1e-4,))
        self.gain, self.dc = guess.gain, guess.dc
        self.equaliser: Array | None = None
        self.step: GainStep | None = None
        self.usual = 0.0
        self._updates, self._dc_scatter = 0, 0.0

    def with_gain(self, factor: float, dc_factor: float = 1.0) -> "Lock":
        other = copy.deepcopy(self)
        other.dc *= dc_factor
        other.gain, other.usual, other._updates = self.gain * factor, 0.0, 0
        return other

    def after(self, step: GainStep) -> "Lock":
        other = self.with_gain(step.factor, step.factor)
        other.step, other.usual = step, self.usual
        return other

    def continues_as(self, other: "Lock", time: int) -> bool:
        """Whether the two agree at this time, so that no symbol was lost or turned between them."""
        at = np.array([time])
        turn = np.angle(np.exp(1j * (other.phase(at) - self.phase(at))))
        slip = other.delay(at) - self.delay(at)
        return bool(abs(turn) < 0.3 and abs(slip) < 2 * self._delay_tolerance)

    def plan(self, start: int, length: int) -> Correction:
        edges = Correction.edges(start, length)
        delays = self.delay(edges[1:] - BLOCK / 2)
        if self._symbol >= COARSE_SYMBOL and np.ptp(delays) < 1.2:
            delays = np.full_like(delays, np.rint(delays.mean()))
        return Correction(
            start, length, delays, self.phase(edges), self.gain, self.dc, self.equaliser, self.step
        )

    def mismatch(self, correction: Correction) -> float:
        """How far a correction is from what is now believed: 1 is as much as models allow for."""
        now = self.plan(correction.start, correction.length)
        return max(
            float(abs(now.phases - correction.phases).max()) / np.radians(7),
            float(abs(now.delays - correction.delays).max()) / self._delay_tolerance,
            abs(20 * np.log10(now.gain / correction.gain)) / 1.0,
            abs(now.dc - correction.dc) / (0.15 * now.gain),
        )

    def remember(self, attempt: Attempt) -> None:
        """Take a window that has been accepted as a sample of what is usual."""
        self.usual += (attempt.agreement - self.usual) * (0.3 if self.usual else 1)

    def learn(self, attempt: Attempt) -> None:
        """In place of anything learnt from that window before."""
        reading, correction = attempt.reading, attempt.correction
        # The good knots alone, unless they are too few to speak for the window.
        knots, weights = attempt.good, reading.phase_information
        if not attempt.locked or weights[knots].sum() < 0.25 * weights[attempt.usable].sum():
            knots = attempt.usable
        # Past the first large error, the phase may have slipped a quarter turn.
        large = knots & (abs(reading.phase) > 0.5) & (reading.phase_information > 100)
        knots = knots & (large.cumsum() < 3)
        times = attempt.times[knots]
        if not len(times):
            return
        # A large error reads too small, so it is also given a large variance.
        turn, information = reading.phase[knots], reading.phase_information[knots]
        variance = 1 / information + (0.4 * turn) ** 2 + 1e-4
        self.phase.update(correction.start, times, correction.phase_at(times) + turn, variance)

        # Timing moves slowly, and needs a longer memory: four knots make one measurement.
        weights = reading.delay_information[knots]
        groups = np.arange(0, len(times), 4)
        total = np.add.reduceat(weights, groups)
        when, applied, error = (
            np.add.reduceat(weights * one, groups) / total
            for one in (times, correction.delay_at(times), reading.delay[knots])
        )
        variance = 1 / total + (0.3 * error) ** 2 + (0.004 * self._symbol) ** 2
        self.delay.update(correction.start, when, applied + error, variance)

        level = float(np.average(reading.level[knots], weights=information))
        trust = information.sum() / (information.sum() + 300)
        step = float(np.clip(correction.gain * level / self.gain, 0.3, 3)) ** trust
        self.gain *= step
        self._learn_dc(correction.dc + reading.dc - self.dc, correction.length, 0.9 < step < 1.1)

    def _learn_dc(self, error: complex, length: int, same_gain: bool) -> None:
        """The offset is averaged for long, but a radio's gain step may move it."""
        usual = same_gain and (self._updates < 3 or abs(error) ** 2 < 8 * self._dc_scatter)
        self._updates = self._updates + 1 if usual else 1
        if usual:
            self._dc_scatter += (abs(error) ** 2 - self._dc_scatter) / min(
                self._updates - 1 or 1, 8
            )
        self.dc += error * max(1 / self._updates, 0.1) * min(length / UNIT, 1)
