"""The phase of an SOI with a constant envelope, such as FSK, under another, such as FM.

Each sample of the mixture then allows the SOI two phases, mirrored about the mixture's own. While
the interferer dwells in the band, both move slowly enough to be the SOI. What tells them apart is
how the SOI's frequency behaves. That is learnt from a rough estimate, as a Markov chain, and the
BCJR algorithm follows it, a step of a few samples at a time.
"""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples, percentile, squared
from rfsep.dsp import kernels
from rfsep.dsp.estimation import between_blocks, block_sums
from rfsep.dsp.filters import moving_average
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.stft import istft, stft
from rfsep.dsp.tones import tone

PHASES, FASTEST = 16, 4  # as the kernel has them: in a turn, and the most that one step moves
REACH = 3.3  # phases a step, that all but the SOI's fastest 3% of steps stay within
STEPS, FEWEST = (0.4, 1.5), 256  # in samples at the band's own rate: a step, and to learn from
BLOCK = 16  # values of a level that are summed before it is averaged
OURS, THEIRS = 7, 33  # blocks in that average: for the SOI's level, and for the interferer's
TOLERANCE = 0.4  # of the amplitude; an estimate so far off the envelope counts for a quarter
ON_ENVELOPE = 0.58, 0.94  # the mean of that: with less the SOI has none, and with more, no fault
STIFFNESS = 12.0  # of the interferer's envelope, where both signals are equally strong
WEAKEST = 0.3  # of the SOI's amplitude; an interferer often below it may be the SOI's own skirts
ALIKE, MOST_ROUNDS = 1.5, 4  # below that ratio the rough estimate confuses the two signals
TRUST, RIPPLE_GAIN = 0.9, 1.2  # of the trellis's estimate, and of the envelope that it leaves

# Powers, over the SOI's.
ROUNDING, MISFIT = 0.004, 0.07  # the misfit that the grid of phases adds, and the most in all
WORTHWHILE, UNSETTLED = 0.012, 0.06  # the change to the estimate: to count, and for another round


class _Lines(NamedTuple):
    """Spectral lines, which outlast the chain's memory."""

    hop: int
    """Steps to half a frame."""
    level: float
    """Of a line's bin, over the mean."""
    pull: float
    exponent: int
    """The prior has `pull` nats, times the lines' share of the power to this exponent."""

    def prior(self, phasors: Samples) -> Samples:
        """A von Mises distribution for each phase: its mode, times its concentration."""
        spectra = stft(phasors, self.hop)
        powers = squared(spectra) + np.float32(1e-9)
        across = np.full(2 * self.hop, 0.5 / self.hop, np.float32)
        mean = powers @ across
        is_line = powers > self.level * mean[:, None]
        gains = self.pull * ((powers * is_line) @ across / mean) ** self.exponent
        return istft(spectra * (is_line * gains[:, None]), len(phasors))


# In the signal: a preamble or a frequency-correction burst, which decoders must find before all
# else. In its square: those of MSK, whose phase keeps to a lattice.
LINES = _Lines(64, 8.0, 15.0, 3), _Lines(128, 10.0, 28.0, 1)


