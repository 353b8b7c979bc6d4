"""What the two models tell each other."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Floats, Samples
from rfsep.dsp import kernels
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.dsp.stft import frame_count, istft, stft

MAX_DIVERGENCE = 0.95  # beyond it an estimate only repeats its input, and says nothing of its own


class Spectrogram(NamedTuple):
    """A power spectral density, `[times, frequencies]`. Both axes rise."""

    values: Array
    times: Array
    """In samples."""
    frequencies: Array
    """In cycles a sample. Beyond them, the outermost values hold."""
    prefixes: tuple[int, Array] | None = None
    """Where the signal repeats itself, as OFDM does: a lag, and which samples recur that late."""

    @staticmethod
    def steady(values: Array, frequencies: Array) -> "Spectrogram":
        return Spectrogram(values[None].astype(np.float32), np.zeros(1), frequencies)

    @staticmethod
    def of_frames(values: Array, lattice: Lattice) -> "Spectrogram":
        """From a value for each bin of an STFT on that lattice."""
        times, frequencies = frame_axes(lattice, values.shape[1] // 2)
        return Spectrogram(fft.fftshift(values, 1), times, fft.fftshift(frequencies))

    def at(self, times: Array, frequencies: Array, span: float = 0.0) -> Floats:
        """The nearest values; or, for stretches of `span` samples, their means."""
        values = self.values
        if len(values) > 1 and (width := round(span / (self.times[1] - self.times[0]))) > 1:
            values = moving_average(values, width, 0)
        assert values.shape == (len(self.times), len(self.frequencies))
        out = np.empty((len(times), len(frequencies)), np.float32)
        axes: list[Array | int] = []
        for axis in (self.times, self.frequencies, times, frequencies):
            axes += np.ascontiguousarray(axis, float), len(axis)
        kernels.call("look_up", np.ascontiguousarray(values, np.float32), *axes, out)
        return out


def frame_axes(lattice: Lattice, hop: int) -> tuple[Array, Array]:
    """The times and frequencies of an STFT's frames and bins."""
    times = lattice.time(hop * np.arange(frame_count(lattice.size, hop)))
    return times, lattice.frequency(fft.fftfreq(2 * hop))


class Belief(NamedTuple):
    """An estimate of a signal whose error is independent of the other model's: an extrinsic one."""

    mean: Samples
    variance: Spectrogram
    """The interferer's includes the noise."""


class Model(ABC):
    @abstractmethod
    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        """`observed` is this model's signal, plus Gaussian noise of that density."""

    @abstractmethod
    def estimate(self) -> Samples:
        """The signal's posterior mean, as of the last update."""


class InterfererModel(Model):
    floor: float
    """The density of the noise that it could never explain, where the SOI is."""
    impulses: Samples | None = None
    """What of its estimate is only a guess at isolated faults, such as clipping."""

    def near_soi(self) -> "NearSoi | None":
        """If its updates change only a narrow band."""
        return None


class NearSoi(NamedTuple):
    """An interferer as a fixed estimate, and a model of the rest whose signals are on a lattice."""

    fixed: Samples
    lattice: Lattice
    rest: InterfererModel


def onsager(residual: Samples, divergence: Array) -> tuple[Samples, Array]:
    """What to take from a posterior mean to make it extrinsic, and its variance over the noise's.

    `residual` is the observation less that mean. `divergence`, for each bin of an STFT, is how
    much of the observation's noise the mean has taken in.
    """
    limited = np.minimum(divergence, MAX_DIVERGENCE)
    ratio = limited / (1 - limited)
    return istft(stft(residual, divergence.shape[1] // 2) * ratio, len(residual)), ratio
