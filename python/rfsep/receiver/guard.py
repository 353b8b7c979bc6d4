"""Notices when a plain separator is given an SOI that needs the receiver."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import SILENT, Samples, decibels, interleaved, power, squared
from rfsep.errors import RfsepError
from rfsep.receiver.acquisition import FEWEST_SYMBOLS, Candidate, acquire
from rfsep.receiver.attempt import read
from rfsep.receiver.baseband import SEARCH, Baseband
from rfsep.receiver.layout import can_receive
from rfsep.receiver.receiver import Receiver
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import NEW_LOCK, track
from rfsep.receiver.views import band_edge, views
from rfsep.separators import Chunk, Separator, open_separator
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.constellation import QPSK

SPAN, SHORTEST = FRAME, 5120  # samples that a search takes
THROUGHOUT = 0.85  # of those, that a signal must last to be the SOI and not a packet of another's
LONGEST_PAUSE = 2048 * SPAN  # samples between searches, each of which costs several windows
LONGEST_CALM = 128 * SPAN  # samples for which alarms are ignored, after many false ones
RETRIES, RETRY_SPAN = 4, 512 * SPAN  # further searches after alarms, and samples that earn another
GLANCE = 256  # symbols at the end of each chunk, by which its health is judged
DOUBT_SPAN = SPAN // 2  # samples at least; over fewer, an FM sweep through the band is an alarm
CLEAN, SCATTERED = 0.12, 0.3  # slicing errors, over the squared half-distance between points
DECODED = 0.75  # the power of soft symbols at a BER of about 7%
PERIODIC = 0.3  # the autocorrelation of symbols that carry no data
ALIGNED = 2.0  # times the errors of phase and timing that the models are trained for
REMEDY = (
    "use the receiver block or rfsep receive. If that signal is the interferer, "
    "set check_sync=False or give --no-check-sync"
)


class _Health(NamedTuple):
    scatter: float
    """Of the matched filter's symbols around their nearest points."""
    doubt: float
    """The share of the SOI's power that a separator of soft symbols withholds."""

    def is_worse_than(self, usual: "_Health") -> bool:
        is_scattered = usual.scatter < CLEAN and self.scatter > SCATTERED
        return is_scattered or self.doubt > 2 * abs(usual.doubt) + 0.1


