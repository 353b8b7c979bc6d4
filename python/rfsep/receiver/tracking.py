"""From what a window's symbols still show, to a lock and a better synchronisation.

The arithmetic is in kernels/receiver: carrier recovery, symbol timing and the lock test.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Floats
from rfsep.dsp import kernels
from rfsep.receiver.statistics import Sliced, period_sums
from rfsep.receiver.sync import MAX_CLOCK_ERROR, Sync
from rfsep.waveforms import Waveform

BLOCK_SYMBOLS, BLOCK_SAMPLES = 32, 320  # at least, to each measurement of the phase
NEW_LOCK = 40.0  # nats of evidence; a search makes some exp(12) tries a window
TOLERANCE_DEGREES, TOLERANCE_SYMBOLS, TOLERANCE_DB = 7.0, 0.04, 1.0  # that models are trained for


class Lock(NamedTuple):
    sure: range
    """Periods from the first to the last that show the SOI."""
    possible: range
    """Those, and the periods to each side that are too noisy to say."""
    evidence: float
    """In nats."""


class Fit(NamedTuple):
    sync: Sync
    lock: Lock
    misalignment: float
    """How far phase or timing was out: 1 is as much as the models allow for."""
    level: float
    """The SOI's amplitude, which should have been 1."""
    levels: Floats
    """That in each block of `lock.possible`."""

    @property
    def mismatch(self) -> float:
        """The worse of `misalignment` and the same for the level."""
        level_db = abs(20 * math.log10(self.level + 1e-9))
        return max(self.misalignment, level_db / TOLERANCE_DB * _precision(self.sync.waveform))


def block_length(waveform: Waveform) -> int:
    """In periods."""
    return math.ceil(max(BLOCK_SYMBOLS / waveform.carriers, BLOCK_SAMPLES / waveform.duration))


def _precision(waveform: Waveform) -> float:
    """Constellations that are denser than QPSK need more."""
    return max(math.sqrt(0.5) / waveform.constellation.unit, 1)


def track(
    sync: Sync,
    prior: Sync,
    found: Sliced,
    periods: range,
    prefix: Floats | None = None,
    witness: Sliced | None = None,
    anchor: int = -1,
) -> Fit | None:
    """`found` was corrected by `sync`, and only `periods` of it count. None if there is no lock.

    `prior` is what was known of the timing before this window, stated at the same period. The
    log-odds of the `prefix`, and the symbols of a `witness`, can only speak against a lock. Of
    several runs, that which holds the period `anchor` is preferred.
    """
    waveform, size, count = sync.waveform, block_length(sync.waveform), len(periods)
    if count < 2 * size:
        return None
    part = slice(periods.start, periods.stop)
    own = period_sums(waveform, found.part(part))
    others = period_sums(waveform, witness.part(part)) if witness else own
    vetoes = np.full(count, np.inf, np.float32) if prefix is None else prefix[part]
    offsets = np.arange(periods.start + size / 2, periods.stop + size / 2, size) * sync.spacing
    offsets[-1] -= (-count % size) / 2 * sync.spacing
    times = sync.at + offsets
    wander = np.interp(times, *sync.wander) if sync.wander else np.zeros(len(times))
    levels = np.empty(len(times), np.float32)
    believed = (prior.at - sync.at, prior.clock_error - sync.clock_error)
    out = np.array([0, 0, 0, 0, 0, *believed, *prior.covariance, 0, 0, 0, 0], float)
    shape = (
        count,
        size,
        anchor - part.start,
        waveform.carriers,
        waveform.constellation.symmetry,
        waveform.symbol_length,
    )
    kernels.call("track", own, others, vetoes, *shape, offsets, wander, levels, out)
    *ends, evidence, delay, slope, a, b, c, phase, frequency, worst_phase, level = out.tolist()
    if not evidence:
        return None

    sure, possible = (
        range(part.start + int(ends[i]), part.start + int(ends[i + 1])) for i in (0, 2)
    )
    inside = slice(int(ends[2]) // size, math.ceil(ends[3] / size))
    cfo, limit = sync.cfo + frequency / (2 * np.pi), 4 * MAX_CLOCK_ERROR
    better = replace(
        sync,
        at=sync.at + delay,
        clock_error=min(max(sync.clock_error + slope, -limit), limit),
        covariance=(a, b, c),
        phase=sync.phase + phase + 2 * np.pi * cfo * delay,
        cfo=cfo,
        wander=(times[inside], wander[inside]),
        gain=sync.gain * level,
    )
    worst_delay = max(abs(delay + slope * end * sync.spacing) for end in (sure.start, sure.stop))
    misalignment = max(
        math.degrees(worst_phase) / TOLERANCE_DEGREES * _precision(waveform),
        worst_delay / (TOLERANCE_SYMBOLS * waveform.symbol_length),
    )
    return Fit(better, Lock(sure, possible, evidence), misalignment, level, levels[inside])
