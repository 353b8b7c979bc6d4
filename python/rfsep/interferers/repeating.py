"""An interferer that mostly repeats itself: an idle cell, a beacon, a radar or a looped jammer.

Nothing is demodulated. Each moment is a linear prediction from the same moment of other periods,
which hold other symbols of the SOI. The predictor is fitted anew every few dozen samples. So it
follows the channel, picks the periods of a longer cycle, and leaves what does not repeat.
"""

from dataclasses import dataclass

import numpy as np

from rfsep.arrays import Array, Floats, Samples, kurtosis, power, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.estimation import fine_lag
from rfsep.dsp.filters import moving_average
from rfsep.dsp.polyphase import low_pass
from rfsep.interferers.base import LEAST_NOISE, Structure
from rfsep.interferers.ofdm.timing import lag_products

BLOCK = 64  # samples that share a predictor, which is fitted to them and the block to each side
PERIODS = 16  # to predict from; their mean holds the SOI 12 dB down
EDGE = 7  # samples within which a burst is seen to begin or end
CONSTANT = 1.1  # the kurtosis of FM over a weak SOI, where a network beats a prediction
COHERENT = 0.2  # the least correlation between periods, at the nearest whole lag


@dataclass(frozen=True)
class Repetition(Structure):
    lag: float

    @property
    def period(self) -> float:
        return self.lag

    @property
    def look_back(self) -> int:
        return round(PERIODS * self.lag) + BLOCK

    def is_present(self, samples: Samples) -> bool:
        if len(samples) < 2 * (lag := round(self.lag)) or kurtosis(samples) < CONSTANT:
            return False
        return bool(abs(lag_products(samples, lag).mean()) > COHERENT * power(samples))

    def describe(self, constellation: str) -> str:
        return f"a signal that repeats every {self.lag:.0f} samples"

    def predict(
        self,
        observed: Samples,
        soi: Spectrogram,
        past: Samples | None = None,
        past_soi: Spectrogram | None = None,
    ) -> Samples:
        """`past` leads up to `observed`. Each comes with the density of the SOI left in it."""
        wide = observed if past is None else np.concatenate([past, observed])
        shifts, blocks = self._shifts(wide, len(observed)), -(-len(observed) // BLOCK)
        times = np.arange(blocks * BLOCK, dtype=float) + (len(wide) - len(observed))
        rows = np.stack([low_pass().correlate(wide, times + shift) for shift in shifts])
        rows = rows.reshape(len(rows), blocks, BLOCK).swapaxes(0, 1)

        # The SOI in the other periods is what a predictor must not amplify.
        copied = BLOCK * (np.arange(blocks)[:, None] + 0.5) + shifts[1:]
        loading = np.interp(copied, soi.times, _in_band(soi)).astype(np.float32)
        loading[copied < 0] = _in_band(past_soi or soi).mean()
        taps = _predictors(rows, loading)
        predicted = (taps[:, None] @ rows[:, 1:]).ravel()

        # Beside a burst, the same taps would bring in nothing but that SOI.
        leak = 2 * np.sum(squared(taps) * loading, 1).repeat(BLOCK) + np.float32(1e-9)
        predicted *= 1 - 1 / (1 + (moving_average(squared(predicted), EDGE) / leak) ** 2)
        return np.asarray(predicted[: len(observed)])

    def _shifts(self, samples: Samples, count: int) -> Array:
        """No shift, and then those to the periods that predict the last `count` samples."""
        lag = self.lag
        if (most := min(int((len(samples) - count / 2) / lag), PERIODS)) > 1:
            lag = fine_lag(samples, np.arange(0, len(samples) - most * lag, 7), most * lag) / most
        ahead = min(int(count / lag), PERIODS // 2)
        behind = min(int(len(samples) / lag), PERIODS - ahead)
        return np.asarray(lag * np.r_[0, -behind:0, 1 : ahead + 1])


def _in_band(density: Spectrogram) -> Array:
    """At each time, its mean where its power is."""
    values = density.values
    return np.asarray(np.sum(values * values, 1) / (values.sum(1) + np.float32(1e-20)))


def _predictors(rows: Samples, loading: Floats) -> Samples:
    """Of each block's first row from its others, by least squares with diagonal loading."""
    gram = rows.conj() @ rows.swapaxes(1, 2)
    gram += 3 * moving_average(gram, 3, 0)
    matrix, diagonal = gram[:, 1:, 1:], np.arange(loading.shape[1])
    matrix[:, diagonal, diagonal] *= 1.001  # for rounding
    matrix[:, diagonal, diagonal] += 4 * BLOCK * (loading + LEAST_NOISE)
    return np.asarray(np.linalg.solve(matrix, gram[:, 1:, :1])[..., 0])
