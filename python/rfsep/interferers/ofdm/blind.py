"""An OFDM interferer's channel, and each symbol's delay and phase, from no known symbols at all.

The fourth power of QAM has a fixed mean phase, whatever its data. So the elements' fourth powers
show four times the phase of the channel, and of each symbol's own turn and slope.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, percentile, squared
from rfsep.dsp import fourier
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import phasor, tone
from rfsep.interferers.harmonics import QAM64, ring_weights, unit_power
from rfsep.interferers.ofdm.modem import ramps
from rfsep.waveforms.constellation import QAM16, QPSK, Constellation

ELEMENTS_TO_A_LEVEL = 100  # that each subcarrier's magnitude is averaged over
LONGEST_LAG = 0.19  # of the FFT; pilots on every third subcarrier put an image at a third
STRETCH = 96  # subcarriers over which the phase is trusted not to slip
MOST_STRETCHES = 48
QUARTER_TURNS = np.array([1, 1j, -1, -1j], np.complex64)
STRONG_PATHS = (0.13, 0.08, 0.05)  # in amplitude, of the strongest
CLEAR_SHARE = 0.1  # of the power, on subcarriers whose phase can be seen
WEAK_SNR = 12.0  # under which that peak may be chance
LONGEST_POOL = 40  # symbols to each side
WANTED_SNR = 40.0  # of a symbol's timing peak; neighbours are pooled until it is reached


class NoChannelError(Exception):
    """The fourth powers show too little of one: the signal is too noisy, or it is not OFDM."""


class BlindEstimate(NamedTuple):
    delays: Array
    """Of each symbol, in samples of the FFT."""
    gains: Array
    channel: Array
    confidence: Array
    """Of each subcarrier's channel: the inverse of its relative variance, or 0."""


