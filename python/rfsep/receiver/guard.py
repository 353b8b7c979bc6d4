"""Notices when a plain separator is given an SOI that needs the receiver."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import Samples, decibels, interleaved, power, squared
from rfsep.errors import RfsepError
from rfsep.receiver.acquisition import SPAN, Guess, acquire
from rfsep.receiver.discriminator import KNOT
from rfsep.receiver.receiver import Receiver, can_receive
from rfsep.separators import Chunk, Separator
from rfsep.separators.lmmse import symbol_lmmse
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import QPSK

CERTAIN = 40.0  # a spectral line's power over the noise's; chance never comes near
SHORTEST = 2 * KNOT
LONGEST_PAUSE = 2048 * SPAN  # samples between searches, each of which costs several windows
LONGEST_CALM = 128 * SPAN  # samples for which alarms are ignored, after many false ones
GLANCE = 256  # symbols at the end of each chunk, by which its health is judged
CLEAN, SCATTERED = 0.12, 0.3  # slicing errors, over the squared half-distance between points
DECODED = 0.75  # the power of soft symbols at a BER of about 7%
PERIODIC = 0.3  # the autocorrelation of symbols that carry no data
REMEDY = (
    "use the receiver block or rfsep receive. If that signal is the interferer, "
    "set check_sync=False or give --no-check-sync"
)


class _Health(NamedTuple):
    scatter: float
    """Of the matched filter's symbols around their nearest points."""
    doubt: float
    """The share of the SOI's power that a separator of soft symbols withholds."""


class SyncGuard:
    """Searches for the SOI at the start, whenever reception worsens, and ever more rarely besides.

    It objects only if the SOI is found with another timing, frequency, phase or level. One that
    is absent, or too weak to find, is no error: the LLRs say so.
    """

    def __init__(self, separator: Separator, frames: bool = False) -> None:
        self._separator, self._frames = separator, frames
        self._seen = self._due = self._calm_until = self._alarms = 0
        self._gathered: list[Samples] = []
        self._usual: _Health | None = None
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
        count = min(SPAN, sum(map(len, self._gathered)) // KNOT * KNOT)
        if count < SHORTEST:
            return
        samples, self._gathered = np.concatenate(self._gathered), []
        self._due = self._seen + min(64 * self._seen, LONGEST_PAUSE)
        self.found = self.found or (health is not None and min(health) < SCATTERED)
        start = 0 if self._frames else self._seen - len(samples)
        found = self._find(samples[:count], waveform, start)
        if faults := found and _faults(found, waveform, count, start):
            raise RfsepError(
                "the SOI is not synchronised and at its nominal power "
                f"({', '.join(faults)}): {REMEDY}"
            )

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
        withheld = 1 - power(chunk.estimate[-4 * count :]) / waveform.power
        return _Health(scatter, withheld if self._separator.remodulates else 1)

    def _has_worsened(self, health: _Health) -> bool:
        """Brings the next search forward if so."""
        usual = self._usual or health
        scattered = usual.scatter < CLEAN and health.scatter > SCATTERED
        self._usual = health
        if self._seen < self._calm_until or not (
            scattered or health.doubt > 2 * abs(usual.doubt) + 0.1
        ):
            return False
        self._alarms += 1
        self._calm_until = self._seen + min(SPAN * 4**self._alarms, LONGEST_CALM)
        self._due, self._gathered = self._seen, []
        return True

    def _find(self, samples: Samples, waveform: Waveform, start: int) -> Guess | None:
        guesses = acquire(samples, waveform)
        self.found = self.found or any(guess.steady for guess in guesses)
        if not guesses or guesses[0].strength < CERTAIN or not guesses[0].steady:
            return None
        guess = guesses[0]
        rivals = (one for one in guesses if one.strength > guess.strength / 2)
        if not all(_faults(one, waveform, len(samples), start) for one in rivals):
            return None
        if not can_receive(waveform):
            return guess if _is_alone(guess, samples, waveform) else None
        # Interferers have lines too. Only data that the receiver decodes throughout counts.
        separator = self._separator
        if not (separator.thread_safe and separator.remodulates and separator.device == "cpu"):
            separator = symbol_lmmse(waveform)
        found = list(Receiver(separator, len(samples)).run([samples]))
        if sum(len(one.estimate) for one in found) < 0.9 * len(samples):
            return None
        symbols = np.concatenate([one.symbols for one in found])
        correlation = abs(fft.ifft(squared(fft.fft(symbols))))
        if correlation[1:].max() > PERIODIC * correlation[0] or power(symbols) < DECODED:
            return None
        first = found[0]
        return guess._replace(delay=first.offset, phase=first.phase, cfo=first.cfo, gain=first.gain)


def _is_alone(guess: Guess, samples: Samples, waveform: Waveform) -> bool:
    """Whether it is most of what is there, so that no interferer can have misled the search."""
    return guess.gain**2 * waveform.power > 0.3 * power(samples)


def _faults(guess: Guess, waveform: Waveform, length: int, start: int) -> list[str]:
    """`guess` is from `length` samples that begin at sample `start` of the stream."""
    period, sector = waveform.duration, 360 / waveform.constellation.symmetry
    delay = (start + guess.delay + period / 2) % period - period / 2
    degrees = (np.degrees(guess.phase) + sector / 2) % sector - sector / 2
    gain_db, dense = 2 * decibels(guess.gain), waveform.constellation != QPSK
    checks = {
        f"frequency offset {guess.cfo:.2g} cycles a sample": abs(guess.cfo) * length > 0.12,
        f"delay {delay:.1f} samples": abs(delay) > 0.2 * period / waveform.carriers,
        f"phase {degrees:.0f} degrees": abs(degrees) > sector / 4,
        f"gain {gain_db:.0f} dB": abs(gain_db) > (6 if dense else 3.5),
    }
    return [fault for fault, found in checks.items() if found]