def follow_phase(mixture: Samples, rough: Samples, width: float) -> Samples | None:
    """A better estimate than `rough`, unless the model does not hold or has little to add.

    The band, of that `width`, is at DC. The mixture's RMS is within a decade or two of 1.
    """
    if len(mixture) * width < FEWEST:
        return None
    glance = abs(rough[:: (stride := round(2 / width))])
    amplitude = _amplitude(glance)
    if not ON_ENVELOPE[0] < _on_envelope(glance / amplitude).mean() < ON_ENVELOPE[1]:
        return None
    frequency, step = _pace(rough, width)
    count = len(mixture) // step * step
    amplitude = amplitude[np.arange(0, count, step) // stride]
    carrier = tone(frequency, count)
    centred, first = (
        np.multiply(one[:count], carrier.conj(), dtype="F") for one in (mixture, rough)
    )
    start = estimate = _Estimate.of(centred, first, amplitude)
    if (ratio := percentile((start.mean / amplitude)[::7], 25)) < WEAKEST:
        return None
    are_both_on = _are_both_on(start)
    for index in range(MOST_ROUNDS if ratio < ALIKE else 1):
        envelope = estimate.envelope()
        if (usual := percentile(estimate.misfit(envelope)[::7])) > MISFIT:
            return None
        estimate = _decoded(centred, estimate, envelope, usual + ROUNDING, orders=1 + bool(index))
        misfit = estimate.misfit(envelope)
        change = moving_average(squared(estimate.phasors - start.phasors), 3)
        shares = are_both_on * _shares(misfit, change)
        gain = np.mean(shares * change)
        if not index and (gain < WORTHWHILE or percentile(misfit[::7]) > usual + ROUNDING):
            return None
        if gain < UNSETTLED:
            break
    # The SOI's envelope has some ripple after all, which shows in the interferer's.
    ripple = 1 - between_blocks(moving_average(estimate.mean, 9), step, count) / estimate.magnitudes
    found = estimate.samples + (centred - estimate.samples) * (RIPPLE_GAIN * ripple)
    out = rough.copy()
    out[:count] += (found - first) * carrier * between_blocks(TRUST * shares, step, count)
    return out


def _pace(rough: Samples, width: float) -> tuple[float, int]:
    """The SOI's mean frequency, and the samples to a step that suit its deviation from that."""
    lag = max(round(0.5 / width), 1)
    turns = rough[lag :: 4 * lag] * rough[: -lag : 4 * lag].conj()
    turns = turns[abs(turns) >= 0.75 * percentile(abs(turns), 75)]
    deviation = percentile(abs(np.angle(turns * turns.sum().conj())), 97) / (2 * np.pi * lag)
    shortest, longest = (max(round(one / width), 1) for one in STEPS)
    step = min(max(round(REACH / PHASES / (deviation + 1e-6)), shortest), longest)
    return float(np.angle(turns.sum())) / (2 * np.pi * lag), step


def _slow_mean(values: Array, weights: Array, blocks: int) -> Floats:
    sums = np.stack([block_sums(values * weights, BLOCK), block_sums(weights, BLOCK)])
    above, below = abs(moving_average(sums, blocks, mode="reflect"))
    return between_blocks(above / (below + 1e-12) + 1e-4, BLOCK, len(values))


def _on_envelope(phasors: Array) -> Floats:
    """From 1 down to 0. An estimate shrinks where it cannot choose between the two phases."""
    return np.asarray(np.square(1 / (1 + np.square((abs(phasors) - 1) * (1 / TOLERANCE)))))


def _amplitude(magnitudes: Floats) -> Floats:
    """That of the SOI while it is on."""
    rms = np.sqrt(_slow_mean(magnitudes**2, magnitudes**2, OURS))
    return _slow_mean(magnitudes, _on_envelope(magnitudes / rms), OURS)


class _Estimate(NamedTuple):
    """Of the SOI. All but the first two have a value for each step."""

    samples: Samples
    magnitudes: Floats
    """Of what it leaves of the mixture. `mean` and `variance` are their moments."""
    mean: Floats
    variance: Floats
    amplitude: Floats
    phasors: Samples
    """The last sample of each step, over the amplitude."""

    @staticmethod
    def of(mixture: Samples, samples: Samples, amplitude: Floats) -> "_Estimate":
        magnitudes, step = abs(mixture - samples) + np.float32(1e-4), len(samples) // len(amplitude)
        rows, across = magnitudes.reshape(-1, step), np.full(step, 1 / step, np.float32)
        mean, phasors = rows @ across, samples[step - 1 :: step] * (1 / amplitude)
        variance = abs((rows * rows) @ across - mean**2)
        return _Estimate(samples, magnitudes, mean, variance, amplitude, phasors)

    def envelope(self) -> Floats:
        """The interferer's. It ripples, as a channel's gain varies over an FM signal's band."""
        weights = moving_average(_on_envelope(self.phasors), 2) ** 2
        level = _slow_mean(self.mean, weights, THEIRS)
        evidence = moving_average(weights, 9) + STIFFNESS * (self.amplitude / level) ** 2
        return np.asarray(level + moving_average((self.mean - level) * weights, 9) / evidence)

    def misfit(self, envelope: Floats) -> Floats:
        return np.asarray((self.variance + (self.mean - envelope) ** 2) / self.amplitude**2)


def _decoded(
    mixture: Samples, last: _Estimate, envelope: Floats, misfit: float, orders: int
) -> _Estimate:
    """The posterior mean, with priors from the `last` one and so many of its `LINES`."""
    amplitude, phasors = last.amplitude, np.empty_like(last.phasors)
    step = len(mixture) // len(phasors)
    levels = (np.asarray(one, np.float32) for one in (amplitude, envelope, misfit * amplitude**2))
    # While the interferer turns quickly, its mean over a step is small, and the SOI is in no doubt.
    still = (
        abs((mixture - last.samples).reshape(-1, step) @ np.full(step, 1 / step, "F")) / last.mean
    )
    weights = _on_envelope(last.phasors) * np.sqrt(moving_average(abs(1 - still**2), 3) ** 2 + 0.02)
    pulls = np.zeros((2, len(phasors)), np.complex64)
    for order, lines in enumerate(LINES[:orders]):
        pulls[order] = lines.prior(last.phasors ** (order + 1))
    priors = pulls, _transitions(last.phasors, weights)
    kernels.call("follow_phase", mixture, len(phasors), step, *levels, *priors, phasors)
    ends = np.arange(step - 1, len(mixture), step)
    samples = low_pass(step, 7).superpose(phasors * (step * amplitude), ends, len(mixture))
    return _Estimate.of(mixture, samples, amplitude)


def _transitions(phasors: Samples, weights: Floats) -> Floats:
    """The chance of each move of the phase after each other."""
    phases = np.rint(np.angle(phasors) * (PHASES / 2 / np.pi)).astype(np.int8)
    moves, size = (np.diff(phases) + PHASES // 2 & PHASES - 1) - PHASES // 2, 2 * FASTEST + 1
    weights = weights[1:] * weights[:-1] * (abs(moves) <= FASTEST + 1)
    moves = moves.clip(-FASTEST, FASTEST) + FASTEST
    counts = np.bincount(moves[:-1] * size + moves[1:], weights[1:] * weights[:-1], size * size)
    counts = counts.reshape(size, size) + 1e-3 * counts.mean() + 1e-9
    return np.asarray(counts / counts.sum(1, keepdims=True) + 1e-5, np.float32)


def _are_both_on(estimate: _Estimate) -> Array:
    level = _slow_mean(estimate.mean, np.ones_like(estimate.mean), THEIRS)
    is_steady = abs(moving_average(estimate.mean, 13) - level) < level / 2
    return np.asarray(is_steady & (moving_average(squared(estimate.phasors), 18) > 0.25))


def _shares(misfit: Floats, change: Floats) -> Floats:
    """Of each step's change, to take. The other phase fits as well, but a wrong model does not."""
    holds = moving_average(misfit, 13) < MISFIT
    return np.asarray(holds * np.maximum(1 - moving_average(misfit, 5) / (2 * change + 1e-9), 0))
