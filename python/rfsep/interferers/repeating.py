"""An interferer that mostly repeats itself: an idle cell, a beacon, a radar or a looped jammer.

Nothing is demodulated. Each moment is predicted from the same moment of other periods, which hold
other symbols of the SOI, as far as those agree with it.
"""

from dataclasses import dataclass

import numpy as np

from rfsep.arrays import Array, Samples, decibels, power, squared
from rfsep.detection.belief import Belief, Spectrogram, frame_axes
from rfsep.dsp.estimation import between_blocks, block_sums, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.stft import frame_means, istft, stft
from rfsep.interferers.base import LEAST_NOISE, Interferer, Structure, unexplained
from rfsep.interferers.ofdm_timing import lag_products

HOP = 16  # of the STFT
GAIN_BLOCK = 256  # samples to each measurement of the phase between two periods
PERIODS = (-2, -1, 1, 2)
COHERENT = 0.2  # the least correlation between periods, at the nearest whole lag


@dataclass(frozen=True)
class Repetition(Structure):
    lag: float
    is_demodulated = False

    @property
    def period(self) -> float:
        return self.lag

    @property
    def margin(self) -> int:
        return round(self.lag / 2)

    def fit(
        self, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> Interferer | None:
        return RepeatingInterferer(self.lag, observed, noise) if self.is_present(observed) else None

    def is_present(self, samples: Samples) -> bool:
        if len(samples) < 2 * (lag := round(self.lag)):
            return False
        return bool(abs(lag_products(samples, lag).mean()) > COHERENT * power(samples))

    def describe(self, constellation: str) -> str:
        return f"a signal that repeats every {self.lag:.0f} samples"


def _local(values: Array) -> Array:
    return moving_average(moving_average(values, 3, -2), 9, -1, "wrap")


class RepeatingInterferer(Interferer):
    constellation = ""

    def __init__(self, lag: float, observed: Samples, noise: Spectrogram) -> None:
        count, self._lattice = len(observed), Lattice(len(observed), 1.0)
        self._times = [np.arange(count) + n * lag for n in PERIODS]
        inside = [(at >= 0) & (at <= count - 1) for at in self._times]
        self._known = np.stack([frame_means(one.astype(np.float32), HOP) == 1 for one in inside])
        self._turns = []
        for copy in self._copies(observed):
            products, energy = observed * copy.conj(), squared(copy)
            ratio = slow_ratio(block_sums(products, GAIN_BLOCK), block_sums(energy, GAIN_BLOCK))
            self._turns.append(between_blocks(np.exp(1j * np.angle(ratio)), GAIN_BLOCK, count))
        left = power(observed - self.update(observed, noise).mean) + 1e-20
        self.clarity = float(np.log(power(observed) / (1.5 * left)))
        self.snr_db = decibels(power(observed) / left)

    def _copies(self, observed: Samples) -> list[Samples]:
        return [low_pass().correlate(observed, times) for times in self._times]

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        pairs = zip(self._copies(observed), self._turns, strict=True)
        here, copies = stft(observed, HOP), np.stack([stft(x * turn, HOP) for x, turn in pairs])
        # Two periods that agree differ by twice the noise in either.
        errors = _local(squared(copies - here)) * np.float32(0.5 / HOP) + np.float32(LEAST_NOISE)
        precision = self._known[..., None] / errors
        level = _local(squared(here)) * np.float32(1 / HOP)
        prior = np.maximum(level - 1 / (precision.max(0) + 1e-20), np.float32(1e-2 * LEAST_NOISE))
        variance = 1 / (1 / prior + precision.sum(0))
        predicted = (copies * precision).sum(0) * variance
        self._estimate = istft(predicted, len(observed))

        soi = noise.at(*frame_axes(self._lattice, HOP))
        floor, _ = unexplained(observed - self._estimate, soi + variance)
        self.floor = float(floor[[0, 1, 2, 3, -3, -2, -1]].mean())
        found = _local(squared(here - predicted)) * np.float32(1 / HOP)
        return Belief(
            self._estimate,
            Spectrogram.of_frames(np.maximum(variance + floor, found - 1.3 * soi), self._lattice),
        )

    def estimate(self) -> Samples:
        return self._estimate
