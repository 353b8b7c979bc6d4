"""Notices when a plain separator is given an SOI that needs the receiver."""

import numpy as np

from rfsep.arrays import Samples, decibels
from rfsep.errors import RfsepError
from rfsep.receiver.acquisition import SPAN, Guess, acquire
from rfsep.receiver.discriminator import KNOT
from rfsep.receiver.receiver import Receiver
from rfsep.separators import Chunk, Separator
from rfsep.separators.lmmse import BlindLmmse
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import QPSK

CERTAIN = 40.0  # a line's strength; noise never comes near
SHORTEST = 2 * KNOT
LONGEST_PAUSE = 2048 * SPAN  # samples between looks, each of which costs several windows


class SyncGuard:
    """Looks for the SOI now and then, and objects if it is found somewhere else.

    An SOI that is absent, or too weak to find, is no error: the LLRs say so.
    """

    def __init__(self, separator: Separator) -> None:
        self._separator = separator
        self._seen = self._due = 0
        self._gathered: list[Samples] = []
        self.found: bool | None = None
        """Whether any look has found what may be the SOI; None before the first."""

    def check(self, chunk: Chunk) -> None:
        waveform = self._separator.waveform
        if waveform is None or chunk.shed:
            self._gathered = []
            return
        self._seen += len(chunk.mixture)
        if self._seen <= self._due:
            return
        self._gathered.append(chunk.mixture)
        count = min(SPAN, sum(map(len, self._gathered)) // KNOT * KNOT)
        if count < SHORTEST:
            return
        samples, self._gathered = np.concatenate(self._gathered)[:count], []
        self._due = self._seen + min(64 * self._seen, LONGEST_PAUSE)
        found = self._find(samples, waveform)
        if faults := found and _faults(found, waveform, count):
            raise RfsepError(
                f"the SOI is not synchronised and at its nominal power ({', '.join(faults)}): "
                "use the receiver block or rfsep receive. If that signal is the interferer, "
                "set check_sync=False or give --no-check-sync"
            )

    def _find(self, samples: Samples, waveform: Waveform) -> Guess | None:
        guesses = acquire(samples, waveform)
        self.found = self.found or any(guess.steady for guess in guesses)
        if not guesses or guesses[0].strength < CERTAIN or not guesses[0].steady:
            return None
        guess = guesses[0]
        rivals = (one for one in guesses if one.strength > guess.strength / 2)
        if not all(_faults(one, waveform, len(samples)) for one in rivals):
            return None
        if waveform.constellation != QPSK:  # which the receiver cannot confirm
            return guess
        # Periodic interferers have lines too. Only what the receiver decodes throughout counts.
        separator = self._separator
        if not (separator.thread_safe and separator.remodulates and separator.device == "cpu"):
            separator = BlindLmmse(waveform)
        found = list(Receiver(separator, len(samples)).run([samples]))
        if sum(len(one.estimate) for one in found) < 0.9 * len(samples):
            return None
        first = found[0]
        return guess._replace(delay=first.offset, phase=first.phase, cfo=first.cfo, gain=first.gain)


def _faults(guess: Guess, waveform: Waveform, length: int) -> list[str]:
    delay = (guess.delay + waveform.period / 2) % waveform.period - waveform.period / 2
    degrees, gain_db = (np.degrees(guess.phase) + 45) % 90 - 45, 2 * decibels(guess.gain)
    checks = {
        f"frequency offset {guess.cfo:.2g} cycles a sample": abs(guess.cfo) * length > 0.12,
        f"delay {delay:.1f} samples": abs(delay) > 0.2 * waveform.period / waveform.carriers,
        f"phase {degrees:.0f} degrees": abs(degrees) > 22,
        f"gain {gain_db:.0f} dB": abs(gain_db) > (3.5 if waveform.constellation == QPSK else 6),
    }
    return [fault for fault, found in checks.items() if found]
