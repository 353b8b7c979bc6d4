"""The state SEARCHING: candidates from coarse views, which the separator must confirm."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from rfsep.arrays import SILENT, power
from rfsep.interferers.watch import Watch, watched
from rfsep.processes import helpers
from rfsep.receiver.acquisition import FEWEST_SYMBOLS, Candidate, acquire
from rfsep.receiver.attempt import ALWAYS
from rfsep.receiver.baseband import Baseband
from rfsep.receiver.identity import has_constant_envelope, is_skirt
from rfsep.receiver.layout import receivable
from rfsep.receiver.scene import Scene
from rfsep.receiver.segment import Segment
from rfsep.receiver.settling import Settled, Stretch, around
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import NEW_LOCK
from rfsep.receiver.views import LEVEL, View, band_edge, less_interferer, views
from rfsep.separators.auto import Auto
from rfsep.waveforms.noise import expected_ber

MOST_SEARCHES = 64  # in a window
BEYOND_SEARCH = 1.1  # times the search, up to which a lock is taken
ALIASES = 3  # that are stepped through
# Nats a symbol, that a burst needs if it has no preamble to vouch for it: QPSK at 9 dB Es/N0. With
# less, a packet of Wi-Fi's QAM cannot be told from the SOI in noise.
CLEAR_BURST = 0.4
CLEAR_LINE = 0.25  # likewise, for a bare spectral line: a periodic interferer has those too
SELF_MADE = 0.03  # an expected BER, above which joint detection may have made the SOI up
ALL_DOUBT = 0.95  # of its bits: so faint a lock is of little use, and other signals come near it

Span: TypeAlias = tuple[float, float]


class Search:
    """Of one window. `watch` is what is known of the interferer, for later ones too."""

    def __init__(self, scene: Scene, watch: Watch) -> None:
        self._scene, self.watch = scene, watch
        self._waveform = receivable(scene.separator.waveform)

    def beside(self, followed: Segment | None) -> list[Segment]:
        """The locks in whatever that leaves unexplained."""
        scene, segments = self._scene, []
        gaps = [(scene.keep[0] - scene.layout.look_back, scene.stop)]
        gaps = self._without(gaps, followed.explained) if followed else gaps
        for count in range(MOST_SEARCHES):
            if not gaps:
                break
            found, explained = self._search(*gaps[0], is_whole=not (count or followed))
            segments += found
            gaps = self._without(gaps, explained)
        return segments

    def _without(self, gaps: list[Span], explained: Span) -> list[Span]:
        """What is left of them that reaches into the periods which this window answers for."""
        (start, stop), keep = explained, self._scene.keep
        parts = (part for a, b in gaps for part in ((a, min(b, start)), (max(a, stop), b)))
        return [
            (a, b) for a, b in parts if min(b, keep[1]) - max(a, keep[0]) > self._waveform.duration
        ]

    def _search(self, first: float, last: float, is_whole: bool) -> tuple[list[Segment], Span]:
        """A new lock in this gap, and the part of the gap that need not be searched again."""
        scene = self._scene
        for candidate in self._candidates(scene.with_history.between(first, last), is_whole):
            if candidate.stop <= scene.keep[0] or candidate.start >= scene.keep[1]:
                return [], (candidate.start, candidate.stop)  # a burst that is another window's
            if segments := self._segments(candidate, first, last):
                start, stop = segments[-1].explained
                if stop < candidate.start or start > candidate.stop:  # another with its timing
                    return segments, (start, stop)
                return segments, (min(start, candidate.start), max(stop, candidate.stop))
        return [], (first, last)

    def _candidates(self, baseband: Baseband, is_whole: bool) -> Iterator[Candidate]:
        waveform, reach = self._waveform, self._scene.tuning.reach
        shortest = max(FEWEST_SYMBOLS * waveform.symbol_length, 2 * waveform.duration)
        if len(baseband.samples) < shortest or power(baseband.samples) < SILENT:
            return
        scale = power(baseband.samples) ** 0.5 / LEVEL
        baseband = replace(baseband, samples=baseband.samples * np.float32(1 / scale))
        impostors: list[Candidate] = []
        lines: list[Candidate] = []  # the last resort, in a window that shows nothing else
        for view in self._views(baseband, band_edge(waveform, reach)):
            for candidate in acquire(view, baseband.start, waveform, reach):
                sync = candidate.sync
                if candidate.identity.objection or abs(sync.cfo) >= BEYOND_SEARCH * reach:
                    impostors.append(candidate)
                elif not any(map(candidate.is_less_of, impostors)):
                    for gain in view.gains:
                        scaled = replace(sync, gain=sync.gain * scale * gain, dc=sync.dc * scale)
                        if candidate.evidence:
                            yield candidate._replace(sync=scaled)
                        elif is_whole and gain == 1:
                            lines.append(candidate._replace(sync=scaled))
        yield from lines

    def _views(self, baseband: Baseband, edge: float) -> Iterator[View]:
        samples, leak = baseband.samples, baseband.carrier_leak()
        yield from views(samples, leak, edge)
        if isinstance(self._scene.separator, Auto) and len(samples) > self._scene.layout.short:
            dc = complex(np.mean(samples * leak.conj()))
            centred = samples - np.complex64(dc) * leak
            self.watch = watch = watched(self.watch, centred, 0, None)
            if watch.structure:
                view = helpers.call(less_interferer, centred, dc, watch.structure, edge)
                yield from [view] if view else []

    def _segments(self, candidate: Candidate, first: float, last: float) -> list[Segment]:
        """Its segment in this window, after that in the one before if it goes back so far."""
        scene, layout = self._scene, self._scene.layout
        middle = (max(candidate.start, scene.start) + min(candidate.stop, scene.stop)) / 2
        limits = (
            middle,
            first if first > scene.keep[0] else -math.inf,
            last if last < scene.stop else math.inf,
        )
        spare = (layout.short - (candidate.stop - candidate.start)) / 2
        if spare > 1.5 * layout.context and layout.short < layout.length:
            sync = scene.framed(candidate.sync, candidate.start - spare, layout.short)
            ends = (round(sync.period(time)) for time in (candidate.start, candidate.stop))
            stretch = scene.stretch(scene.with_history, layout.short, *limits)
            spare = spare - layout.context
            burst = self._confirmed(candidate, stretch, sync, around(range(*ends), self._waveform))
            keep = candidate.start - spare, min(candidate.stop + spare, scene.keep[1])
            return [scene.segment(burst, *keep)] if burst else []

        sync = scene.framed(candidate.sync, scene.start, layout.length)
        stretch = scene.stretch(scene.with_history, layout.length, *limits)
        if not (settled := self._confirmed(candidate, stretch, sync, ALWAYS)):
            return []
        start = sync.at + layout.context if scene.window.start else 0
        segment = scene.segment(settled, start, scene.keep[1])
        if segment.possible.start > segment.keep.start or not scene.window.start:
            return [segment]
        sync = scene.framed(segment.sync, sync.at - layout.hop, layout.length)
        earlier = scene.stretch(scene.with_history, layout.length, start).settle(sync, sync)
        if earlier and earlier.fit.sync.time(earlier.fit.lock.possible.stop) >= start:
            return [
                scene.segment(earlier, sync.at + layout.context * (sync.at > sync.spacing), start),
                segment,
            ]
        return [segment]

    def _confirmed(
        self, candidate: Candidate, stretch: Stretch, sync: Sync, present: range
    ) -> Settled | None:
        waveform = self._waveform
        for _ in range(ALIASES):
            if not (settled := stretch.settle(sync, sync, present)):
                return None
            sure, possible, evidence = settled.fit.lock
            symbols = len(sure) * waveform.carriers
            # With too few symbols here, most of it is in another window, which the view took in.
            identity = settled.identity() if symbols >= FEWEST_SYMBOLS else candidate.identity
            if not identity.is_alias:
                break
            sync = identity.moved(settled.fit.sync)
        else:
            return None
        done, periods = settled.attempt, settled.periods
        is_burst = periods.start < possible.start and possible.stop < periods.stop
        mixture = done.mixture[done.part(sure)]
        nearest = done.reading.found.nearest[sure.start : sure.stop]
        # The interferer is fitted given the SOI's estimate, so what it leaves resembles that.
        is_circular = done.demodulated is not None and expected_ber(done.llr_of(sure)) > SELF_MADE
        needed = NEW_LOCK * (2 if done.doubt(sure) > ALL_DOUBT else 1)
        if (
            identity.objection
            or identity.is_ambiguous
            or max(0 if is_circular else evidence, candidate.evidence) < needed
            or (is_burst and evidence < CLEAR_BURST * symbols and not self._scene.layout.packets)
            or (not candidate.evidence and evidence < CLEAR_LINE * len(periods) * waveform.carriers)
            or has_constant_envelope(waveform, mixture, nearest)
            or is_skirt(waveform, mixture, nearest)
        ):
            return None
        return settled.levelled().equalised()
