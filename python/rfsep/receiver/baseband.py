"""The front end: from a radio's samples to the waveform's own rate, with the SOI near DC."""

from dataclasses import dataclass, replace

import numpy as np

from rfsep.arrays import Samples, interleaved
from rfsep.dsp.resampling import Resampler
from rfsep.dsp.tones import tone
from rfsep.errors import RfsepError, check_range

SEARCH = 0.04  # cycles a sample at the waveform's rate: 33 ppm at 2.4 GHz and 2 MS/s
SPIKE = 0.02  # of a window's energy, in one sample. Noise comes no nearer than a fiftieth of that


@dataclass(frozen=True)
class Tuning:
    """Frequencies are in cycles an input sample."""

    ratio: float = 1.0
    """The input's sample rate over the waveform's."""
    offset: float = 0.0
    """Where the SOI is expected."""
    search: float = 0.0
    """How far to each side of that to look; 0 for `SEARCH`."""
    invert: bool = False

    def __post_init__(self) -> None:
        check_range("the ratio of the sample rates", self.ratio, 0.01, 1000)
        check_range("the offset, as a share of the sample rate,", self.offset, -0.5, 0.5)
        check_range("the search, as a share of the sample rate,", self.search, 0, 0.5)

    @staticmethod
    def in_hertz(
        sample_rate: float, waveform_rate: float, offset: float, search: float, invert: bool
    ) -> "Tuning":
        """A rate of 0 is not known, or is the same as the other."""
        if not sample_rate:
            if offset or search:
                raise RfsepError("offset and search are in Hz, so they need the sample rate")
            return Tuning(invert=invert)
        check_range("the offset, in Hz,", offset, -sample_rate / 2, sample_rate / 2)
        check_range("the search, in Hz,", search, 0, sample_rate / 2)
        ratio = sample_rate / waveform_rate if waveform_rate else 1.0
        return Tuning(ratio, offset / sample_rate, search / sample_rate, invert)

    @property
    def reach(self) -> float:
        """`search` in cycles a baseband sample."""
        return min(self.search * self.ratio or SEARCH, 0.5)

    @property
    def sign(self) -> int:
        return -1 if self.invert else 1

    def input_frequency(self, baseband: float) -> float:
        return self.offset + self.sign * baseband / self.ratio


@dataclass(frozen=True)
class Baseband:
    """Samples from time `start` on. Time counts samples at the waveform's rate, from the first."""

    samples: Samples
    start: int = 0
    spur: float = 0.0
    """The frequency to which the radio's DC offset has been moved."""

    @staticmethod
    def of(raw: Samples, first: int, tuning: Tuning) -> "Baseband":
        """`raw` begins at input sample `first`."""
        samples, start, offset = _without_spikes(raw), first, tuning.offset
        if offset:
            samples = samples * tone(-offset, len(samples), -offset * first % 1)
        if tuning.ratio != 1:
            start = int(np.ceil(first / tuning.ratio))
            times = np.arange(start, (first + len(raw)) / tuning.ratio) * tuning.ratio - first
            samples = Resampler(tuning.ratio, 1.0).pulse.correlate(samples, times)
        spur = -offset * tuning.ratio * tuning.sign
        return Baseband(samples.conj() if tuning.invert else samples, start, spur)

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    def between(self, start: float, stop: float) -> "Baseband":
        first, last = (int(np.clip(at - self.start, 0, len(self.samples))) for at in (start, stop))
        return replace(self, samples=self.samples[first:last], start=self.start + first)

    def carrier_leak(self) -> Samples | np.complex64:
        """What a DC offset of 1 at the radio has become."""
        if not self.spur:
            return np.complex64(1)
        return tone(self.spur, len(self.samples), self.spur * self.start % 1)


def _without_spikes(samples: Samples) -> Samples:
    """Stray huge samples, such as a header that was read as data, would swamp every average."""
    for _ in range(4):
        pairs = interleaved(samples)
        limit = SPIKE * float(np.vdot(pairs, pairs))
        if len(pairs) < 100 / SPIKE or max(pairs.max(), -pairs.min()) ** 2 <= limit:
            break
        samples = samples * (abs(samples) ** 2 < limit / 10)
    return samples
