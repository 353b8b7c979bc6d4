"""The state FOLLOWING: a window starts from the synchronisation that an earlier one predicts."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfsep.receiver.attempt import ALWAYS, attempt, read
from rfsep.receiver.scene import Scene
from rfsep.receiver.segment import Segment
from rfsep.receiver.settling import Settled
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import NEW_LOCK, Fit, track

THOROUGH = 12  # windows, of which one is measured after separation too, though nothing is amiss
RECHECK = 8 * THOROUGH  # and between checks of the frequency's alias and of the echoes
USUAL_EVIDENCE = 0.4  # of the last window's, that is no sign of a change
USUAL_LEVEL = 0.1  # likewise, as the logarithm of an amplitude: 0.9 dB
DRIFT_GAIN = 0.3  # of the loop that follows the frequency's drift


class Track(NamedTuple):
    """A lock that has reached the end of a window."""

    sync: Sync
    windows: int = 0
    """That it has been followed through."""
    usual: tuple[float, float] = (math.inf, 1.0)
    """The evidence and the level that the mixture itself last showed."""


def follow(scene: Scene, known: Track, is_broken: bool) -> tuple[Segment, Track] | None:
    """`is_broken` if there have been windows without the SOI since it was `known`."""
    length, waveform = scene.layout.length, known.sync.waveform
    sync = predicted = scene.framed(known.sync, scene.start, length)
    stretch, windows = scene.stretch(scene.baseband, length, scene.keep[0]), known.windows + 1

    # Where the mixture itself shows the SOI, the separator need run only once.
    corrected = sync.corrected(scene.baseband, 0, length)
    seen = read(waveform, corrected)
    periods = range(len(seen.found.symbols))
    fit = track(sync, sync, seen.found, periods, seen.prefix_log_odds(waveform))
    usual = (fit.lock.evidence, fit.level) if fit else known.usual
    settled = None
    if fit and fit.lock.evidence > 2 * NEW_LOCK and len(fit.lock.possible) > len(periods) / 2:
        aligned = fit._replace(sync=replace(fit.sync, gain=sync.gain))
        sync = aligned.sync if fit.misalignment > 1 else sync
        if windows % THOROUGH and not is_broken and _is_steady(fit, known, scene):
            reused = corrected if sync is predicted else None
            done = attempt(
                scene.separator, scene.baseband, sync, length, scene.memory, ALWAYS, reused
            )
            settled = Settled(stretch, done, aligned, periods)

    if not settled:
        if not (settled := stretch.settle(sync, predicted)):
            return None
        settled, is_due = settled.levelled(), windows in (1, THOROUGH) or windows % RECHECK == 0
        if (is_due or is_broken) and settled.identity(aliases_only=True).is_alias:
            return None
        settled = settled.equalised() if is_due else settled
    segment = scene.segment(settled, *scene.keep)
    return segment, Track(_with_drift(segment, known.sync, length), windows, usual)


def _is_steady(fit: Fit, known: Track, scene: Scene) -> bool:
    """Whether the mixture shows the SOI throughout, as it did in the window before."""
    (sure, _, evidence), half = fit.lock, len(fit.levels) // 2
    levels = known.usual[1], float(np.mean(fit.levels[:half])), float(np.mean(fit.levels[half:]))
    return (
        fit.sync.time(sure.start) <= scene.keep[0]
        and fit.sync.time(sure.stop) >= scene.keep[1]
        and evidence > USUAL_EVIDENCE * known.usual[0]
        and max(levels) < min(levels) * math.exp(USUAL_LEVEL)
    )


def _with_drift(segment: Segment, before: Sync, length: int) -> Sync:
    """The frequency is best known in the segment's middle, so that is what a new drift keeps."""
    sync = segment.sync
    elapsed = sync.at - before.at
    middle = (segment.sure.start + segment.sure.stop) / 2 * sync.spacing
    change = DRIFT_GAIN * (sync.cfo - before.cfo - sync.drift * elapsed) / max(elapsed, length)
    phase, cfo = sync.phase + np.pi * change * middle**2, sync.cfo - change * middle
    return replace(sync, phase=phase, cfo=cfo, drift=sync.drift + change)
