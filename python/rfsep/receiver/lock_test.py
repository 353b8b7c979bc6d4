"""The one test of lock: which periods hold the SOI, in step with a given synchronisation."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples, interleaved
from rfsep.dsp import kernels
from rfsep.dsp.filters import moving_average
from rfsep.waveforms.ofdm import Ofdm

# Log-odds, in nats. Chance reaches a level of x in about one try of exp(x).
NEW_LOCK = 40.0  # a search makes some exp(12) tries a window
HELD_LOCK = 14.0  # tracking makes a few
CHANGE_OF_STATE = 15.0
ONE_PERIOD = (
    4.0  # against the lock, at most: it may have met an impulse that its neighbours did not
)
# For each symbol: what a stretch must average to count as evidence, as QPSK does from -1 dB Es/N0.
# It is also the benefit of the doubt that a stretch under a burst of interference gets.
FAINT = 0.002


class State(IntEnum):
    LOCKED = 0
    OTHER = 1
    """Some signal is there, but not at the constellation's angles."""
    ABSENT = 2
    MISPLACED = 3
    """The angles fit, but no more: OFDM that is read a quarter of an FFT out is still QPSK."""


class Lock(NamedTuple):
    sure: range
    """Periods from the first to the last that show the SOI."""
    possible: range
    """Those, and the periods to each side that are too noisy to say."""
    evidence: float


def find_lock(
    log_odds: Floats, absence: Floats, veto: Floats, novelty: Floats, breaks: Array, symbols: int
) -> Lock | None:
    """The best run. Arrays have a value for each period, which has that many `symbols`.

    `veto` is the log-odds by other tests, such as of the cyclic prefix. `novelty` is the share of the
    symbols that differ from the last period's: a carrier, too, sits on a constellation point.
    No run goes through a period that `breaks` marks.
    """
    faint, count = np.float32(FAINT * symbols), len(log_odds)
    scores = np.zeros((len(State), count), np.float32)
    scores[State.OTHER], scores[State.ABSENT] = -log_odds - faint, absence - log_odds - faint
    scores[State.MISPLACED] = -veto - faint
    scores = scores.clip(max=ONE_PERIOD)
    path = np.zeros(count, np.uint8)
    kernels.call("likeliest_states", scores, count, CHANGE_OF_STATE, path)
    locked = np.concatenate([[False], (path == State.LOCKED) & ~breaks, [False]])
    starts, stops = np.flatnonzero(locked[1:] != locked[:-1]).reshape(-1, 2).T
    if not len(starts):
        return None
    totals = np.concatenate([[0], np.cumsum(log_odds * novelty - faint, dtype=float)])
    best = int((totals[stops] - totals[starts]).argmax())
    start, stop = int(starts[best]), int(stops[best])
    totals = totals[start : stop + 1]
    rises = totals - np.minimum.accumulate(totals)
    last = int(rises.argmax())
    sure = range(start + int(totals[: last + 1].argmin()), start + last)
    # A frequency that was measured over the sure periods holds for only so long beyond them.
    possible = range(max(start, sure.start - 3 * len(sure)), min(stop, sure.stop + 3 * len(sure)))
    return Lock(sure, possible, float(rises[last])) if rises[last] > HELD_LOCK else None


def prefix_log_odds(waveform: Ofdm, samples: Samples, periods: int) -> Floats:
    """For each period, that it repeats where its prefix should be and not just beside that."""
    size, prefix, period = waveform.fft_size, waveform.prefix, waveform.period
    width, pairs, inner = min(prefix, size // 2), interleaved(samples), periods - 2
    if inner < 2:
        return np.zeros(periods, np.float32)

    def correlation(offset: int) -> Array:
        early, late = (
            pairs[2 * first : 2 * (first + inner * period)].reshape(inner, -1)[:, : 2 * width]
            for first in (period + offset, period + offset + size)
        )
        return np.asarray(np.einsum("ij,ij->i", early, late) / (width * waveform.power))

    # A narrow interferer correlates at every offset, so the neighbours are the reference.
    lead = correlation(0) - (correlation(-width) + correlation(min(prefix, period - size))) / 2
    variance = moving_average(np.square(np.diff(lead, prepend=lead[1])) / 2, 15) + 1 / width
    odds = np.clip((lead - 0.4) / variance, -3, 3)
    return np.concatenate([odds[:1], odds, odds[-1:]], dtype=np.float32)
