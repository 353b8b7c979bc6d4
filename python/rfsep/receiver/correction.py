"""From raw samples to a window in which the SOI is synchronised and at its nominal power."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples
from rfsep.dsp.tones import phasor, tone
from rfsep.receiver.gain_step import GainStep

BLOCK = 1280  # samples that share one delay: 20 ppm moves it by 0.03
MARGIN = 128  # to each side of a block, for the tails of the interpolator
FREQUENCIES = fft.fftfreq(BLOCK + 2 * MARGIN)
PHASE_STEP = 256


@dataclass(frozen=True)
class Correction:
    """out[m] = (raw(m + delay(m)) - dc) exp(-j phase(m)) / gain, for m from `start`."""

    start: int
    length: int
    delays: Array
    """At the middle of each block. One whole number for all of them needs no interpolation."""
    phases: Array
    """At the edges of the blocks."""
    gain: float
    dc: complex
    equaliser: Array | None = None
    """A response at `FREQUENCIES`."""
    step: GainStep | None = None
    """Where the radio changed its gain. `gain` and `dc` are those that follow."""

    @staticmethod
    def edges(start: int, length: int) -> Array:
        return start + BLOCK * np.arange(-(-length // BLOCK) + 1.0)

    def phase_at(self, times: Array) -> Array:
        return np.asarray(np.interp(times, self.edges(self.start, self.length), self.phases))

    def delay_at(self, times: Array) -> Array:
        return np.asarray(
            np.interp(times, self.edges(self.start, self.length)[1:] - BLOCK / 2, self.delays)
        )

    @property
    def cfo(self) -> float:
        return float(self.phases[-1] - self.phases[0]) / (2 * np.pi * BLOCK * len(self.delays))

    def rotation(self) -> Samples:
        """What multiplies each sample: the carrier's conjugate, over the gain."""
        coarse = self.phase_at(self.start + np.arange(0, self.length, PHASE_STEP))
        steps = phasor(coarse / (-2 * np.pi)) / np.float32(self.gain)
        return np.outer(steps, tone(-self.cfo, PHASE_STEP)).ravel()[: self.length]

    def delayed(self, read: Callable[[int, int], Samples]) -> Samples:
        """All but the rotation."""
        whole = np.rint(self.delays).astype(int)
        if self.equaliser is None and np.all(self.delays == whole[0]):
            return self._raw(read, self.start + whole[0], self.length) - np.complex64(self.dc)
        starts = BLOCK * np.arange(len(whole)) + whole - whole.min()
        raw = self._raw(read, self.start + whole.min() - MARGIN, starts[-1] + len(FREQUENCIES))
        blocks = np.lib.stride_tricks.sliding_window_view(raw, len(FREQUENCIES))[starts]
        spectra = fft.fft(blocks, overwrite_x=True)
        spectra[:, 0] -= self.dc * len(FREQUENCIES)
        # The delay's phase ramp is an outer product, as in `tone`.
        fraction = (self.delays - whole)[:, None]
        coarse, fine = (phasor(fraction * f) for f in (FREQUENCIES[::32], FREQUENCIES[:32]))
        spectra *= (coarse[:, :, None] * fine[:, None]).reshape(spectra.shape)
        if self.equaliser is not None:
            spectra *= self.equaliser
        return np.asarray(fft.ifft(spectra, overwrite_x=True)[:, MARGIN:-MARGIN]).ravel()[
            : self.length
        ]

    def _raw(self, read: Callable[[int, int], Samples], start: int, count: int) -> Samples:
        raw = read(start, count)
        return self.step.undone(raw, start) if self.step and self.step.at > start else raw
