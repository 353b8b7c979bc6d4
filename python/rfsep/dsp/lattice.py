"""A band of a signal on a clock of its own, and the way back."""

import math

import numpy as np

from rfsep.arrays import Array, Samples
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.tones import tone

# Zero crossings of the interpolator: for the full band, and for a band with room around it.
SHARP, GENTLE = 31, 11
GENTLE_PASSBAND = 0.35  # cycles a step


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
        self._carrier = tone(centre, count) if centre else None
        self._pulse = low_pass(round(max(step, 1), 1), zeros)

    def take(self, samples: Samples) -> Samples:
        centred = samples if self._carrier is None else samples * self._carrier.conj()
        return self._pulse.correlate(centred, self._times) * np.float32(self.step**0.5)

    def give(self, values: Array) -> Samples:
        scaled = values * np.float32(self.step**0.5)
        if abs(self.step - 1) < 0.01:  # the same, and faster
            out = self._pulse.correlate(scaled, (np.arange(self._count) - self.origin) / self.step)
        else:
            out = self._pulse.superpose(scaled, self._times, self._count)
        return out if self._carrier is None else out * self._carrier

    def time(self, index: Array) -> Array:
        return self.origin + self.step * index

    def frequency(self, cycles_per_step: Array) -> Array:
        return self.centre + cycles_per_step / self.step
