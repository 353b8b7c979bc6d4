"""Finds the SOI and follows it, one window a step, with the separator inside the loop."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from rfsep.arrays import decibels
from rfsep.errors import RfsepError
from rfsep.receiver.acquisition import SPAN
from rfsep.receiver.buffer import SampleBuffer
from rfsep.receiver.correction import MARGIN, Correction
from rfsep.receiver.discriminator import KNOT, Discriminator, Reading
from rfsep.receiver.echoes import inverse_response
from rfsep.receiver.gain_step import find_gain_step
from rfsep.receiver.hypotheses import hypotheses
from rfsep.receiver.lock import Attempt, Lock
from rfsep.receiver.pacing import Pacer
from rfsep.receiver.reception import Reception
from rfsep.separators.base import Place, Separator
from rfsep.separators.checked import clock_for, separate_rows
from rfsep.threads import Workers
from rfsep.waveforms import Waveform

COAST = 8 * SPAN  # samples for which a lost lock is still worth trying
MAX_DEPTH = 4  # windows in flight; each is planned from that much further back


class Synchroniser:
    """Windows are planned from the tracks and run ahead on threads. Each is then checked, and
    done again if it was planned badly.

    The end of a window that shows no SOI is held back. It may be a burst of interference, and is
    released if the next window is in lock. If not, acquisition starts again from there. The
    whole first window of a doubtful lock is held back likewise, and dropped if the next fails.
    """

    def __init__(self, waveform: Waveform, buffer: SampleBuffer, window: int) -> None:
        self._waveform, self._buffer, self._asked = waveform, buffer, window
        self._discriminator = Discriminator(waveform)
        self._lock: Lock | None = None
        self._jobs: deque[Future[Attempt]] = deque()
        self._held: list[Reception] = []
        self._planned = self._lost_at = self._windows = 0
        self._echo_pause = 1
        self._timing = threading.Lock()
        self.seconds = 0.0
        self.locked = self.on_trial = self.ended = False
        self.done = 0
        """All before this time has been released, held or given up."""

    def use(self, separator: Separator, threads: int) -> None:
        self.window, self._context = separator.layout(self._asked)
        if self.window % KNOT:
            raise RfsepError(
                f"the receiver's window must be a multiple of {KNOT}, not {self.window}"
            )
        separator.prepare(separator.padded_length(self.window), 1)
        self.separator, self.hop = separator, self.window - 2 * self._context
        self.depth = min(2 * threads, MAX_DEPTH)
        self._pool = Workers(threads)
        self._forget_jobs()

    @property
    def backlog(self) -> int:
        """Samples that have come and have not been dealt with."""
        return self._buffer.end - self.done - self._delay()

    def needs(self, live: bool) -> int:
        """The backlog that the next step wants. A file's results must not depend on timing."""
        ahead = 0 if live else (self.depth - 1) * self.hop
        return (
            MARGIN
            + KNOT // 8
            + (self.window - self._context + ahead if self.locked else max(self.window, SPAN))
        )

    def step(self) -> list[Reception]:
        receptions = self._follow() if self.locked else self._search()
        self._buffer.drop_before(self.done + self._delay() - 2 * max(self.window, SPAN))
        return receptions

    def skip(self, count: int) -> list[Reception]:
        """Give up this many samples, and keep the lock on trust."""
        start, self.done = self.done, self.done + count
        if self.on_trial:
            self._unlock()
        self._forget_jobs()
        if not self.locked:
            return []
        waveform, released, self._held = self._waveform, self._held, []
        samples = np.broadcast_to(np.complex64(0), count)
        llr = np.broadcast_to(np.float32(0), waveform.bit_count(count))
        offset = (start + self._delay()) * self._buffer.ratio
        return [*released, Reception(start, offset, samples, llr, llr, shed=True)]

    def _delay(self) -> int:
        return round(self._lock.delay.roughly(self.done)) if self._lock else 0

    def _forget_jobs(self) -> None:
        while self._jobs:
            self._jobs.pop().cancel()
        self._planned, self._pacer = self.done, Pacer()

    def _start_for(self, time: int, delay: float) -> int:
        """The window that covers `time`, kept inside the stream where it can be."""
        start, stride = time - self._context, self.separator.stride
        if self.ended:
            latest = int(self._buffer.end - delay) - self.window
            start = min(start, latest + -latest % stride)
        return max(start - start % stride, 0)

    def _attempt(self, correction: Correction, stand_in: Reading | None = None) -> Attempt:
        clock = clock_for(self.separator)
        began, rotation = clock(), correction.rotation()
        window = correction.delayed(self._buffer.read)
        window *= rotation
        (estimate,), (llr,) = separate_rows(self.separator, window[None], True, Place())
        estimate, llr = estimate[: len(window)], llr[: self._waveform.bit_count(len(window))]
        judge = self._discriminator
        decided = estimate if self.separator.remodulates else judge.remodulate(llr)
        renewed = stand_in and judge.renewed(stand_in, window, decided, llr)
        reading = renewed or judge.read(window, decided, llr, rotation)
        with self._timing:
            self.seconds += clock() - began
        return Attempt(correction, estimate, llr, reading, measured=not renewed)

    def _redo(self, correction: Correction, usual: float = 0.0) -> Attempt:
        # Through the pool, since not every separator may run on two threads.
        return replace(self._pool.submit(self._attempt, correction).result(), usual=usual)

    def _settle(self, lock: Lock, attempt: Attempt, tries: int) -> Attempt:
        """Learn from the window, and do it again until that changes little."""
        for remaining in reversed(range(tries + 1)):
            lock.learn(attempt)
            if not remaining or lock.mismatch(attempt.correction) < 1:
                break
            attempt = self._redo(lock.plan(attempt.correction.start, self.window), lock.usual)
        return attempt

    def _follow(self) -> list[Reception]:
        lock, delay = self._lock, self._delay()
        assert lock
        while len(self._jobs) < self.depth:
            start = self._start_for(self._planned, delay)
            stop = start + self.window + delay + MARGIN
            if self._jobs and (
                self._planned + delay >= self._buffer.end if self.ended else stop > self._buffer.end
            ):
                break
            job = lock.plan(start, self.window), None if self.ended else self._pacer.stand_in()
            self._jobs.append(self._pool.submit(self._attempt, *job))
            self._planned = self._stop_for(start, delay)
        attempt = planned = replace(self._jobs.popleft().result(), usual=lock.usual)
        if not attempt.measured and self._pacer.steady:
            return self._release(attempt, self.done, acquired=False)
        tolerance = 3 if attempt.locked else 1
        if not attempt.measured or lock.mismatch(attempt.correction) > tolerance:
            attempt = self._redo(lock.plan(attempt.correction.start, self.window), lock.usual)
        lock, attempt = self._try_gain_step(lock, attempt)
        if attempt.locked:
            attempt = self._settle(lock, attempt, tries=3)
        if not (attempt.convincing if self.on_trial else attempt.locked):
            self._unlock()
            return []
        self.on_trial = False
        self._pacer.note(attempt, as_planned=attempt is planned)
        return self._release(self._try_equaliser(lock, attempt), self.done, acquired=False)

    def _unlock(self) -> None:
        if not self.on_trial:
            self.done = self._lost_at = self._held[0].start if self._held else self.done
        self.locked, self.on_trial, self._held = False, False, []
        self._forget_jobs()

    def _stop_for(self, start: int, delay: float) -> int:
        """Where the trusted part of a window ends."""
        period = self._waveform.period
        end = round(self._buffer.end - delay) + period // 16  # a symbol does without that much
        if self.ended and start + self.window >= end - end % period:
            return end - end % period
        return start + self.window - self._context

    def _try_gain_step(self, lock: Lock, attempt: Attempt) -> tuple[Lock, Attempt]:
        """A window that goes bad where its power steps may be mended by undoing the step."""
        start, poor = attempt.correction.start, attempt.poor_end * KNOT
        if not 0 < poor < self.window:
            return lock, attempt
        first = start + self._delay()
        if step := find_gain_step(self._buffer.read(first, self.window), first, self.window - poor):
            other = lock.after(step)
            trial = self._redo(other.plan(start, self.window), lock.usual)
            if trial.locked and trial.good[-attempt.poor_end :].mean() > 0.6:
                self._lock = other
                self._forget_jobs()
                return other, trial
        return lock, attempt

    def _try_equaliser(self, lock: Lock, attempt: Attempt) -> Attempt:
        """Equalising the SOI gives the interferer echoes, so it has to prove its worth."""
        self._windows += 1
        if self._windows % self._echo_pause or attempt.doubt < 1e-4:
            return attempt
        self._echo_pause = min(2 * self._echo_pause, 64)
        correction = attempt.correction
        response = inverse_response(attempt.reading, self._waveform, correction.cfo)
        if response is None:
            return attempt
        if correction.equaliser is not None:
            response = response * correction.equaliser
        trial = self._redo(replace(correction, equaliser=response))
        if not (trial.locked and trial.doubt < 0.95 * attempt.doubt):
            return attempt
        lock.equaliser, self._echo_pause = response, 2
        self._forget_jobs()
        return trial

    def _search(self) -> list[Reception]:
        """The first hypothesis that is as good as the lock that was lost, or else the best."""
        old, found = self._lock if self.done - self._lost_at < COAST else None, []
        for ladder in hypotheses(self._waveform, self._buffer, self._lock, bool(old), self.done):
            for lock in ladder:
                start = self._start_for(self.done + self._context, lock.delay.roughly(self.done))
                attempt = self._redo(lock.plan(start, self.window))
                if attempt.evidence > 2.5 and attempt.usable.any():
                    attempt = self._settle(lock, attempt, tries=5)
                ahead = attempt.times[attempt.good & (attempt.times > self.done)]
                if attempt.convincing and len(ahead):
                    found.append((attempt, lock, max(int(ahead[0]) - KNOT // 2, self.done)))
                    break
            if found and found[-1][0].agreement > 0.85 * (old.usual if old else 0):
                break
        if not found:
            rest = max(self.backlog, 0)
            step = max(self.window, SPAN) // (2 * KNOT) * KNOT  # overlapped, so no start is missed
            self.skip(step if rest > SPAN else rest + -rest % KNOT)
            return []
        attempt, self._lock, begin = max(found, key=lambda one: one[0].evidence)
        self.locked, self._windows, self._echo_pause = True, 0, 1
        unbroken = (
            old is not None and begin == self._lost_at and old.continues_as(self._lock, begin)
        )
        self.on_trial = not (unbroken or attempt.certain)
        if self.on_trial:
            self._lost_at = -COAST
        return self._release(attempt, begin, acquired=not unbroken)

    def _release(self, attempt: Attempt, begin: int, acquired: bool) -> list[Reception]:
        start, knots = attempt.correction.start, np.arange(len(attempt.good))
        stop = max(self._stop_for(start, self._delay()), begin)
        gone = attempt.reading.absent & (attempt.times > begin) & (attempt.times < stop)
        last = int(knots[attempt.good & (gone.cumsum() == 0)].max(initial=-1)) + 1
        if stop > start + self.window - self._context and not gone.any():
            last += 2  # at the stream's end, a doubtful knot is more likely chance than a fault
        trusted = begin if self.on_trial else min(max(start + KNOT * last, begin), stop)
        released = []
        if trusted > begin:
            released, self._held = [*self._held, self._part(attempt, begin, trusted, acquired)], []
        if stop > trusted:
            self._held.append(self._part(attempt, trusted, stop, acquired and not released))
        self.done = stop
        assert self._lock
        self._lock.remember(attempt)
        if gone.any():
            self._unlock()
        elif not self._jobs:
            self._planned = stop
        return released

    def _part(self, attempt: Attempt, begin: int, end: int, acquired: bool) -> Reception:
        waveform, correction, lock = self._waveform, attempt.correction, self._lock
        assert lock
        first, last = begin - correction.start, end - correction.start
        bits = slice(waveform.bit_count(first), waveform.bit_count(last))
        now, later = lock.delay(np.array([begin, begin + KNOT]))
        return Reception(
            start=begin,
            offset=(begin + now) * self._buffer.ratio,
            estimate=attempt.estimate[first:last],
            symbol_llr=attempt.llr[bits],
            llr=attempt.llr[bits],
            cfo=correction.cfo,
            clock_error=(later - now) / KNOT,
            phase=float(correction.phase_at(np.array(begin))),
            gain=correction.gain,
            sinr_db=-decibels(attempt.reading.residual_power),
            acquired=acquired,
        )
