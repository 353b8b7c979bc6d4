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

    level: Array
    """The SOI's amplitude, which should be 1."""
    phase: Array
    phase_information: Array
    """The inverse of its variance."""
    delay: Array
    delay_information: Array
    confidence: Array
    """The mean power of the soft symbols, from 0 to 1."""
    agreement: Array
    """How far the symbols gather on the diagonals, in standard deviations above chance."""
    misplaced: Array
    """How much better another place suits the cyclic prefix, in standard deviations."""
    absent: Array
    """Whether there is too little power for the SOI to be there at all."""
    residual_power: float
    dc: complex
    """What is left of the DC offset, in raw units."""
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

    def read(
        self, window: Samples, estimate: Samples | None, llr: Floats, rotation: Samples
    ) -> Reading:
        """All hold whole knots. `estimate` is the remodulated LLRs, if those are at hand."""
        knots = len(window) // KNOT
        soft = as_complex(self._stage.soft_symbols(llr[None]))[0]
        if estimate is None:
            estimate = as_complex(self._stage.remodulate(llr[None]))[0]
        residual = window - estimate
        errors, variance, cleanest = self._errors(residual)
        certainty = soft.real**2 + soft.imag**2
        doubt = 1 - certainty
        weight = 1 / (variance + doubt + np.float32(0.02))

        def total(values: Array) -> Array:
            return np.asarray(values.reshape(knots, -1).sum(1))

        symbols = soft + errors
        weighted = weight * errors
        slope = self._delay_slope(soft)
        sensitivity = total(weight * (slope.real**2 + slope.imag**2)) + 1e-9
        squared = symbols * symbols
        symbol_power = abs(squared)
        squared *= np.sqrt(weight) / (symbol_power + np.float32(0.5))
        fourth = squared * squared
        information = total(weight * certainty) + 1e-9
        # Doubtful decisions follow the error and hide part of it (Louis's identity): twice as much
        # in the envelope, which shows one real dimension of the two.
        hidden = total((weight * certainty) * (weight * doubt)) / information
        shown = np.maximum(1 - hidden * (1 if cleanest is residual else 2), 0.3)
        gain = (information + total(weighted * soft.conj())) / total(weight)
        # A carrier passes every other test, but each of its symbols follows from the last.
        repetition = abs(total(soft * np.roll(soft, self._waveform.carriers).conj()))
        confidence = total(certainty)
        return Reading(
            level=abs(gain),
            phase=np.angle(gain) / shown,
            phase_information=information * shown,
            delay=total((weighted * slope.conj()).real) / (sensitivity * shown),
            delay_information=sensitivity * shown,
            confidence=confidence * (repetition < 0.5 * confidence) * (knots / len(soft)),
            agreement=-total(fourth.real)
            / np.sqrt(total(fourth.real**2 + fourth.imag**2) / 2 + 1e-20),
            absent=total(symbol_power) * (knots / len(soft)) < 0.3,
            residual_power=power(residual),
            dc=complex(np.vdot(rotation, cleanest) / np.vdot(rotation, rotation)),
            misplaced=self._misplaced(
                window if cleanest is residual else estimate + cleanest, knots
            ),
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

    def _misplaced(self, signal: Samples, knots: int) -> Array:
        """OFDM read a quarter of an FFT out is still fair QPSK, but its prefix has moved."""
        waveform = self._waveform
        if waveform.carriers == 1:
            return np.full(knots, -np.inf)
        size = int(np.count_nonzero(waveform.filters[0]))
        prefix = waveform.period - size
        pairs = interleaved(signal)
        later = NUMPY.pad(pairs[2 * size :], 0, 2 * size)
        slots = np.einsum("ij,ij->i", pairs.reshape(-1, 2 * prefix), later.reshape(-1, 2 * prefix))
        # Bounded, so that a burst of interference cannot outvote the rest.
        slots = np.clip(slots / prefix, -1.5, 1.5).reshape(knots, -1, waveform.period // prefix)
        lead = slots[:, :, 1:] - slots[:, :, :1]
        lead = lead[:, :, lead.sum((0, 1)).argmax()]
        return np.asarray(lead.sum(1) / (np.linalg.norm(lead, axis=1) + 1e-9))
