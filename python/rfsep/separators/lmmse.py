"""The LMMSE separators. None is told the SINR."""

import math
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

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
    squared,
)
from rfsep.detection.belief import Spectrogram
from rfsep.detection.soi_models import soi_model
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.dsp.stft import stft
from rfsep.recordings import Recording
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.linear import LinearStage, has_linear_stage
from rfsep.separators.native.linear import has_kernels, linear_stage, run
from rfsep.separators.native.tape import MOST_STEPS, matrix_layer, tape
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

BLOCK = 2560  # the paper's
SEGMENT = 5120  # samples to a filter: designing one costs as much as using it on these
REACH = 64  # samples each way, of the filter from a recording; a single carrier has thrice that


def interference_power(window: Samples, soi_power: float) -> float:
    """The mixture's excess power. The floor is about the error in that difference."""
    return max(power(window) - soi_power, 0.02)


class BlindLmmse(Separator):
    """Statistics from the mixture itself. The estimate is the remodulated soft symbols."""

    thread_safe, remodulates, extrapolates, batch = True, True, True, 6
    waveform: Waveform

    def __init__(self, waveform: Waveform) -> None:
        super().__init__(waveform)
        is_single = waveform.carriers == 1
        self.granule, self.context = (SEGMENT, 640) if is_single else (waveform.period, 0)
        self._tape = None
        if has_kernels(waveform):
            self._tape = tape(linear_stage(waveform, SEGMENT), 0, waveform.period, 0)  # no passes
            self.one_by_one = True

    @cached_property
    def _stage(self) -> LinearStage:
        return LinearStage(self.waveform, NUMPY, SEGMENT)

    def separate(self, windows: Samples) -> Separation:
        if self._tape is not None:
            return run(
                "folded", self.waveform, windows, [[self._tape]] * len(windows), self.granule
            )
        return self._remodulated(self._stage.detect(interleaved(windows)))

    def _remodulated(self, llr: Array) -> Separation:
        return Separation(as_complex(self._stage.remodulate(llr)), llr)


