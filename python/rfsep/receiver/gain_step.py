"""Finds where a radio changed its gain inside a window, from the power of its samples."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Samples

SLOT = 64  # samples to each reading of the power
SMALLEST_DB = 1.5  # the models put up with less
LARGEST_DB = 40.0  # more is a dropout


class GainStep(NamedTuple):
    at: int
    """In the raw stream."""
    factor: float

    def undone(self, samples: Samples, start: int) -> Samples:
        """The raw samples from `start`, as if the later gain had always held."""
        gains = np.where(start + np.arange(len(samples)) < self.at, self.factor, 1)
        return samples * gains.astype(np.float32)


def find_gain_step(samples: Samples, start: int, near: int) -> GainStep | None:
    """The step in power close to `samples[near]`. It may only be a burst of interference."""
    levels_db = 10 * np.log10(np.square(abs(samples)).reshape(-1, SLOT).mean(1) + 1e-30)
    before, after = (float(np.median(side)) for side in np.split(levels_db, [near // SLOT]))
    if not SMALLEST_DB < abs(after - before) < LARGEST_DB:
        return None
    lateness = np.clip((levels_db - before) / (after - before), 0, 1) - 0.5
    slots = int(lateness.cumsum().argmin()) + 1
    return GainStep(start + SLOT * slots, 10 ** ((after - before) / 20))