def estimate_blindly(
    received: Samples, noise: Array, carriers: range, size: int, runs: Array, reach: float
) -> BlindEstimate:
    """`received` is `[symbols, subcarriers]`, and no delay is more than `reach`."""
    magnitude = abs(received)
    levels = _symbol_levels(magnitude, runs)
    magnitude *= (1 / levels).astype(np.float32)[:, None]
    level, fourth = _fourth_powers(received, magnitude, noise)

    # The symbol most like itself from one subcarrier to the next starts the reference.
    first = abs(np.einsum("ij,ij->i", fourth[:, 1:], fourth[:, :-1].conj())).argmax()
    reference = _denoised(fourth[first])
    for _ in range(2):
        delays, turns, aligned = _aligned(fourth, reference, carriers, size, runs, reach)
        total = turns.conj().astype(np.complex64) @ aligned
        reference = _denoised(total)

    width = max(ELEMENTS_TO_A_LEVEL // len(received), 5) | 1
    along = moving_average((total * reference.conj()).real / (abs(reference) + 1e-20), width)
    scatter = moving_average(squared(fourth).sum(0), width) / (2 * width) + 1e-20
    snr = np.maximum(along, 0) ** 2 / scatter
    # Under the SOI, a slip of the phase is likely, and bridging the gap is the safer.
    needed = np.where(noise > 4 * percentile(noise, 25), 60, 12)
    if level**2 @ (snr > needed) < CLEAR_SHARE * (level @ level):
        raise NoChannelError
    channel, trusted = _unwrapped(level, reference, snr > needed)
    confidence = trusted * np.minimum(16 * snr, 4 * ELEMENTS_TO_A_LEVEL) / width
    return BlindEstimate(delays, levels * np.exp(0.25j * np.angle(turns)), channel, confidence)


def _symbol_levels(magnitude: Array, runs: Array) -> Array:
    """1, unless runs differ clearly in level, as packets from several stations do."""
    power = magnitude * magnitude
    second, fourth = (np.bincount(runs, one.sum(1))[runs] for one in (power, power * power))
    levels = np.sqrt(fourth / (second + 1e-30))
    usual = percentile(levels) + 1e-30
    return np.asarray(
        np.where(abs(np.log(levels / usual + 1e-30)) > 0.25, levels / usual + 1e-9, 1)
    )


def _fourth_powers(received: Samples, magnitude: Array, noise: Array) -> tuple[Array, Samples]:
    """The channel's magnitude and the weighted fourth powers, for the QAM that suits them best."""
    width = ELEMENTS_TO_A_LEVEL // len(received) | 1
    power = magnitude * magnitude
    second, fourth = moving_average(np.stack([power.mean(0), (power * power).mean(0)]), width)
    second = np.maximum(second - noise, 0.05 * noise)
    # The ratio of these moments is that of the elements which are on, however few those are.
    ratio = np.maximum((fourth - 4 * noise * second - 2 * noise**2) / second, second)
    unit = unit_power(received, abs(received), 4)

    def weighted(constellation: Constellation, rows: slice) -> tuple[Array, Array]:
        level = np.sqrt(ratio / np.mean(abs(constellation.values) ** 4)).astype(np.float32)
        clarity = np.exp(-np.minimum(4 * noise / level**2, 20)).astype(np.float32)
        return level, ring_weights(constellation, magnitude[rows] * (1 / level)) * clarity

    def coherence(constellation: Constellation) -> float:
        weights = weighted(constellation, rows)[1]
        pairs = weights[:, 1:] * weights[:, :-1]
        return float(abs(np.sum(neighbours * pairs)) / (np.linalg.norm(pairs) + 1e-20))

    rows = slice(None, None, received.size // 9000 + 1)
    neighbours = unit[rows, 1:] * unit[rows, :-1].conj()
    level, weights = weighted(max((QPSK, QAM16, QAM64), key=coherence), slice(None))
    return level, unit * weights


def _denoised(response: Array) -> Array:
    """With only the delays that stand above the noise."""
    taps = fourier.ifft(response, fourier.fast_size(2 * len(response)))
    power = moving_average(squared(taps), 3, mode="wrap") + 1e-30
    power[abs(fft.fftfreq(len(taps))) > LONGEST_LAG] = percentile(power)
    threshold = min(4 * percentile(power), power.max() / 2)
    return np.asarray(fourier.fft(taps * np.maximum(1 - threshold / power, 0))[: len(response)])


def _aligned(
    fourth: Samples, reference: Array, carriers: range, size: int, runs: Array, reach: float
) -> tuple[Array, Array, Samples]:
    """Each symbol's delay against the reference, its phasor, and its row with that delay undone."""
    products, bins = fourth * reference.conj(), fourier.fast_size(2 * len(carriers))
    most = min(int(4 * reach * bins / size) + 1, bins // 2 - 1)
    surface = squared(fourier.ifft(products, bins, norm="forward")[:, np.arange(-most, most + 1)])
    noise = squared(products).sum(1) + 1e-30
    pooled = int(WANTED_SNR / max(percentile(surface.max(1) / noise) - 3, 1)) // 2
    if pooled:
        surface = _pooled(surface, runs, pooled)
    # A symbol too dense for a peak of its own keeps to the others of its run.
    if (is_weak := surface.max(1) < WEAK_SNR * noise).any():
        surface[is_weak] += _pooled(surface, runs, LONGEST_POOL)[is_weak]
    peak = surface[:, 1:-1].argmax(1) + 1
    below, at, above = np.sqrt(abs(np.take_along_axis(surface, peak[:, None] + [-1, 0, 1], 1))).T
    offset = np.clip((above - below) / (2 * (2 * at - above - below) + 1e-30), -1, 1)
    delays = (peak - most + offset) * size / (4 * bins)
    aligned = fourth * ramps(4 * delays, carriers, size)
    return delays, np.exp(1j * np.angle(aligned @ reference.conj())), aligned


def _pooled(rows: Array, runs: Array, reach: int) -> Array:
    """The mean of each row and those within `reach` of it in the same run."""
    index, sums = np.arange(len(runs)), np.cumsum(np.pad(rows, ((1, 0), (0, 0))), 0, float)
    low = np.maximum(index - reach, np.searchsorted(runs, runs))
    high = np.minimum(index + reach + 1, np.searchsorted(runs, runs, "right"))
    return np.asarray((sums[high] - sums[low]) / (high - low)[:, None])


def _unwrapped(level: Array, reference: Array, clear: Array) -> tuple[Array, Array]:
    """The fourth root of the reference, and where it is to be trusted.

    Across a fade or the SOI, the root may slip by 90 degrees. Of two ways to choose it, the one
    with the sparser impulse response is taken.
    """
    strength = abs(reference)
    trusted = clear & (strength > 0.5 * moving_average(strength, 15))
    continuous = (level * trusted * phasor(np.unwrap(np.angle(reference)) / (8 * np.pi))).astype(
        "F"
    )
    if not trusted.any():
        return continuous, trusted
    bins = fourier.fast_size(3 * len(level) // 2)
    trials = []
    for guess in (continuous, _by_stretches(continuous, reference, trusted, bins)):
        # The strong paths alone say which way each subcarrier should point, and fill the gaps.
        for threshold in STRONG_PATHS:
            taps = fourier.ifft(guess, bins)
            smooth = fourier.fft(taps * (abs(taps) > threshold * abs(taps).max()))[: len(level)]
            nearest = continuous * _quarter_turn(smooth * continuous.conj())
            guess = np.where(trusted, nearest, smooth)
        taps = fourier.ifft(guess * np.hanning(len(guess)) ** 0.5, bins)
        trials.append((_spread(taps, 1e-5 * squared(taps).sum()), nearest))
    return min(trials, key=lambda trial: trial[0])[1], trusted


def _quarter_turn(towards: Array) -> Array:
    return np.asarray(QUARTER_TURNS[np.rint(np.angle(towards) * (2 / np.pi)).astype(int)])


def _spread(taps: Array, noise: float) -> Any:
    """Less for a sparser impulse response. A slip gives it tails at every delay."""
    return np.log(squared(taps) + noise + 1e-30).sum(-1)


def _by_stretches(channel: Array, reference: Array, trusted: Array, bins: int) -> Array:
    """With each stretch of trusted subcarriers turned to suit the others."""
    first = trusted & (np.diff(trusted, prepend=False) | (np.arange(len(channel)) % STRETCH == 0))
    stretch = np.cumsum(first) * trusted
    longest = np.argsort(-np.bincount(stretch)[1:])[:MOST_STRETCHES]
    stretches = channel * (stretch == longest[:, None] + 1)

    # To start with, all agree on the strongest path, which the fourth power shows without doubt.
    fourth = fourier.ifft(reference * trusted, 4 * bins)
    lag = (int(abs(fourth).argmax()) + 2 * bins) % (4 * bins) - 2 * bins
    path = tone(-lag / (16 * bins), len(channel), float(np.angle(fourth[lag])) / (8 * np.pi))
    turns = _quarter_turn(stretches.conj() @ path)
    taps = fourier.ifft(stretches, bins)
    taps = taps[:, np.argsort(squared(taps).sum(0))[-256:]]
    total = turns @ taps
    noise = 1e-3 * squared(total).max()
    for one in reversed(range(len(longest))):
        trials = total + (QUARTER_TURNS - turns[one])[:, None] * taps[one]
        best = _spread(trials, noise).argmin()
        turns[one], total = QUARTER_TURNS[best], trials[best]
    return np.asarray(turns @ stretches)