class SyncGuard:
    """Searches for the SOI at the start, whenever reception worsens, and ever more rarely besides.

    It objects only if the SOI is found with another timing, frequency, phase or level. One that
    is absent, or too weak to find, is no error: the LLRs say so.
    """

    def __init__(self, separator: Separator, frames: bool = False) -> None:
        self._separator, self._frames = separator, frames
        self._seen = self._due = self._calm_until = self._alarms = self._retries = 0
        self._has_searched = False
        self._gathered: list[Samples] = []
        self._recent: deque[_Health] = deque(maxlen=2)
        self._alarm: tuple[int, _Health] | None = None  # when it was, and the health before it
        self.found: bool | None = None
        """Whether anything has been seen that may be the SOI; None before the first search."""

    def check(self, chunk: Chunk) -> None:
        waveform = self._separator.waveform
        if waveform is None or chunk.shed:
            self._gathered = []
            return
        self._seen += len(chunk.mixture)
        health = self._health(chunk, waveform)
        if health and self._has_worsened(health):
            return  # this chunk may be only partly affected, so the next is searched
        if self._seen <= self._due:
            return
        self._gathered.append(chunk.mixture)
        count = min(SPAN, sum(map(len, self._gathered)))
        if count < SHORTEST:
            return
        samples = np.concatenate(self._gathered)[:count]
        start = 0 if self._frames else self._seen - sum(map(len, self._gathered))
        # Fewer are searched in case the stream ends there, and again when more have come.
        if count >= min(2 * FEWEST_SYMBOLS * waveform.symbol_length, SPAN):
            self._due, self._gathered = self._seen + min(self._pause(health), LONGEST_PAUSE), []
        self.found = self.found or (health is not None and min(health) < SCATTERED)
        # Only a search tells a frequency from its aliases, so the first one is always made.
        is_first, self._has_searched = not self._has_searched, True
        if not can_receive(waveform) or (not is_first and _is_in_place(samples, waveform, start)):
            return
        if faults := self._faults(samples, waveform, start):
            raise RfsepError(
                "the SOI is not synchronised and at its nominal power "
                f"({', '.join(faults)}): {REMEDY}"
            )

    def _pause(self, health: _Health | None) -> int:
        """One search may miss a weak SOI. While an alarm's cause lasts, more follow it."""
        may_retry = self._retries < RETRIES + self._seen // RETRY_SPAN
        if may_retry and self._alarm and health and health.is_worse_than(self._alarm[1]):
            self._retries += 1
            return (self._seen - self._alarm[0]) // 2
        self._alarm = None
        return 64 * self._seen

    def _health(self, chunk: Chunk, waveform: Waveform) -> _Health | None:
        count = int(max(GLANCE / waveform.carriers, 3) * waveform.duration)
        if len(chunk.mixture) < count + 2 * waveform.reach:
            return None
        # A stream's last samples, and a frame's, hold pulses that are cut short.
        part = slice(
            len(chunk.mixture) - count - waveform.reach, len(chunk.mixture) - waveform.reach
        )
        start = part.start + (0 if self._frames else chunk.start)
        symbols = waveform.matched_filter(chunk.mixture[part], start)[
            max(waveform.carriers, 4) : -4
        ]
        errors = waveform.constellation.slicing_error(interleaved(symbols[None]))
        scatter = 2 * power(errors) / waveform.constellation.unit**2
        withheld = 1 - power(chunk.estimate[-max(4 * count, DOUBT_SPAN) :]) / waveform.power
        return _Health(scatter, withheld if self._separator.remodulates else 1)

    def _has_worsened(self, health: _Health) -> bool:
        """Brings the next search forward if so."""
        # The chunk before may have been partly affected, so the one before that counts too.
        usual = next((one for one in self._recent if health.is_worse_than(one)), None)
        self._recent.append(health)
        if self._seen < self._calm_until or usual is None:
            return False
        self._alarm = self._seen, usual
        self._alarms += 1
        self._calm_until = self._seen + min(SPAN * 4**self._alarms, LONGEST_CALM)
        self._due, self._gathered = self._seen, []
        return True

    def _faults(self, samples: Samples, waveform: Waveform, start: int) -> list[str]:
        """`samples` begin at that sample of the stream."""
        if not (faults := self._coarse_faults(samples, waveform, start)):
            return []
        # Interferers have constellations too. Only data that decodes throughout counts.
        separator = self._separator
        if not (separator.thread_safe and separator.remodulates and separator.device == "cpu"):
            separator = open_separator("general", waveform, "cpu")
        found = list(Receiver(separator, threads=1).run([samples]))
        if sum(len(one.estimate) for one in found) < THROUGHOUT * len(samples):
            return []
        symbols = np.concatenate([one.symbols for one in found])
        correlation = abs(fft.ifft(squared(fft.fft(symbols))))
        if correlation[1:].max() > PERIODIC * correlation[0] or power(symbols) < DECODED:
            return []
        first = found[0]
        sync = Sync(waveform, first.offset, phase=first.phase, cfo=first.cfo, gain=first.gain)
        return faults and _faults(sync, len(samples), start)

    def _coarse_faults(self, samples: Samples, waveform: Waveform, start: int) -> list[str]:
        """Those of a signal that a search finds, unless it also finds one with none."""
        faults: list[str] = []
        if power(samples) < SILENT:
            return faults
        scale = power(samples) ** 0.5
        for view in views(
            samples / np.float32(scale), np.complex64(1), band_edge(waveform, SEARCH)
        ):
            for candidate in acquire(view, 0, waveform, SEARCH):
                if _is_steady(candidate, len(samples)):
                    self.found = True
                    sync = replace(candidate.sync, gain=candidate.sync.gain * scale)
                    if not (faults := _faults(sync.moved(len(samples) / 2), len(samples), start)):
                        return faults
            if faults:
                break
        return faults


def _is_in_place(samples: Samples, waveform: Waveform, start: int) -> bool:
    """Whether the SOI can be seen where it should be. That is far quicker than a search."""
    sync = Sync(waveform, -start % waveform.duration)
    seen = read(waveform, sync.corrected(Baseband(samples), 0, int(len(samples) - sync.at)))
    periods = range(len(seen.found.symbols))
    fit = track(sync, sync, seen.found, periods, seen.prefix_log_odds(waveform))
    if not (fit and fit.lock.evidence > NEW_LOCK and fit.misalignment < ALIGNED):
        return False
    lasts = len(fit.lock.sure) > THROUGHOUT * len(periods)
    return lasts and not _faults(fit.sync, len(samples), start)


def _is_steady(candidate: Candidate, length: int) -> bool:
    lasts = candidate.stop - candidate.start > THROUGHOUT * length
    return lasts and candidate.evidence > 0 and not candidate.identity.objection


def _faults(sync: Sync, length: int, start: int) -> list[str]:
    """`sync` is from `length` samples that begin at sample `start` of the stream."""
    waveform = sync.waveform
    period, sector = waveform.duration, 360 / waveform.constellation.symmetry
    delay = (start + sync.at + period / 2) % period - period / 2
    degrees = (np.degrees(sync.phase) + sector / 2) % sector - sector / 2
    gain_db, dense = 2 * decibels(sync.gain), waveform.constellation != QPSK
    checks = {
        f"frequency offset {sync.cfo:.2g} cycles a sample": abs(sync.cfo) * length > 0.12,
        f"delay {delay:.1f} samples": abs(delay) > 0.2 * waveform.symbol_length,
        f"phase {degrees:.0f} degrees": abs(degrees) > sector / 4,
        f"gain {gain_db:.0f} dB": abs(gain_db) > (6 if dense else 3.5),
    }
    return [fault for fault, found in checks.items() if found]
