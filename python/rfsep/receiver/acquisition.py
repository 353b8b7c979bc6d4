"""Guesses at the SOI's timing, frequency, phase and gain, for a separator to confirm.

The fourth power of a QPSK symbol is -1 whatever its bits, so the fourth powers of the received
symbols hold a spectral line at four times the carrier offset, strongest at the right timing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rfsep.arrays import Array, Samples, power
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import tone
from rfsep.receiver.exposure import exposures
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

SPAN = 40_960
MAX_CFO = 0.006  # cycles a sample
THRESHOLD = 18.0  # a line's power over the noise's; chance passes in under one span of a thousand
CLOCK_ERRORS = (0, -10e-6, 10e-6, -20e-6, 20e-6)


class Guess(NamedTuple):
    """Everything is as it stands at the middle of the samples that were searched."""

    strength: float
    delay: float
    """Of the periods, in samples, from 0 to one period."""
    clock_error: float
    phase: float
    """Radians, up to a quarter turn."""
    cfo: float
    gain: float
    steady: bool
    """Whether the line is there throughout, as it is not for an interferer's packet."""
    dc: complex = 0


def acquire(samples: Samples, waveform: Waveform) -> list[Guess]:
    """The best guesses, strongest first, from samples of any scale."""
    scale = power(samples.astype(np.complex128)) ** 0.5
    if not scale:
        return []
    search = _single_carrier if waveform.carriers == 1 else _multicarrier
    guesses = [
        guess._replace(gain=guess.gain * scale, dc=dc * scale)
        for exposed, dc in exposures(samples / np.float32(scale), waveform)
        for guess in search(exposed, waveform)
    ]
    return sorted((g for g in guesses if g.strength > THRESHOLD and g.gain > 0), reverse=True)


def _fourth_power(symbols: Array, local_power: Array) -> tuple[Array, Array]:
    """-z^4 with a bounded magnitude, and each symbol's weight. Loud stretches are interference."""
    weight = 1 / np.maximum(local_power / (np.percentile(local_power, 25) + 1e-30), 1) ** 2
    squared = symbols * symbols / (abs(symbols) ** 2 + 0.5 * local_power + 1e-30)
    return -squared * squared * weight, weight


def _level(symbols: Array, weight: Array, turn: Array) -> float:
    """The SOI's amplitude: noise adds nothing to the mean of z^4."""
    return float(abs(np.sum(weight * symbols**4 * turn.conj()) / weight.sum()) ** 0.25)


def _is_steady(terms: Array) -> bool:
    """`terms` are the line's, in order of time, turned so that it is real and positive."""
    parts = np.array_split(terms, 4)
    return all(part.sum().real > 2 * np.linalg.norm(part) for part in parts)


