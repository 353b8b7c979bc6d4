"""From what a window's symbols still show, to a better synchronisation."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats
from rfsep.receiver.carrier import Carrier, recover_carrier
from rfsep.receiver.lock_test import Lock, find_lock
from rfsep.receiver.statistics import Sliced, Statistics, statistics
from rfsep.receiver.steps import local_step
from rfsep.receiver.sync import MAX_CLOCK_ERROR, Sync
from rfsep.waveforms import Waveform

BLOCK_SYMBOLS, BLOCK_SAMPLES = 32, 320  # at least, to each measurement of the phase
CERTAIN_PHASE = 5.0  # a concentration at which a slip is exp(-10) times as likely as none
JUMP = 12.0  # nats, for a jump in phase that is no phase noise
SLIP, SLIP_SYMBOLS = 7.0, 0.08  # standard deviations and symbols, for a jump in timing
WEAK = 0.15  # log I0(kappa), up to which it goes as kappa squared: about 6 dB Es/N0
JITTER = 0.003  # symbols, by which a window's timing may stray from the clock's line


class Fit(NamedTuple):
    sync: Sync
    lock: Lock
    levels: Floats
    """The SOI's amplitude in each block of `lock.possible`, before the gain was corrected."""


def block_length(waveform: Waveform) -> int:
    """In periods."""
    return math.ceil(max(BLOCK_SYMBOLS / waveform.carriers, BLOCK_SAMPLES / waveform.duration))


