"""Finds the SOI in one window, with the separator inside the loop.

    FOLLOWING ──── no lock ────► SEARCHING
        ▲                            │
        └── a lock reaches the end ──┘

A window that is FOLLOWING starts from the synchronisation that an earlier one predicts. Whatever
that leaves unexplained is searched, so a window may hold several locks: bursts, or the two sides
of an overflow. A window needs only a `Memory` from some earlier one, so many can run at once.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rfsep.arrays import SILENT, power
from rfsep.interferers.watch import Watch, watched
from rfsep.receiver.acquisition import FEWEST_SYMBOLS, Candidate, acquire
from rfsep.receiver.attempt import Attempt, attempt, cleanest_symbols
from rfsep.receiver.baseband import Baseband, Tuning
from rfsep.receiver.echoes import equaliser
from rfsep.receiver.identity import has_constant_envelope, identify, true_alias
from rfsep.receiver.layout import Layout, receivable
from rfsep.receiver.levelling import dc_offset, without_dc_step, without_gain_step
from rfsep.receiver.lock_test import NEW_LOCK
from rfsep.receiver.segment import Segment
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import Fit, track
from rfsep.receiver.views import DEMODULATED_GAINS, LEVEL, View, band_edge, less_interferer, views
from rfsep.separators.auto import Auto
from rfsep.separators.base import Separator
from rfsep.windower import Window

PASSES = 5  # of the separator over one stretch, at most
LOOSE = 3.0  # the mismatch that is left as it is where every bit is sure
SURE = 1e-3  # the share of doubtful bits under which that is so
COAST = 2  # windows without the SOI, for which its synchronisation is still tried
MOST_SEARCHES = 64  # in a window
DRIFT_GAIN = 0.3  # of the loop that follows the frequency's drift
STRONGEST_INTERFERER = 1e7  # 70 dB; beyond it, the SOI would be found in rounding errors
RECHECK = 32  # windows between checks of the frequency's alias and of the echoes
# Nats a symbol, that a burst needs if it has no preamble to vouch for it: QPSK at 9 dB Es/N0. With
# less, a packet of Wi-Fi's QAM cannot be told from the SOI in noise.
CLEAR_BURST = 0.4
BEYOND_SEARCH = 1.1  # times the search, up to which a lock is taken
EDGE = 1 / 16  # of a period, that it does without at either end of the stream
ALWAYS, SPARE_SYMBOLS = range(1 << 40), 8

Span: TypeAlias = tuple[float, float]


class State(Enum):
    SEARCHING = auto()
    FOLLOWING = auto()


class Memory(NamedTuple):
    """What a window hands on to later ones."""

    tuning: Tuning = Tuning()
    sync: Sync | None = None
    windows: int = 0
    """That `sync` has been followed through."""
    misses: int = 0
    """Windows since the last that ended in lock."""
    was_predicted: bool = False
    """Whether the phase was where it had been expected."""
    separator: Any = None
    """The separator's own, of the corrected windows."""
    watch: Watch = Watch()
    """Of the interferer in the baseband, for the search."""

    @property
    def state(self) -> State:
        return State.FOLLOWING if self.sync and self.misses <= COAST else State.SEARCHING


class _Settled(NamedTuple):
    attempt: Attempt
    fit: Fit
    baseband: Baseband
    """With any step undone."""
    periods: range
    """Those that were looked at."""


