"""Sudden changes: in timing where samples are lost, and in a radio's gain and DC offset."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, squared


class Step(NamedTuple):
    index: int
    """Of the first value after it."""
    size: complex
    deviations: float
    """Its size in standard deviations."""


def local_step(values: Array, information: Array, reach: int) -> Step:
    """The clearest difference between the means of `reach` values to each side of a place."""
    count = len(values)
    if count < 2:
        return Step(0, 0, 0)
    sums = np.zeros((2, count + 1), np.result_type(values, float))
    np.cumsum([values * information, information], 1, out=sums[:, 1:])
    places = np.arange(1, count)
    before = sums[:, 1:-1] - sums.take(places - reach, 1, mode="clip")
    after = sums.take(places + reach, 1, mode="clip") - sums[:, 1:-1]
    early, late = before[1].real + 1e-20, after[1].real + 1e-20
    sizes = after[0] / late - before[0] / early
    strengths = squared(sizes) * (early * late / (early + late))
    best = int(strengths.argmax())
    return Step(best + 1, sizes[best].item(), float(strengths[best]) ** 0.5)


def change_point(values: Array) -> Step:
    """The best split into two constant parts. `deviations` is in those of a single value."""
    step = local_step(values, np.ones(len(values)), len(values))
    scatter = sum(part.var() * len(part) for part in np.split(values, [step.index]) if len(part))
    return step._replace(deviations=abs(step.size) / (scatter / max(len(values), 1) + 1e-30) ** 0.5)
