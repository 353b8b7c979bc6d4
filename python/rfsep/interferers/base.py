"""What every interferer model has."""

from abc import ABC, abstractmethod

import numpy as np

from rfsep.arrays import Array, Samples, percentile, squared
from rfsep.detection.belief import InterfererModel, Spectrogram
from rfsep.dsp.filters import moving_average
from rfsep.dsp.stft import stft

LEAST_NOISE = 3e-3  # against a unit-power SOI; a lower floor would only make the models brittle
CLEAR = 0.04  # nats a symbol, of clarity; a fit to noise or to FM has none
LONGEST_MARGIN = 10_240  # samples: a symbol of the largest FFT, with the longest prefix


class Interferer(InterfererModel):
    """One stretch of an interferer, synchronised to and decided."""

    clarity: float
    """How much likelier its symbols are than Gaussian ones, in nats each. Noise gives about 0."""
    constellation: str
    is_dense: bool
    """Whether its points lie close enough to take in any other signal."""
    snr_db: float

    def refine(self, observed: Samples, noise: Spectrogram) -> None:
        """`update`, for a caller that wants only the `estimate`."""
        self.update(observed, noise)

    def retimed(self, observed: Samples, least: float = 0.0) -> "Modulation | None":
        """With its clock as that now is, if this would explain that share of what is left."""
        return None

    def restarting(self) -> "Modulation | None":
        """One that allows for breaks in its timing, if it fits only part of the stretch."""
        return None

    def clarity_under_soi(self) -> float:
        """As of the last update. Near 0, its estimate has taken the SOI for dense symbols."""
        return self.clarity


class Structure(ABC):
    """What stays the same from window to window. It is immutable."""

    @property
    @abstractmethod
    def period(self) -> float:
        """Of a symbol or a repetition, in samples."""

    @property
    def margin(self) -> int:
        """Samples at each end of a stretch that cannot be decided."""
        return 0

    @property
    def look_back(self) -> int:
        """Samples before a stretch that predict it."""
        return 0

    @abstractmethod
    def is_present(self, samples: Samples) -> bool:
        """A glance, which costs a small fraction of a fit."""

    @abstractmethod
    def describe(self, constellation: str) -> str:
        """For a log, with lengths in samples."""


class Modulation(Structure):
    """That of an interferer which can be demodulated."""

    @abstractmethod
    def fit(
        self, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> Interferer | None:
        """None if it is not there. Updates will change the observation only within `band`."""

    def located(self, samples: Samples) -> "Modulation":
        """For these samples alone, with what `fit` and `density_beside` both need found once."""
        return self

    def density_beside(self, samples: Samples, frequencies: Array) -> Array | None:
        """That of all else in the samples, if it can be measured without demodulating."""
        return None


def unexplained(residual: Samples, expected: Array) -> tuple[Array, Array]:
    """The noise floor in each bin of an STFT, and whatever stands above that for a while.

    `expected` is the variance that the two models' own errors give each bin of the residual.
    """
    hop = expected.shape[1] // 2
    found = squared(stft(residual, hop)) * np.float32(1 / hop)
    # A burst must not raise the floor, so the frames that hold one are left out of it.
    across = np.full(2 * hop, 0.5 / hop, np.float32)
    level = found @ across
    excess = level - expected @ across
    calm = (excess <= percentile(excess) + np.minimum(level, percentile(level))).astype(np.float32)
    steady = moving_average((calm @ found - 1.1 * (calm @ expected)) / calm.sum(), 3, mode="wrap")
    floor = np.maximum(steady, LEAST_NOISE)
    nearby = moving_average(found - 2 * (expected + floor), 9, 1, "wrap")
    return floor, np.maximum(nearby, 0)
