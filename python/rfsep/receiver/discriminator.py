"""What is still wrong with a window's synchronisation, judged against the separator's decisions."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, as_complex, interleaved, power
from rfsep.receiver.exposure import off_envelope
from rfsep.separators.equaliser import SEGMENT
from rfsep.separators.linear import LinearStage
from rfsep.waveforms import Waveform

KNOT = SEGMENT
"""Samples to each measurement."""
CLEAR = 0.6  # a noise variance that no further view of the residual is worth improving on
NEIGHBOURS = (-2, -1, 1, 2)


class Reading(NamedTuple):
    """The arrays have one value for each knot."""

    gain: Array
    """Complex: what the SOI has been left multiplied by."""
    phase_information: Array
    """The inverse of the variance of that gain's angle."""
    delay: Array
    delay_information: Array
    confidence: Array
    """The mean power of the soft symbols, from 0 to 1."""
    agreement: Array
    """How far the symbols gather on the diagonals, in standard deviations above chance."""
    residual_power: float
    dc: complex
    """What is left of the DC offset, in raw units."""
    prefix_is_wrong: bool
    symbols: tuple[Array, Array, Array]
    """Soft symbols, their errors, and the errors' weights."""


class Discriminator:
    """Each symbol's error is read where the interferer disturbs it least: through the matched
    filter, in the residual's envelope, or through the linear stage's equaliser.
    """

    def __init__(self, waveform: Waveform) -> None:
        self._waveform = waveform
        self._stage = LinearStage(waveform, NUMPY)
        # How a symbol changes, for each sample of delay, with the symbols around it.
        overall = np.correlate(waveform.pulses[0], waveform.filters[0], "full").real
        self._slopes = (
            -np.gradient(overall)[len(overall) // 2 + waveform.period * np.array(NEIGHBOURS)]
            if waveform.carriers == 1
            else np.empty(0)
        )

    def read(self, window: Samples, estimate: Samples, llr: Floats, rotation: Samples) -> Reading:
        """All hold whole knots."""
        knots = len(window) // KNOT
        soft = as_complex(self._stage.soft_symbols(llr[None]))[0]
        residual = window - estimate
        errors, variance, cleanest = self._errors(residual)
        certainty = soft.real**2 + soft.imag**2
        weight = 1 / (variance + (np.float32(1.02) - certainty))

        def total(values: Array) -> Array:
            return np.asarray(values.reshape(knots, -1).sum(1))

        symbols = soft + errors
        weighted = weight * errors
        slope = self._delay_slope(soft)
        sensitivity = total(weight * (slope.real**2 + slope.imag**2)) + 1e-9
        squared = symbols * symbols
        squared *= np.sqrt(weight) / (abs(squared) + np.float32(0.5))
        fourth = squared * squared
        information = total(weight * certainty) + 1e-9
        return Reading(
            gain=(information + total(weighted * soft.conj())) / total(weight),
            phase_information=information,
            delay=total((weighted * slope.conj()).real) / sensitivity,
            delay_information=sensitivity,
            confidence=total(certainty) * (knots / len(soft)),
            agreement=-total(fourth.real)
            / np.sqrt(total(fourth.real**2 + fourth.imag**2) / 2 + 1e-20),
            residual_power=power(residual),
            dc=complex(np.vdot(rotation, cleanest) / np.vdot(rotation, rotation)),
            prefix_is_wrong=self._prefix_is_wrong(cleanest, estimate),
            symbols=(soft, errors, weight),
        )

    def _errors(self, residual: Samples) -> tuple[Array, Array, Samples]:
        """Symbol errors, their variances, and the waveform that most of them were read from."""
        stage, pairs = self._stage, interleaved(residual)[None]

        def measured(symbols: Array) -> tuple[Array, Array]:
            return as_complex(symbols)[0], stage.noise.mean_power(symbols)[0, ::2]

        errors, variance = measured(stage.modem.demodulate(pairs))
        cleanest = residual
        if np.mean(variance > CLEAR) > 0.5:
            radial = off_envelope(residual) * np.float32(2)
            other, other_variance = measured(stage.modem.demodulate(interleaved(radial)[None]))
            # For Gaussian interference this view is as noisy, with less than half the gain.
            better = other_variance < 0.25 * variance
            errors, variance = (
                np.where(better, other, errors),
                np.where(better, other_variance, variance),
            )
            cleanest = radial if better.mean() > 0.5 else residual
        if stage.equaliser and np.mean(variance > CLEAR) > 0.5:
            other, other_variance = measured(stage.equaliser(pairs, includes_soi=False))
            better = other_variance < 0.5 * variance
            errors, variance = (
                np.where(better, other, errors),
                np.where(better, other_variance, variance),
            )
        return errors, variance, cleanest

    def _delay_slope(self, soft: Array) -> Array:
        waveform = self._waveform
        if waveform.carriers > 1:
            turn = (-2j * np.pi * waveform.carrier_frequencies).astype(np.complex64)
            return np.asarray(soft.reshape(-1, waveform.carriers) * turn).ravel()
        taps = np.insert(self._slopes, len(NEIGHBOURS) // 2, 0).astype(np.float32)
        return np.convolve(soft, taps, "same")

    def _prefix_is_wrong(self, residual: Samples, estimate: Samples) -> bool:
        """OFDM read a prefix's length early is still good QPSK, but its prefix is not there."""
        waveform = self._waveform
        unused = int(np.count_nonzero(waveform.filters[0] == 0)) if waveform.carriers > 1 else 0
        if not unused:
            return False
        left, made = (x.reshape(-1, waveform.period)[:, :unused] for x in (residual, estimate))
        weight = 1 / (np.mean(abs(left) ** 2, 1) + 1)
        shortfall = -weight * np.sum((left * made.conj()).real, 1)
        expected = weight @ np.sum(abs(made) ** 2, 1)
        return bool(shortfall.sum() > max(0.35 * expected, 4 * np.linalg.norm(shortfall)))
