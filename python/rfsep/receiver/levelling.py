"""A radio's gain and DC offset: what is left of them in a window, and steps in them within it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, power, squared
from rfsep.receiver.attempt import DC_PARTS, Attempt
from rfsep.receiver.baseband import Baseband
from rfsep.receiver.statistics import sliced
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import Fit, block_length, track

TOLERANCE_DC = 0.15  # of the SOI's amplitude, that the models put up with
SMALLEST_STEP_DB = 1.5  # the models put up with less
CLEAR_STEP = 3.0  # times the scatter to each side of it
GAINED = 15.0  # nats of the lock test that undoing a step in gain must win


class Step(NamedTuple):
    place: int
    """Of the first value after it."""
    size: complex
    deviations: float
    """Its size over the scatter of the values to each side."""


def change_point(values: Array) -> Step:
    """The best split into two constant parts."""
    count = len(values)
    if count < 2:
        return Step(0, 0, 0)
    centred, early = values - values.mean(), np.arange(1.0, count)
    sums = np.cumsum(centred[:-1], dtype=np.result_type(values, float))
    weights = count / (early * (count - early))
    explained = squared(sums) * weights
    best = int(explained.argmax())
    size, scatter = -(sums * weights)[best].item(), abs(power(centred) - explained[best] / count)
    return Step(best + 1, size, abs(size) / (scatter + 1e-30) ** 0.5)


def dc_offset(attempt: Attempt, periods: range) -> complex:
    """A narrow interferer has a mean of its own, so only what stands above the scatter counts."""
    errors = attempt.dc_errors(attempt.reading.cleaned, periods)
    if attempt.reading.is_radial:
        # An offset that is stronger than the SOI passes for an interferer of constant envelope.
        plain = attempt.dc_errors(attempt.mixture, periods)
        rest = power(attempt.mixture[attempt.part(periods)]) - attempt.sync.waveform.power
        errors = plain if abs(plain.mean()) ** 2 > 0.5 * rest * attempt.sync.gain**2 else errors
    error = complex(errors.mean())
    noise = 2 * float(errors.var()) / DC_PARTS
    return attempt.sync.dc + error * max(1 - noise / (abs(error) ** 2 + 1e-60), 0)


def without_dc_step(
    baseband: Baseband, attempt: Attempt, periods: range
) -> tuple[Baseband, Sync] | None:
    """As if the later offset had always held."""
    sync, step = attempt.sync, change_point(attempt.dc_errors(attempt.mixture, periods))
    if step.deviations < CLEAR_STEP or abs(step.size) < 2 * TOLERANCE_DC * sync.gain:
        return None
    size = len(periods) * sync.spacing / DC_PARTS
    time = sync.time(periods.start) + step.place * size
    near = baseband.between(time - 2 * size, time + 2 * size)
    at = near.start + change_point(near.samples * near.carrier_leak().conj()).place
    before, after = baseband.between(sync.at, at), baseband.between(at, sync.time(periods.stop))
    if not (len(before.samples) and len(after.samples)):
        return None
    early, late = (
        complex(np.mean(one.samples * one.carrier_leak().conj())) for one in (before, after)
    )
    is_early = np.arange(baseband.start, baseband.stop) < at
    samples = baseband.samples + np.complex64(late - early) * baseband.carrier_leak() * is_early
    return replace(baseband, samples=samples), replace(sync, dc=late)


def without_gain_step(
    baseband: Baseband, attempt: Attempt, fit: Fit
) -> tuple[Baseband, Sync] | None:
    """As if the later gain had always held. A burst of interference is no such step."""
    sync, waveform, possible = fit.sync, fit.sync.waveform, fit.lock.possible
    step = change_point(np.log(fit.levels + 1e-3))
    if abs(step.size) < SMALLEST_STEP_DB * math.log(10) / 20 or step.deviations < CLEAR_STEP / 2:
        return None
    size = block_length(waveform)
    symbols = attempt.reading.found.symbols[possible.start : possible.stop]
    levels = [np.exp(np.log(part + 1e-3).mean()) for part in np.split(fit.levels, [step.place])]
    is_early = np.arange(len(symbols)) < step.place * size
    scales = np.where(is_early, levels[0], levels[1]).astype(np.float32)
    stepped = track(sync, sync, sliced(waveform, symbols / scales[:, None]), range(len(symbols)))
    if not (stepped and stepped.lock.evidence > fit.lock.evidence + GAINED):
        return None

    # The interferer is scaled too, and shows the place and the size far more precisely.
    time, reach = sync.time(possible.start + step.place * size), 4 * size * sync.spacing
    near = baseband.between(time - reach, time + reach)
    powers = squared(near.samples).astype(float)
    exact = change_point(np.log(powers + 1e-3 * powers.mean() + 1e-60))
    early, late = (part.mean() + 1e-60 for part in np.split(powers, [max(exact.place, 1)]))
    factor = (late / early) ** 0.5
    if abs(math.log(factor) - step.size.real) > 0.25:
        if attempt.demodulated is not None:  # it is where the interferer was not decided
            return None
        factor = levels[1] / levels[0]
    samples = baseband.samples.copy()
    samples[: near.start + exact.place - baseband.start] *= np.float32(factor)
    gain = attempt.sync.gain * levels[1]
    return replace(baseband, samples=samples), replace(sync, gain=gain, dc=sync.dc * levels[1])
