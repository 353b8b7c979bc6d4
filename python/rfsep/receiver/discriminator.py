"""What is still wrong with a window's synchronisation, judged against the separator's decisions."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, as_complex, interleaved, power
from rfsep.receiver.exposure import off_envelope
from rfsep.separators.equaliser import SEGMENT
from rfsep.separators.linear import LinearStage
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

KNOT = SEGMENT
"""Samples to each measurement."""
BURIED = 0.5  # a noise variance above which another view of the residual is worth having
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
    radial: bool
    """Whether the interferer has a constant envelope."""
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
        overall = np.correlate(Pulses(waveform).pulses[0], Pulses(waveform).filters[0], "full").real
        self._slopes = (
            -np.gradient(overall)[len(overall) // 2 + waveform.period * np.array(NEIGHBOURS)]
            if waveform.carriers == 1
            else np.empty(0)
        )

    def remodulate(self, llr: Floats) -> Samples:
        return as_complex(self._stage.remodulate(llr[None])[0])

    def renewed(
        self, reading: Reading, window: Samples, estimate: Samples, llr: Floats
    ) -> Reading | None:
        """An earlier window's reading, if a glance at this one finds nothing changed."""
        soft = self._stage.soft_symbols(llr).reshape(len(reading.confidence), -1)
        doubt = 1 - 2 * np.einsum("ij,ij->i", soft, soft) / soft.shape[1]
        before = 1 - reading.confidence
        if doubt.mean() > 1.5 * before.mean() + 0.005 or doubt.max() > 1.5 * before.max() + 0.03:
            return None
        # False locks are confident too. They last, so the window's end will show them.
        last, carriers = as_complex(soft[-1]), self._waveform.carriers
        if abs(np.vdot(last[:-carriers], last[carriers:])) > 0.4 * len(last):
            return None
        residual = window - estimate
        if carriers > 1:
            end = window[-KNOT:]
            if reading.radial:
                end = estimate[-KNOT:] + np.float32(2) * off_envelope(residual[-KNOT:])
            if self._misplaced(end, 1)[0] > 0:
                return None
        return reading._replace(residual_power=power(residual))

    def read(self, window: Samples, estimate: Samples, llr: Floats, rotation: Samples) -> Reading:
        """All hold whole knots. `estimate` is the remodulated LLRs."""
        knots, llr = len(window) // KNOT, llr[None]
        if self._waveform.carriers > 1:  # half of each knot has symbols enough
            window, estimate, rotation = (_halved(x, knots) for x in (window, estimate, rotation))
            llr = _halved(llr, knots)[None]

        def mean(values: Array) -> Array:
            return np.asarray(values.reshape(knots, -1).mean(1))

        soft = as_complex(self._stage.soft_symbols(llr))[0]
        residual = window - estimate
        errors, variance, radial = self._errors(residual)
        certainty, count = _squared(soft), len(soft) // knots
        doubt = 1 - certainty
        weight = 1 / (variance + doubt + np.float32(0.02))
        weighted, trusted = weight * errors, weight * certainty
        information = mean(trusted) + 1e-9
        gain = (information + mean(weighted * soft.conj())) / mean(weight)
        # Doubtful decisions follow the error and hide part of it (Louis's identity): twice as much
        # in the envelope, which shows one real dimension of the two.
        hidden = mean(trusted * weight * doubt) / information
        shown = np.maximum(1 - hidden * (1 if radial is None else 2), 0.3)
        slope = self._delay_slope(soft)
        sensitivity = mean(weight * _squared(slope)) * shown + 1e-9

        # Fourth powers judge the symbols without the decisions, which a wrong gain spoils. Their
        # weights must ignore angles too, or they would find a constellation in noise.
        symbols = soft + errors
        quiet = 1 / (self._stage.noise.mean_power(interleaved(symbols)[None])[0, ::2] + 0.5)
        squared = np.square(symbols)
        symbol_power, fourth = abs(squared), np.square(squared * quiet)
        line = abs(mean(fourth))
        is_sharp = mean(_squared(fourth)) < (1 + 0.09 * count) * line**2
        bounded = fourth * (1 / np.square(symbol_power + np.float32(0.5)))
        # A carrier passes every other test, but each of its symbols follows from the last.
        repetition = abs(mean(soft * np.roll(soft, self._waveform.carriers).conj()))
        confidence = mean(certainty)
        cleanest = residual if radial is None else radial
        return Reading(
            level=np.where(is_sharp, (line / mean(quiet * quiet)) ** 0.25, abs(gain)),
            phase=np.angle(gain) / shown,
            phase_information=count * information * shown,
            delay=mean((weighted * slope.conj()).real) / sensitivity,
            delay_information=count * sensitivity,
            confidence=confidence * (repetition < 0.5 * confidence),
            agreement=-mean(bounded.real) * np.sqrt(2 * count / (mean(_squared(bounded)) + 1e-20)),
            absent=mean(symbol_power) < 0.3,
            misplaced=self._misplaced(window if radial is None else estimate + radial, knots),
            residual_power=power(residual),
            radial=radial is not None,
            dc=complex(np.vdot(rotation, cleanest)) / (len(rotation) * abs(rotation[0]) ** 2),
            symbols=(soft, errors, weight),
        )

    def _errors(self, residual: Samples) -> tuple[Array, Array, Samples | None]:
        """Symbol errors and their variances; and the envelope's view, if the interferer has one."""
        stage, pairs, radial = self._stage, interleaved(residual)[None], None

        def measured(symbols: Array) -> tuple[Array, Array]:
            return as_complex(symbols)[0], stage.noise.mean_power(symbols)[0, ::2]

        def take(symbols: Array, margin: float, above: float) -> None:
            other, other_variance = measured(symbols)
            better = (other_variance < margin * variance) & (variance > above)
            np.copyto(errors, other, where=better)
            np.copyto(variance, other_variance, where=better)

        errors, variance = measured(stage.modem.demodulate(pairs))
        if np.mean(variance > BURIED) > 0.1 and (total := power(residual)) > 1.5:
            view = off_envelope(residual) * np.float32(2)
            # Noise keeps 0.86 of its power in this view, and an undecided QPSK SOI 0.3.
            if power(view) < 0.2 * total:
                radial = view
                take(stage.modem.demodulate(interleaved(view)[None]), 0.25, BURIED)
        if stage.equaliser and np.mean(variance > BURIED) > 0.5:
            take(stage.equaliser(pairs, includes_soi=False), 0.5, 0)
        return errors, variance, radial

    def _delay_slope(self, soft: Array) -> Array:
        waveform = self._waveform
        if waveform.carriers > 1:
            turn = (-2j * np.pi * Pulses(waveform).carrier_frequencies).astype(np.complex64)
            return np.asarray(soft.reshape(-1, waveform.carriers) * turn).ravel()
        taps = np.insert(self._slopes, len(NEIGHBOURS) // 2, 0).astype(np.float32)
        return np.convolve(soft, taps, "same")

    def _misplaced(self, signal: Samples, knots: int) -> Array:
        """OFDM read a quarter of an FFT out is still fair QPSK, but its prefix has moved."""
        waveform = self._waveform
        if waveform.carriers == 1:
            return np.full(knots, -np.inf)
        size = Pulses(waveform).fft_size
        prefix = waveform.period - size
        pairs = interleaved(signal)
        later = NUMPY.pad(pairs[2 * size :], 0, 2 * size)
        slots = np.einsum("ij,ij->i", pairs.reshape(-1, 2 * prefix), later.reshape(-1, 2 * prefix))
        # Bounded, so that a burst of interference cannot outvote the rest.
        slots = np.clip(slots / prefix, -1.5, 1.5).reshape(knots, -1, waveform.period // prefix)
        lead = slots[:, :, 1:] - slots[:, :, :1]
        lead = lead[:, :, lead.sum((0, 1)).argmax()]
        return np.asarray(lead.sum(1) / (np.linalg.norm(lead, axis=1) + 1e-9))


def _squared(values: Array) -> Array:
    return np.asarray(np.square(abs(values)))


def _halved(values: Array, knots: int) -> Array:
    return values.reshape(knots, 2, -1)[:, 0].ravel()
