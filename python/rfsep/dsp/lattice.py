"""A band of a signal on a clock of its own, and the way back."""

import math

import numpy as np

from rfsep.arrays import Array, Samples
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.tones import tone

# Zero crossings of the interpolator: for the full band, and for a band with room around it.
SHARP, GENTLE = 31, 11
SHARP_PASSBAND, GENTLE_PASSBAND = 0.45, 0.35  # cycles a step


def zeros_for(passband: float) -> int:
    """Enough for a band that reaches so many cycles a step, in whole vectors of taps."""
    needed = 1.6 / (0.5 - min(passband, SHARP_PASSBAND))
    return min(max(4 * math.ceil((needed + 1) / 4) - 1, GENTLE), SHARP)


class Lattice:
    """Samples at `origin + step * m`, around frequency `centre`, within `count` input samples.

    Both ways keep the power spectral density, so white noise keeps its variance.
    """

    def __init__(
        self, count: int, step: float, centre: float = 0.0, origin: float = 0.0, zeros: int = GENTLE
    ) -> None:
        self.step, self.centre, self.origin, self._count = step, centre, origin, count
        self.size = math.ceil((count - origin) / step)
        self._times = origin + step * np.arange(self.size)
        self._up: Array | np.float32 = np.float32(step**0.5)
        if centre:
            self._up = tone(centre, count) * self._up
        self._down = self._up.conj()
        self._pulse = low_pass(round(max(step, 1), 1), zeros)

    def take(self, samples: Samples) -> Samples:
        return self._pulse.correlate(samples * self._down, self._times)

    def give(self, values: Array) -> Samples:
        if abs(self.step - 1) < 0.01:  # the same, and faster
            out = self._pulse.correlate(values, (np.arange(self._count) - self.origin) / self.step)
        else:
            out = self._pulse.superpose(values, self._times, self._count)
        out *= self._up
        return out

    def time(self, index: Array) -> Array:
        return self.origin + self.step * index

    def frequency(self, cycles_per_step: Array) -> Array:
        return self.centre + cycles_per_step / self.step