class RecordingLmmse(BlindLmmse):
    """Statistics from a recording, as one matrix applied at the symbol rate."""

    def __init__(self, waveform: Waveform, interference: Recording) -> None:
        from rfsep.separators.covariance import Estimator, autocorrelation

        super().__init__(waveform)
        self.trained_on, self.files = frozenset(interference.fingerprints()), interference.files
        # NumPy is slow at narrow products, so its steps are several periods.
        self._step = step = self._stage.modem.step if self._tape is None else waveform.period
        self._near = min(max(REACH * (3 if waveform.carriers == 1 else 1) // step, 1), MOST_STEPS)
        reach = self._near * step
        self.context = 640
        near = -(-(reach + waveform.reach) // waveform.period)
        shapes = Pulses(waveform)
        periods, samples = step // waveform.period, range(-reach, step + reach)
        self._mixing = shapes.matrix(shapes.pulses, range(-near, periods + near), samples)
        self._wanted = slice(near * waveform.carriers, (near + periods) * waveform.carriers)
        self._estimator = Estimator(self._mixing, autocorrelation(interference, len(samples)))
        self._filter = lru_cache(64)(self._design)

    def _design(self, level_db: int) -> Array:
        estimator = self._estimator
        back = estimator.back[:, self._wanted] / (estimator.snr + 10 ** (level_db / 10))[:, None]
        matrix = estimator.front @ back
        gains = np.einsum("kn,nk->k", self._mixing[self._wanted], matrix).real
        matrix = real_matrix(matrix / gains)
        if self._tape is not None:
            return matrix_layer(matrix, 2 * self._near + 1)
        return np.asarray(NUMPY.constant(side_by_side(matrix, self._near)))

    def separate(self, windows: Samples) -> Separation:
        levels = (decibels(interference_power(one, self.waveform.power)) for one in windows)
        filters = [self._filter(round(level)) for level in levels]
        if self._tape is not None:
            tapes = [[self._tape, one] for one in filters]
            return run("equalised", self.waveform, windows, tapes, self.granule)
        mixture = interleaved(windows)
        equalised = [
            NUMPY.filtered(row[None], one, 2 * self._step, self._near)
            for row, one in zip(mixture, filters, strict=True)
        ]
        return self._remodulated(self._stage.llr(mixture, np.concatenate(equalised)))


class AnyLmmse(Separator):
    """For any waveform: the SOI's model of joint detection, with the interferer taken as Gaussian.

    Its spectrum is the mixture's own around each moment, or else a recording's.
    """

    thread_safe = one_by_one = remodulates = True
    waveform: Waveform
    HOP = 128  # samples, of the spectrogram
    SIGNIFICANT = 1.4  # times the SOI's own density; the spectrogram errs by 13%
    FLOOR = 0.03  # of that density: weaker noise cannot be measured, and is taken as white

    def __init__(self, waveform: Waveform, interference: Recording | None = None) -> None:
        super().__init__(waveform)
        self.context, self._density = max(waveform.context, 1280), None
        if interference:
            from rfsep.separators.covariance import spectrum

            self.trained_on, self.files = frozenset(interference.fingerprints()), interference.files
            self._density = fft.fftshift(spectrum(interference, 2 * self.HOP))

    def separate(self, windows: Samples) -> Separation:
        return self.each_alone(windows)

    def separate_at(self, window: Samples, place: Place) -> Separation:
        waveform, samples, lattice = self.waveform, window[0], Lattice(window.shape[1], 1.0)
        frequencies = fft.fftfreq(2 * self.HOP)
        if self._density is None:
            total = squared(stft(samples, self.HOP)) * np.float32(1 / self.HOP)
            total = moving_average(moving_average(total, 41, 0, "reflect"), 3, 1, "wrap")
            own = waveform.spectrum(frequencies).astype("f")
            excess = np.maximum(total - self.SIGNIFICANT * own, 0) + self.FLOOR * own.max()
            noise = Spectrogram.of_frames(excess, lattice)
        else:
            level = interference_power(samples, waveform.power)
            noise = Spectrogram.steady(level * self._density + 1e-3, fft.fftshift(frequencies))
        soi = soi_model(waveform, place.start, len(samples))
        soi.update(samples, noise)
        llr = waveform.constellation.bit_llr(soi.probabilities[:, : soi.modem.whole], NUMPY)
        return Separation(soi.estimate()[None], llr[None])


def symbol_lmmse(waveform: Waveform, interference: Recording | None = None) -> Separator:
    """In matrix form where the waveform has one, which is faster and sharper."""
    if not has_linear_stage(waveform):
        return AnyLmmse(waveform, interference)
    return BlindLmmse(waveform) if interference is None else RecordingLmmse(waveform, interference)


class BlockLmmse(Separator):
    """The paper's: Css (Css + Cbb)^-1 y on consecutive blocks, with no decisions.

    Set `sinr_db` to follow the paper in giving it the true SINR.
    """

    alignment = granule = BLOCK
    thread_safe, batch = True, 4
    sinr_db: float | None = None

    @property
    def stride(self) -> int:
        return BLOCK  # it gives no LLRs, so windows need not start on the SOI's periods

    def __init__(self, soi: Waveform | Recording, interference: Recording) -> None:
        from scipy import linalg

        from rfsep.separators.covariance import Estimator, autocorrelation

        super().__init__(soi if isinstance(soi, Waveform) else None)
        if isinstance(soi, Waveform) and BLOCK % soi.duration == 0 and soi.is_periodic:
            near, shapes = math.ceil(soi.reach / soi.period), Pulses(soi)
            periods = range(-near, BLOCK // soi.period + near)
            mixing = shapes.matrix(shapes.pulses, periods, range(BLOCK))
        else:  # its periods fall anywhere in a block, so only its spectrum is the same in each
            if isinstance(soi, Waveform):
                r = fft.ifft(soi.spectrum(fft.fftfreq(4 * BLOCK)) + 1e-6)[:BLOCK]
            else:
                r = autocorrelation(soi, BLOCK)
            mixing = linalg.cholesky(linalg.toeplitz(r.conj(), r))
        self.trained_on, self.files = frozenset(interference.fingerprints()), interference.files
        self._soi_power = power(mixing) * len(mixing)
        estimator = Estimator(mixing, autocorrelation(interference, BLOCK))
        self.one_by_one = isinstance(soi, Waveform) and BLOCK % soi.duration != 0
        self.context = soi.context if isinstance(soi, Waveform) and self.one_by_one else 0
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
