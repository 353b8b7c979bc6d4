"""From per-frame counts to figures with confidence intervals.

Errors come in bursts, so it is frames that are resampled, not bits. Every method is resampled on
the same frames, which makes differences between methods paired.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rfsep.arrays import Array, decibels
from rfsep.evaluation.results import Counts, Results
from rfsep.evaluation.scores import MSE_FLOOR, Scores, ranges_under, scores_of
from rfsep.waveforms import FRAME

RESAMPLES = 1000
FEWEST_FRAMES = 5  # at each SINR; resampling fewer says too little for a verdict
TARGETS = (1e-2, 1e-3)


@dataclass(frozen=True)
class Point:
    """BER and its 95% interval are None where the SOI has no bits."""

    method: str
    sinr_db: float
    frames: int
    errors: int
    bits: int
    ber: float | None
    ber_low: float | None
    ber_high: float | None
    mse_db: float
    megasamples_per_second: float


@dataclass(frozen=True)
class Gain:
    """How much lower an SINR reaches that BER than for the matched filter.

    Where a curve crosses it outside the sweep, this is a bound.
    """

    ber: float
    db: float | None
    relation: str = "="


@dataclass(frozen=True)
class MethodSummary:
    method: str
    scores: Scores
    gains: list[Gain]
    megasamples_per_second: float
    usable_db: list[tuple[float, float]]
    """The ranges of SINR in which BER is under the first of `TARGETS`."""


@dataclass(frozen=True)
class Difference:
    """`first` less `second`, with its 95% interval. Negative favours `first`."""

    first: str
    second: str
    score: str
    value: float
    low: float
    high: float
    winner: str | None


@dataclass(frozen=True)
class Summary:
    methods: list[MethodSummary]
    points: list[Point]
    differences: list[Difference]

    @property
    def names(self) -> list[str]:
        return [one.method for one in self.methods]

    @property
    def has_verdicts(self) -> bool:
        return all(point.frames >= FEWEST_FRAMES for point in self.points)

    def curve(self, method: str) -> list[Point]:
        return [point for point in self.points if point.method == method]


def summarise(results: Results) -> Summary:
    names, sinrs, floor = results.settings.methods, results.sinrs_db, results.settings.ber_floor
    rng = np.random.default_rng(0)
    points = []
    # Each method's scores in each resample; the first is of the frames as they were.
    mse_db = {name: np.zeros(RESAMPLES + 1) for name in names}
    log_ber = {name: np.zeros(RESAMPLES + 1) for name in names}
    for sinr_db in sinrs:
        counts = results.points[sinr_db]
        frames = np.array(
            [(c.mse, c.errors or [0] * len(c.mse)) for c in map(counts.__getitem__, names)]
        )
        count = frames.shape[-1]
        draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
        means = frames @ np.vstack([np.ones(count), draws]).T / count
        for name, (mse, errors) in zip(names, means, strict=True):
            ber = errors / max(results.bits_per_frame, 1)
            mse_db[name] += 10 * np.log10(np.maximum(mse, MSE_FLOOR)) / len(sinrs)
            log_ber[name] += np.log10(np.maximum(ber, floor)) / len(sinrs)
            points.append(_point(name, sinr_db, counts[name], results.bits_per_frame, ber[1:]))

    scores = {"MSE score": mse_db} | ({"log-BER": log_ber} if results.bits_per_frame else {})
    points.sort(key=lambda point: names.index(point.method))
    summary = Summary([], points, [])
    for first, second in combinations(names, 2):
        for score, values in scores.items():
            change = values[first] - values[second]
            low, high = np.percentile(change[1:], [2.5, 97.5])
            winner = first if high < 0 else second if low > 0 else None
            verdict = winner if summary.has_verdicts else None
            summary.differences.append(
                Difference(first, second, score, change[0], low, high, verdict)
            )
    summary.methods.extend(
        _method(summary.curve(name), summary.curve("none"), floor) for name in names
    )
    return summary


def _point(
    name: str, sinr_db: float, counts: Counts, bits_per_frame: int, resampled: Array
) -> Point:
    frames, errors = len(counts.mse), sum(counts.errors)
    bits = frames * bits_per_frame
    ber = low = high = None
    if bits:
        ber, (low, high) = errors / bits, np.percentile(resampled, [2.5, 97.5]).tolist()
        # Resampling says nothing about errors that were not seen: it is never allowed to be
        # tighter than independent errors would be, which for none at all is 3 in `bits`.
        spread = 1.96 * math.sqrt(errors * (1 - ber))
        low = max(min(low, (errors - spread) / bits), 0)
        high = max(high, (errors + spread + 3) / bits)
    rate = frames * FRAME / max(counts.seconds, 1e-9) / 1e6
    return Point(
        name,
        sinr_db,
        frames,
        errors,
        bits,
        ber,
        low,
        high,
        decibels(float(np.mean(counts.mse))),
        rate,
    )


def _method(curve: list[Point], matched: list[Point], floor: float) -> MethodSummary:
    sinrs = [point.sinr_db for point in curve]
    ber, matched_ber = ([p.ber for p in c if p.ber is not None] for c in (curve, matched))
    scores = scores_of(sinrs, [10 ** (point.mse_db / 10) for point in curve], ber, floor)
    gains = (
        [_gain(sinrs, ber, matched_ber, target) for target in TARGETS] if ber and matched else []
    )
    rate = len(curve) / sum(1 / point.megasamples_per_second for point in curve)
    usable = ranges_under(sinrs, ber, TARGETS[0]) if ber else []
    return MethodSummary(curve[0].method, scores, gains, rate, usable)


def _lowest_sinr(sinrs: list[float], ber: list[float], target: float) -> float:
    """With a BER under `target`. Infinite where it lies beyond that end of the sweep."""
    if ber[0] < target:
        return -math.inf
    return min((low for low, _ in ranges_under(sinrs, ber, target)), default=math.inf)


def _gain(sinrs: list[float], ber: list[float], matched: list[float], target: float) -> Gain:
    ours, theirs = _lowest_sinr(sinrs, ber, target), _lowest_sinr(sinrs, matched, target)
    if ours == theirs and math.isinf(ours):
        return Gain(target, None)
    bounded = float(np.subtract(*np.clip([theirs, ours], sinrs[0], sinrs[-1])))
    return Gain(target, bounded, {math.inf: ">", -math.inf: "<"}.get(theirs - ours, "="))
