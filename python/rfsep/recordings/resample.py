"""Rational resampling of any stretch of a signal, with the same result wherever it is cut."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import signal

from rfsep.arrays import Samples
from rfsep.errors import RfsepError, check_range
from rfsep.recordings.recording import Part, Recording

HALF_LENGTH = 24  # samples at the lower rate: flat to 0.45 of it


class Resampler:
    def __init__(self, from_rate: float, to_rate: float) -> None:
        check_range("a sample rate", min(from_rate, to_rate), 1e-9, 1e12)
        check_range("the ratio of the sample rates", to_rate / from_rate, 0.001, 100)
        ratio = Fraction(to_rate / from_rate).limit_denominator(4096)
        if abs(ratio * from_rate / to_rate - 1) > 5e-6:
            raise RfsepError(
                f"cannot resample {from_rate:.10g} to {to_rate:.10g}: no small fraction is within "
                "5 ppm of that ratio. Give the nominal rates"
            )
        self.up, self.down = ratio.as_integer_ratio()
        most = max(self.up, self.down)
        taps = signal.firwin(2 * HALF_LENGTH * most + 1, 0.9999 / most, window=("kaiser", 8))
        self._taps = taps.astype(np.float32)
        self.reach = HALF_LENGTH * most // self.up + 1
        """Input samples that an output depends on, to each side."""

    def first_input(self, start: int) -> int:
        return max(start * self.down // self.up - self.reach, 0) // self.down * self.down

    def read(
        self, source: Callable[[int, int], Samples], length: int, start: int, count: int
    ) -> Samples:
        """Output samples from `start`, of an input of `length` that `source` reads."""
        first = self.first_input(start)
        last = min((start + count) * self.down // self.up + self.reach + 1, length)
        out = signal.resample_poly(
            source(first, last - first), self.up, self.down, window=self._taps
        )
        skip = start - first // self.down * self.up
        return np.asarray(out[skip : skip + count], np.complex64)


def resampled(recording: Recording, sample_rate: float) -> Recording:
    if not recording.sample_rate:
        raise RfsepError(f"{recording.name} does not state its sample rate; give --rate")
    if recording.sample_rate == sample_rate:
        return recording
    resampler = Resampler(recording.sample_rate, sample_rate)

    def convert(part: Part) -> Part:
        length = part.length * resampler.up // resampler.down
        return Part(length, lambda at, count: resampler.read(part.read, part.length, at, count))

    return replace(recording, parts=[convert(p) for p in recording.parts], sample_rate=sample_rate)