class Synchroniser:
    """Of one window. `run` gives its segments in order, and then `memory` is for the next."""

    def __init__(
        self, separator: Separator, layout: Layout, window: Window, tuning: Tuning, memory: Memory
    ) -> None:
        self._separator, self._layout, self._window, self._tuning = (
            separator,
            layout,
            window,
            tuning,
        )
        self._waveform = receivable(separator.waveform)
        if replace(memory.tuning, search=tuning.search) != tuning:
            memory = Memory(tuning)
        self.memory, ratio = memory, tuning.ratio
        self._start = window.start / ratio
        self._keep = window.kept.start / ratio, window.kept.stop / ratio
        self._end = (window.start + len(window.samples)) / ratio

    def run(self) -> list[Segment]:
        followed = self._follow() if self.memory.state is State.FOLLOWING else None
        segments = [followed] if followed else []
        gaps = [(self._keep[0] - self._layout.look_back, self._end)]
        if followed:
            gaps = self._without(gaps, followed.times(followed.possible))
        for _ in range(MOST_SEARCHES):
            if gaps:
                found, explained = self._search(*gaps[0])
                segments, gaps = segments + found, self._without(gaps, explained)
        segments.sort(key=lambda one: one.times(one.sure))
        self._remember(segments, followed)
        return segments

    # The samples.

    def _baseband_from(self, time: float) -> Baseband:
        window = self._window
        first = max(math.floor(time * self._tuning.ratio) - window.wide_start, 0)
        return Baseband.of(window.wide[first:], window.wide_start + first, self._tuning)

    @cached_property
    def _baseband(self) -> Baseband:
        return self._baseband_from(self._start - self._layout.margin)

    @cached_property
    def _with_history(self) -> Baseband:
        return self._baseband_from(0)

    def _framed(self, sync: Sync, start: float, length: int) -> Sync:
        """Stated at about `start`, but so that `length` samples lie within the stream if they can."""
        window, ratio, spacing = self._window, self._tuning.ratio, sync.spacing
        stop = (window.wide_start + len(window.wide)) / ratio
        start = min(start, stop - (self._waveform.periods(length) - EDGE) * spacing)
        return sync.moved(max(start, window.wide_start / ratio + (1 - EDGE) * spacing))

    # FOLLOWING

    def _follow(self) -> Segment | None:
        memory, length = self.memory, self._layout.length
        assert memory.sync
        predicted = sync = self._framed(memory.sync, self._start, length)
        is_next = self._start - memory.sync.at < 2 * length
        if not (is_next and memory.was_predicted):
            sync = self._aligned(sync)
        if not (settled := self._settle(self._baseband, sync, predicted, length)):
            return None
        settled = self._levelled(settled)
        if memory.windows % RECHECK == 0 or memory.misses:
            done, sure = settled.attempt, settled.fit.lock.sure
            check = identify if memory.misses else true_alias
            if check(self._waveform, done.cleaned, done.witness() or done.found, sure).is_alias:
                return None
        if memory.windows % RECHECK == 0 or memory.windows.bit_count() == 1:
            settled = self._equalised(settled)
        return self._segment(settled, *self._keep)

    def _aligned(self, sync: Sync) -> Sync:
        """The phase from the mixture itself, where that shows it, which spares a second pass."""
        mixture = sync.corrected(self._baseband, 0, self._layout.length)[0]
        found = cleanest_symbols(self._waveform, mixture)[1]
        fit = track(sync, sync, found, periods := range(len(found.symbols)))
        if not (fit and fit.lock.evidence > NEW_LOCK and len(fit.lock.possible) > len(periods) / 2):
            return sync
        return replace(fit.sync, gain=sync.gain)

    def _levelled(self, settled: _Settled) -> _Settled:
        """With a step in the radio's DC offset or gain undone, if that makes the lock better."""
        before, fit, baseband, periods = settled
        if len(fit.lock.possible) == len(periods) and before.doubt(periods) < SURE:
            return settled
        levelled = without_dc_step(baseband, before, periods) or without_gain_step(
            baseband, before, fit
        )
        if levelled is None:
            return settled
        trial = self._again(settled, *levelled)
        return trial if trial and trial.fit.lock.evidence > fit.lock.evidence else settled

    def _equalised(self, settled: _Settled) -> _Settled:
        """Equalising the SOI gives the interferer echoes, so it has to prove its worth."""
        before, sure = settled.attempt, settled.fit.lock.sure
        if before.doubt(sure) < SURE or (response := equaliser(before, sure)) is None:
            return settled
        sync = settled.fit.sync.equalised(response)
        trial = self._again(settled, settled.baseband, sync)
        is_better = trial and trial.attempt.doubt(sure) < 0.95 * before.doubt(sure)
        return trial if trial and is_better else settled

    # SEARCHING

    def _without(self, gaps: list[Span], explained: Span) -> list[Span]:
        """What is left of them that reaches into the periods which this window answers for."""
        (start, stop), period = explained, self._waveform.duration
        parts = (part for a, b in gaps for part in ((a, min(b, start)), (max(a, stop), b)))
        return [(a, b) for a, b in parts if min(b, self._keep[1]) - max(a, self._keep[0]) > period]

    def _search(self, first: float, last: float) -> tuple[list[Segment], Span]:
        """New locks in this gap, and the part of it that need not be searched again."""
        for candidate in self._candidates(self._with_history.between(first, last)):
            span = candidate.start, candidate.stop
            if candidate.stop <= self._keep[0] or candidate.start >= self._keep[1]:
                return [], span  # a burst that is another window's
            if segments := self._confirm(candidate, first, last):
                start, stop = segments[-1].times(segments[-1].possible)
                return segments, (min(start, candidate.start), max(stop, candidate.stop))
        return [], (first, last)

    def _candidates(self, baseband: Baseband) -> Iterator[Candidate]:
        waveform, reach = self._waveform, self._tuning.reach
        shortest = max(FEWEST_SYMBOLS * waveform.symbol_length, 2 * waveform.duration)
        if len(baseband.samples) < shortest or power(baseband.samples) < SILENT:
            return
        scale = power(baseband.samples) ** 0.5 / LEVEL
        baseband = replace(baseband, samples=baseband.samples * np.float32(1 / scale))
        for view in self._views(baseband, band_edge(waveform, reach)):
            for candidate in acquire(view, baseband.start, waveform, reach):
                sync = candidate.sync
                if abs(sync.cfo) > BEYOND_SEARCH * reach or candidate.identity.objection:
                    continue
                for gain in view.gains:
                    scaled = replace(sync, gain=sync.gain * scale * gain, dc=sync.dc * scale)
                    yield candidate._replace(sync=scaled)

    def _views(self, baseband: Baseband, edge: float) -> Iterator[View]:
        leak = baseband.carrier_leak()
        yield from views(baseband.samples, leak, edge)
        if isinstance(self._separator, Auto) and len(baseband.samples) > self._layout.short:
            dc = complex(np.mean(baseband.samples * leak.conj()))
            centred = baseband.samples - np.complex64(dc) * leak
            watch = watched(self.memory.watch, centred, 0, None)
            self.memory = self.memory._replace(watch=watch)
            if watch.finding and watch.present:
                rest = less_interferer(centred, watch.finding.structure, edge)
                yield from () if rest is None else [View(rest, dc, gains=DEMODULATED_GAINS)]

    def _confirm(self, candidate: Candidate, first: float, last: float) -> list[Segment]:
        """Its segment in this window, after that in the last if it goes back so far."""
        layout, baseband, (start, stop) = self._layout, self._with_history, self._keep
        present = ALWAYS
        spare = layout.short - (candidate.stop - candidate.start)
        if spare > 3 * layout.context and layout.short < layout.length:
            length = layout.short
            sync = self._framed(candidate.sync, candidate.start - spare / 2, length)
            ends = (round(sync.period(time)) for time in (candidate.start, candidate.stop))
            present = self._around(range(*ends))
            start = candidate.start - spare / 2 + layout.context
            stop = min(candidate.stop + spare / 2 - layout.context, stop)
        else:
            sync, length = self._framed(candidate.sync, self._start, layout.length), layout.length
        limits = (
            first if first > self._keep[0] else -math.inf,
            last if last < self._end else math.inf,
        )
        for _ in range(3):
            if not (settled := self._settle(baseband, sync, sync, length, *limits, present)):
                return []
            done, (sure, possible, evidence) = settled.attempt, settled.fit.lock
            if len(sure) * self._waveform.carriers < FEWEST_SYMBOLS:
                identity = candidate.identity  # the rest of it is in another window
            else:
                identity = identify(
                    self._waveform, done.cleaned, done.witness() or done.found, sure
                )
            if not identity.is_alias:
                break
            sync = identity.moved(settled.fit.sync)
        is_inside = settled.periods.start < possible.start and possible.stop < settled.periods.stop
        is_brief = is_inside and evidence < CLEAR_BURST * len(sure) * self._waveform.carriers
        nearest = done.found.nearest[sure.start : sure.stop]
        if (
            identity.objection
            or identity.is_alias
            or identity.is_ambiguous
            or max(evidence, candidate.evidence) < NEW_LOCK
            or (is_brief and not self._layout.packets)
            or has_constant_envelope(self._waveform, done.mixture[done.part(sure)], nearest)
        ):
            return []
        segment = self._segment(settled := self._equalised(self._levelled(settled)), start, stop)
        if length == layout.short < layout.length or start <= baseband.start + layout.context:
            return [segment]
        if segment.possible.start > segment.keep.start:
            return [segment]
        sync = self._framed(settled.fit.sync, self._start - layout.hop, length)
        # It must be the same signal, and not another burst that happens to share its timing.
        first = (
            candidate.start - layout.context
            if candidate.start > first + layout.context
            else -math.inf
        )
        earlier = self._settle(baseband, sync, sync, length, first)
        if earlier and earlier.fit.sync.time(earlier.fit.lock.possible.stop) < start:
            return [segment]
        return (
            [self._segment(earlier, start - layout.hop, start), segment] if earlier else [segment]
        )

    # Both.

    def _settle(
        self,
        baseband: Baseband,
        sync: Sync,
        prior: Sync,
        length: int,
        first: float = -math.inf,
        last: float = math.inf,
        present: range = ALWAYS,
    ) -> _Settled | None:
        """Separates, measures and corrects until that changes little, between those times."""
        for remaining in reversed(range(PASSES)):
            done = attempt(self._separator, baseband, sync, length, self.memory.separator, present)
            start = math.ceil(sync.period(max(first, baseband.start)) - EDGE)
            stop = math.floor(sync.period(min(last, baseband.stop)) + EDGE)
            periods = range(max(start, 0), min(stop, done.periods))
            if not (
                fit := track(
                    sync, prior, done.found, periods, done.prefix_log_odds(), done.witness()
                )
            ):
                return None
            sure, possible, _ = fit.lock
            fit = fit._replace(sync=replace(fit.sync, dc=dc_offset(done, possible)))
            mismatch, doubt = sync.mismatch(fit.sync, sure), done.doubt(possible)
            is_hidden = sure.start < present.start or sure.stop > present.stop
            is_burst = present is ALWAYS and len(possible) < len(periods) and doubt > SURE
            if remaining and (is_hidden or is_burst):
                sync, present = fit.sync, self._around(possible)
                continue
            if mismatch < (1 if doubt > SURE and remaining else LOOSE):
                is_plausible = power(done.mixture[::16]) < STRONGEST_INTERFERER
                return _Settled(done, fit, baseband, periods) if is_plausible else None
            sync = fit.sync
        return None

    def _again(self, settled: _Settled, baseband: Baseband, sync: Sync) -> _Settled | None:
        done, periods = settled.attempt, settled.periods
        limits = sync.time(periods.start - 0.5), sync.time(periods.stop + 0.5)
        return self._settle(baseband, sync, sync, len(done.mixture), *limits, done.present)

    def _around(self, periods: range) -> range:
        """With the symbols that a lock test may have missed at each end."""
        spare = SPARE_SYMBOLS // self._waveform.carriers
        return range(periods.start - spare, periods.stop + spare)

    def _segment(self, settled: _Settled, start: float, stop: float) -> Segment:
        done, (sync, (sure, possible, _), _) = settled.attempt, settled.fit
        self.memory = self.memory._replace(separator=done.memory)
        keep = range(math.floor(sync.period(start)), math.ceil(sync.period(stop)))
        sure, possible = (
            range(max(one.start, done.present.start), min(one.stop, done.present.stop))
            for one in (sure, possible)
        )
        return Segment(done, sync, self._tuning, sure, possible, keep)

    def _remember(self, segments: list[Segment], followed: Segment | None) -> None:
        memory, last = self.memory, segments[-1] if segments else None
        if last is None or last.possible.stop < last.keep.stop - 1:
            # After a burst or an overflow, nothing of the old timing is left to follow.
            self.memory = memory._replace(misses=memory.misses + (COAST + 1 if last else 1))
            return
        sync, windows, was_predicted = last.sync, 0, False
        if last is followed and memory.sync:
            predicted, elapsed = (
                memory.sync.moved(sync.at + sync.spacing / 2),
                sync.at - memory.sync.at,
            )
            was_predicted = predicted.mismatch(replace(sync, dc=predicted.dc), last.sure) < 1
            middle, windows = (
                sync.time(last.sure.start + len(last.sure) / 2) - sync.at,
                memory.windows + 1,
            )
            # The frequency is best known in the middle, so that is what a new drift must keep.
            change = DRIFT_GAIN * (sync.cfo - predicted.cfo) / max(elapsed, self._layout.length)
            sync = replace(
                sync,
                phase=sync.phase + np.pi * change * middle**2,
                cfo=sync.cfo - change * middle,
                drift=sync.drift + change,
            )
        self.memory = memory._replace(
            sync=sync, windows=windows, misses=0, was_predicted=was_predicted
        )
