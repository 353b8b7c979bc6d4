"""The LMMSE separators. None is told the SINR."""

import math
from functools import lru_cache

import numpy as np

from rfsep.arrays import (
    NUMPY,
    Array,
    Samples,
    as_complex,
    decibels,
    interleaved,
    power,
    real_matrix,
    side_by_side,
)
from rfsep.recordings import Recording
from rfsep.separators.base import Separation, Separator
from rfsep.separators.linear import LinearStage
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

BLOCK = 2560  # the paper's
SEGMENT = 5120  # samples to a filter: designing one costs as much as using it on these


def interference_power(window: Samples, soi_power: float) -> float:
    """The mixture's excess power. The floor is about the error in that difference."""
    return max(power(window) - soi_power, 0.02)


class BlindLmmse(Separator):
    """Statistics from the mixture itself. The estimate is the remodulated soft symbols."""

    thread_safe, remodulates, extrapolates, batch = True, True, True, 6

    def __init__(self, waveform: Waveform) -> None:
        super().__init__(waveform)
        self._stage = LinearStage(waveform, NUMPY, SEGMENT)
        self.granule = self._stage.granule
        self.context = 640 if self._stage.equaliser else 0

    def separate(self, windows: Samples) -> Separation:
        llr = self._llr(windows)
        return Separation(as_complex(self._stage.remodulate(llr)), llr)

    def _llr(self, windows: Samples) -> Array:
        return np.asarray(self._stage.detect(interleaved(windows)))


class RecordingLmmse(BlindLmmse):
    """Statistics from a recording, as one matrix applied at the symbol rate."""

    def __init__(self, waveform: Waveform, interference: Recording) -> None:
        from rfsep.separators.covariance import Estimator, autocorrelation

        super().__init__(waveform)
        self.trained_on, self.files = frozenset(interference.fingerprints()), interference.files
        self._step = step = self._stage.modem.step
        self._near = 3 if waveform.carriers == 1 else 1
        reach = self._near * step
        self.context = 640
        near = (reach + self._stage.modem.reach) // waveform.period
        shapes = Pulses(waveform)
        periods, samples = step // waveform.period, range(-reach, step + reach)
        self._mixing = shapes.matrix(shapes.pulses, range(-near, periods + near), samples)
        self._wanted = slice(near * waveform.carriers, (near + periods) * waveform.carriers)
        self._estimator = Estimator(self._mixing, autocorrelation(interference, len(samples)))
        self._soi_power = waveform.power
        self._matrix = lru_cache(64)(self._design)

    def _design(self, level_db: int) -> Array:
        estimator = self._estimator
        back = estimator.back[:, self._wanted] / (estimator.snr + 10 ** (level_db / 10))[:, None]
        matrix = estimator.front @ back
        gains = np.einsum("kn,nk->k", self._mixing[self._wanted], matrix).real
        return np.asarray(NUMPY.constant(side_by_side(real_matrix(matrix / gains), self._near)))

    def _llr(self, windows: Samples) -> Array:
        mixture = interleaved(windows)
        levels = (round(decibels(interference_power(one, self._soi_power))) for one in windows)
        equalised = [
            NUMPY.filtered(row[None], self._matrix(level), 2 * self._step, self._near)
            for row, level in zip(mixture, levels, strict=True)
        ]
        return np.asarray(self._stage.llr(mixture, np.concatenate(equalised)))


class BlockLmmse(Separator):
    """The paper's: Css (Css + Cbb)^-1 y on consecutive blocks, with no decisions.

    Set `sinr_db` to follow the paper in giving it the true SINR.
    """

    alignment = granule = BLOCK
    thread_safe, batch = True, 4
    sinr_db: float | None = None

    def __init__(self, soi: Waveform | Recording, interference: Recording) -> None:
        from scipy import linalg

        from rfsep.separators.covariance import Estimator, autocorrelation

        if isinstance(soi, Waveform):
            super().__init__(soi)
            near, shapes = math.ceil(soi.reach / soi.period), Pulses(soi)
            periods = range(-near, BLOCK // soi.period + near)
            mixing = shapes.matrix(shapes.pulses, periods, range(BLOCK))
        else:
            super().__init__(None)
            r = autocorrelation(soi, BLOCK)
            mixing = linalg.cholesky(linalg.toeplitz(r.conj(), r))
        self.trained_on, self.files = frozenset(interference.fingerprints()), interference.files
        self._soi_power = power(mixing) * len(mixing)
        estimator = Estimator(mixing, autocorrelation(interference, BLOCK))
        self._snr = estimator.snr.astype(np.float32)
        self._front = estimator.front.astype(np.complex64)
        self._back = (estimator.back @ mixing).astype(np.complex64)

    def separate(self, windows: Samples) -> Separation:
        if self.sinr_db is None:
            levels = [interference_power(window, self._soi_power) for window in windows]
        else:
            levels = [10 ** (-self.sinr_db / 10)] * len(windows)
        level = np.array(levels, np.float32).repeat(windows.shape[1] // BLOCK)[:, None]
        weighted = windows.reshape(-1, BLOCK) @ self._front / (self._snr + level)
        return Separation((weighted @ self._back).reshape(windows.shape))
