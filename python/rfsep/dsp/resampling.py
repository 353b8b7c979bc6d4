"""Resampling by any ratio, with the same result wherever the signal is cut."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rfsep.arrays import Samples
from rfsep.dsp.polyphase import low_pass
from rfsep.errors import check_range

ZEROS = 27  # of the sinc, to each side at the lower rate: flat to 0.45 of that
KAISER_BETA = 8.0  # 80 dB
PHASES = 4096  # to a sample at the lower rate: timing errors stay 80 dB down too


class Resampler:
    def __init__(self, from_rate: float, to_rate: float) -> None:
        check_range("a sample rate", min(from_rate, to_rate), 1e-9, 1e12)
        check_range("the ratio of the sample rates", to_rate / from_rate, 0.001, 100)
        self.step = from_rate / to_rate
        """Input samples to each output."""
        self.pulse = low_pass(max(self.step, 1.0), ZEROS, KAISER_BETA, PHASES)
        self._reach = math.ceil(self.pulse.reach) + 1

    def output_count(self, inputs: int) -> int:
        return int(inputs / self.step + 1e-6)

    def first_input(self, start: int) -> int:
        return max(int(start * self.step) - self._reach, 0)

    def read(
        self, source: Callable[[int, int], Samples], length: int, start: int, count: int
    ) -> Samples:
        """Output samples from `start`, of an input of `length` that `source` reads."""
        first = self.first_input(start)
        last = min(int((start + count) * self.step) + self._reach, length)
        times = (start + np.arange(count)) * self.step - first
        return self.pulse.correlate(source(first, max(last - first, 0)), times)

    def stream(self, chunks: Iterable[Samples]) -> Iterator[Samples]:
        held, first, done = np.empty(0, np.complex64), 0, 0

        def until(stop: int) -> Samples:
            nonlocal held, first, done
            out = self.read(
                lambda at, n: held[at - first :][:n], first + len(held), done, stop - done
            )
            held, first, done = held[self.first_input(stop) - first :], self.first_input(stop), stop
            return out

        for chunk in chunks:
            held = np.concatenate([held, chunk])
            yield until(max(self.output_count(first + len(held) - self._reach), done))
        yield until(self.output_count(first + len(held)))