def track(
    sync: Sync,
    prior: Sync,
    found: Sliced,
    periods: range,
    prefix: Floats | None = None,
    witness: Sliced | None = None,
) -> Fit | None:
    """`found` was corrected by `sync`, and only `periods` of it count. None if there is no lock.

    `prior` is what was known of the timing before this window, stated at the same period. The
    log-odds of the `prefix`, and the symbols of a `witness`, can only speak against a lock.
    """
    waveform, order = sync.waveform, sync.waveform.constellation.symmetry
    size, part = block_length(waveform), slice(periods.start, periods.stop)
    if len(periods) < 2 * size:
        return None
    found = Sliced(*(one[part] for one in found))
    starts, each = np.arange(0, len(periods), size), statistics(waveform, found)
    honest = statistics(waveform, Sliced(*(one[part] for one in witness))) if witness else each
    blocks = _block_sums(each, starts)
    carrier = recover_carrier(blocks.harmonic)
    turns = np.exp(-1j * carrier.phase).astype(np.complex64)
    timing = _block_sums(honest, starts) if witness else blocks
    delays, information = _delays(waveform, timing, turns)

    breaks = (carrier.concentration < CERTAIN_PHASE) | (carrier.jump > JUMP)
    slip = local_step(delays, information, 8)
    if slip.deviations > SLIP and abs(slip.size) > SLIP_SYMBOLS * waveform.symbol_length:
        breaks[slip.index - 1 : slip.index + 1] = True
    turn = turns.repeat(size)[: len(periods)]
    veto = np.full(len(periods), np.inf, np.float32) if prefix is None else prefix[part]
    if witness:
        veto = np.minimum(veto, _log_odds(honest, turn, waveform.carriers))
    few = found.nearest[:, :: max(waveform.carriers // 8, 1)]
    novelty = np.concatenate([[True], (few[1:] != few[:-1]).any(1)])
    lock = find_lock(
        _log_odds(each, turn, waveform.carriers),
        each.absence,
        veto,
        novelty,
        breaks.repeat(size)[: len(periods)],
        waveform.carriers,
    )
    if lock is None:
        return None

    if len(lock.possible) < len(periods):  # a block may hold the end of a burst
        within = np.zeros(len(periods), np.float32)
        within[lock.possible.start : lock.possible.stop] = 1
        blocks, timing = (_block_sums(one, starts, within) for one in (each, honest))
        delays, information = _delays(waveform, timing, turns)
    inside = slice(lock.possible.start // size, -(-lock.possible.stop // size))
    offsets = (periods.start + (starts + np.minimum(starts + size, len(periods))) / 2)[inside]
    offsets *= waveform.duration
    blocks, carrier = (
        Statistics(*(one[inside] for one in blocks)),
        Carrier(*(one[inside] for one in carrier)),
    )
    timed = _timed(sync, prior, offsets, delays[inside], information[inside])
    # The phase was measured where the subcarriers are cleanest, which a delay turns.
    moved = timed.at - sync.at + (timed.clock_error - sync.clock_error) * offsets
    angles = carrier.phase - 2 * np.pi * round(carrier.phase.mean() / (2 * np.pi))
    angles = angles / order + moved * (blocks.tilt.sum() / (blocks.chance.sum() + 1e-20))
    times = sync.at + offsets * (1 + sync.clock_error)
    phased = _phased(timed, times, sync.phase_at(times) + angles, abs(blocks.harmonic) + 1e-3)

    levels = abs(blocks.level) / (blocks.energy + 1e-20)
    level = float(abs(blocks.level).sum() / (blocks.energy.sum() + 1e-20))
    sure, possible = (range(one.start + part.start, one.stop + part.start) for one in lock[:2])
    return Fit(replace(phased, gain=sync.gain * level), Lock(sure, possible, lock.evidence), levels)


def _block_sums(each: Statistics, starts: Array, weights: Array | None = None) -> Statistics:
    return Statistics(
        *(np.add.reduceat(one if weights is None else one * weights, starts) for one in each)
    )


def _log_odds(each: Statistics, turn: Array, symbols: int) -> Floats:
    """In strong noise, a level that is a little out overstates kappa, so its scale is fitted."""
    agreement, chance = (each.harmonic * turn).real, each.chance
    expected = float(chance.sum())
    if expected > WEAK * symbols * len(chance):
        return agreement - chance
    scale = np.float32(np.clip(agreement.sum() / (2 * expected + 1e-20), 0.3, 1))
    return np.asarray(scale * (agreement - scale * chance))


def _delays(waveform: Waveform, blocks: Statistics, turns: Array) -> tuple[Array, Array]:
    """Each block's delay in samples and the inverse of its variance. `turns` undo its phase."""
    if waveform.carriers == 1:  # Mueller and Muller's, whose decisions need about the right phase
        trust = np.maximum(blocks.harmonic.real, 0) / (abs(blocks.harmonic) + 1)
        return blocks.lateness.real / (blocks.sensitivity + 1e-20), blocks.sensitivity * trust
    # Newton's step for the slope of the harmonics' phase, about the subcarriers' weighted middle.
    order, centre = waveform.constellation.symmetry, blocks.tilt / (blocks.chance + 1e-20)
    harmonic = blocks.harmonic * turns
    scale = np.clip(harmonic.real.sum() / (blocks.chance.sum() + 1e-20), 1, 2)
    curvature = scale * np.maximum(blocks.sensitivity - centre * blocks.tilt, 0) + 1e-20
    slope = (blocks.lateness * turns - centre * harmonic).imag
    return -slope / (order * curvature), order**2 * curvature


def _timed(sync: Sync, prior: Sync, offsets: Array, delays: Array, information: Array) -> Sync:
    """A Kalman update of the line through the periods' times."""
    believed = np.array([prior.at - sync.at, prior.clock_error - sync.clock_error])
    rows = np.stack([np.ones(len(offsets)), offsets])
    surprise, weighted = delays - believed @ rows, rows * information
    covariance = prior.covariance.copy()
    covariance[0, 0] += (JITTER * sync.waveform.symbol_length) ** 2
    # A few samples that were lost between two windows say nothing of the clock.
    total, middle = information.sum() + 1e-20, rows.mean(1)
    shift = weighted[0] @ surprise / total
    if shift**2 > SLIP**2 * (middle @ covariance @ middle + 1 / total):
        covariance[0, 0] += shift**2
    covariance = np.linalg.inv(np.linalg.inv(covariance) + weighted @ rows.T)
    at, clock_error = (believed + covariance @ (weighted @ surprise)).tolist()
    clock_error = min(
        max(sync.clock_error + clock_error, -4 * MAX_CLOCK_ERROR), 4 * MAX_CLOCK_ERROR
    )
    return replace(sync, at=sync.at + at, clock_error=clock_error, covariance=covariance)


def _phased(sync: Sync, times: Array, phases: Array, weights: Array) -> Sync:
    """The line that fits them best, with `drift` as it is, and the rest as wander."""
    elapsed = times - sync.at
    rest = phases - sync.phase - elapsed * (2 * np.pi * sync.cfo + np.pi * sync.drift * elapsed)
    weights = weights / weights.sum()
    centred = elapsed - weights @ elapsed
    slope = (weights * centred) @ rest / ((weights * centred) @ centred + 1)
    phase = weights @ (rest - slope * elapsed)
    wander = times, rest - phase - slope * elapsed
    return replace(
        sync, phase=sync.phase + phase, cfo=sync.cfo + slope / (2 * np.pi), wander=wander
    )