def _single_carrier(exposed: Samples, waveform: Waveform) -> Iterator[Guess]:
    sps, count = waveform.period, len(exposed) // waveform.period
    taps = np.roll(
        np.pad(Pulses(waveform).filters[0], (0, len(exposed) - Pulses(waveform).filters.shape[1])),
        -Pulses(waveform).lead,
    )
    filtered = fft.ifft(fft.fft(exposed) * fft.fft(taps.astype(np.complex64)).conj())
    spacing = max(sps // 8, 1)
    symbols = filtered[: count * sps].reshape(count, sps)[:, ::spacing].T
    terms, weight = _fourth_power(symbols, moving_average(np.mean(abs(symbols) ** 2, 0), 9))
    lines = fft.fft(terms, 4 * count) / (np.linalg.norm(terms, axis=1)[:, None] + 1e-30)
    frequencies = fft.fftfreq(4 * count)
    # Its dependence on timing is what tells the SOI's line from a carrier's.
    ripple = np.exp(2j * np.pi * np.arange(len(lines)) / len(lines))
    strengths = abs(lines) ** 2 * (abs(frequencies) < 4 * MAX_CFO * sps)
    strongest = strengths.max(0)
    is_peak = strongest >= ndimage.maximum_filter1d(strongest, 65, mode="wrap")
    strongest *= is_peak & (strengths.min(0) < 0.5 * strongest)
    for _ in range(2):
        peak = int(strongest.argmax())
        strength, strongest[peak] = strongest[peak], 0
        delay = np.angle(strengths[:, peak] @ ripple) / (2 * np.pi) % 1 * sps
        row = round(delay / spacing) % len(lines)
        time = np.arange(count) + (row * spacing + sps / 2 - len(exposed) / 2) / sps
        turn = np.exp(2j * np.pi * frequencies[peak] * time)
        angle = np.angle(np.vdot(turn, terms[row]))
        steady = _is_steady(terms[row] * turn.conj() * np.exp(-1j * angle))
        gain = _level(symbols[row], weight, turn)
        yield Guess(strength, delay, 0, angle / 4, frequencies[peak] / 4 / sps, gain, steady)


def _multicarrier(exposed: Samples, waveform: Waveform) -> Iterator[Guess]:
    """The cyclic prefix gives timing to a few samples and frequency roughly; z^4 does the rest.

    The fourth powers alone would not do: they repeat every quarter of the FFT's length.
    """
    period, size = waveform.period, Pulses(waveform).fft_size
    products = exposed[size:] * exposed[:-size].conj()
    products = products / (moving_average(abs(exposed) ** 2, period)[size:] + 1e-30)
    folded = products[: len(products) // period * period].reshape(-1, period).sum(0)
    prefix = np.sum([np.roll(folded - folded.mean(), -i) for i in range(period - size)], 0)
    significance = abs(prefix) ** 2 / (
        power(products) * len(products) * (1 - size / period) + 1e-30
    )
    for _ in range(2):
        start = int(significance.argmax())
        if significance[start] < 8:
            return
        significance[np.arange(start - 10, start + 11) % period] = 0
        yield _refine(exposed, waveform, start, float(np.angle(prefix[start])) / (2 * np.pi * size))


def _direct_path(turned: Array) -> int:
    """The right column of `[carriers, delays]`, which holds fourth powers with that delay undone.

    An echo gives their sum a second peak, as high as the first. There the carriers' angles go
    right round; at the direct path they only swing, which the second harmonic tells apart.
    """
    sums = turned.sum(0)
    heights = abs(sums)
    peaks = (heights >= ndimage.maximum_filter1d(heights, 3)) & (heights >= 0.7 * heights.max())
    angles = np.angle(turned * sums.conj())
    fit = np.sum(abs(turned) * (np.cos(angles) - 0.4 * np.cos(2 * angles)), 0)
    return int(np.where(peaks, fit, -np.inf).argmax())


def _refine(exposed: Samples, waveform: Waveform, start: int, cfo: float) -> Guess:
    period, middle = waveform.period, len(exposed) / 2
    size = Pulses(waveform).fft_size
    corrected = exposed * tone(-cfo, len(exposed), cfo * middle)
    count = len(exposed) // period - 1
    rows = corrected[start : start + count * period].reshape(count, period)
    symbols = rows @ Pulses(waveform).tapered_filters.conj().T.astype(np.complex64)
    terms, weight = _fourth_power(
        symbols, moving_average(moving_average(abs(symbols) ** 2, 9, 1), 3, 0)
    )
    time = start + period * (np.arange(count) + 0.5) - middle
    carriers = Pulses(waveform).carrier_frequencies

    # A delay turns each carrier in proportion to its frequency, and a clock error is a delay
    # that grows. Frequency is searched first, so that only the few likely bins go further.
    offsets = fft.fftfreq(4 * count, period) / 4
    likely = abs(offsets) < 6e-4
    delays = np.arange(-size / 8, size / 8, 1 / 16)
    by_delay = np.exp(8j * np.pi * np.outer(carriers, delays)).astype(np.complex64)
    peak = -1.0
    for trial in CLOCK_ERRORS:
        drift = np.exp((8j * np.pi * trial * np.outer(time, carriers)).astype(np.complex64))
        lines = fft.fft(terms * drift, 4 * count, 0)[likely]
        heights = abs(lines @ by_delay).max(1)
        if heights.max() > peak:
            peak, clock_error = float(heights.max()), trial
            offset, line = offsets[likely][heights.argmax()], lines[heights.argmax()]
    # By phase alone: the carriers that an echo strengthens would vote for a delay of their own.
    line = line / (abs(line) + 2 * np.linalg.norm(terms, axis=0) + 1e-30)
    delay = delays[_direct_path(line[:, None] * by_delay)]
    turn = np.exp(
        8j * np.pi * (offset * time[:, None] - np.outer(delay + clock_error * time, carriers))
    )
    angle = np.angle(np.vdot(turn, terms))
    return Guess(
        peak**2 / (power(terms) * terms.size + 1e-30) - 4,  # less, for the larger search
        (start + delay) % period,
        clock_error,
        angle / 4,
        cfo + offset,
        _level(symbols, weight, turn),
        _is_steady(terms * turn.conj() * np.exp(-1j * angle)),
    )
