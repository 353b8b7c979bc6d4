"""Notices when a plain separator is given an SOI that needs the receiver."""

import numpy as np

from rfsep.arrays import Samples, decibels
from rfsep.errors import RfsepError
from rfsep.receiver.acquisition import SPAN, Guess, acquire
from rfsep.separators import Chunk
from rfsep.waveforms import Waveform

CERTAIN = 40.0  # a line's strength; noise never comes near
SHORTEST = 5120
LONGEST_PAUSE = 1024 * SPAN  # samples between looks, each of which costs several windows


class SyncGuard:
    """Runs acquisition on a chunk now and then, and objects if the SOI is found somewhere else.

    An SOI that is absent, or too weak to find, is no error: the LLRs say so.
    """

    def __init__(self, waveform: Waveform | None) -> None:
        self._waveform = waveform
        self._seen = self._due = 0
        self._gathered: list[Samples] = []

    def check(self, chunk: Chunk) -> None:
        waveform = self._waveform
        if waveform is None or chunk.shed:
            self._gathered = []
            return
        self._seen += len(chunk.mixture)
        if self._seen <= self._due:
            return
        self._gathered.append(chunk.mixture)
        count = min(SPAN, sum(map(len, self._gathered)) // 1280 * 1280)
        if count < SHORTEST:
            return
        samples, self._gathered = np.concatenate(self._gathered)[:count], []
        self._due = self._seen + min(8 * self._seen, LONGEST_PAUSE)
        guesses = acquire(samples, waveform)
        faults = [
            _faults(guess, waveform, len(samples))
            for guess in guesses
            if guess.strength > guesses[0].strength / 2
        ]
        if guesses and all(faults) and guesses[0].strength > CERTAIN and guesses[0].steady:
            raise RfsepError(
                f"the SOI is not synchronised and at its nominal power ({', '.join(faults[0])}): "
                "use the receiver block or rfsep receive. If that signal is the interferer, "
                "set check_sync=False or give --no-check-sync"
            )


def _faults(guess: Guess, waveform: Waveform, length: int) -> list[str]:
    delay = (guess.delay + waveform.period / 2) % waveform.period - waveform.period / 2
    symbol, gain_db = waveform.period / waveform.carriers, 2 * decibels(guess.gain)
    # Interference makes the level read low, and leaves the line weaker.
    lowest_db = -4 if guess.strength > 0.3 * length / symbol else -9
    checks = {
        f"frequency offset {guess.cfo:.2g} cycles a sample": abs(guess.cfo) * length > 0.12,
        f"delay {delay:.1f} samples": abs(delay) > 0.2 * symbol,
        f"phase {np.degrees(guess.phase):.0f} degrees": abs(guess.phase) > np.radians(22),
        f"gain {gain_db:.0f} dB": not lowest_db < gain_db < 4,
    }
    return [fault for fault, found in checks.items() if found]
