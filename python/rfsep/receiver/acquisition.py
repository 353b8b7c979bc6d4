"""Guesses at the SOI's timing, frequency, phase and gain, for a separator to confirm.

The fourth power of a QPSK symbol is -1 whatever its bits. So, for a constellation with a symmetry
of order M, the Mth powers of the received symbols hold a spectral line at M times the carrier
offset, strongest at the right timing.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rfsep.arrays import Array, Samples, power
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import tone
from rfsep.receiver.exposure import exposures
from rfsep.waveforms import Waveform
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.single_carrier import SingleCarrier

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
    if not scale or waveform.constellation.symmetry % 2:
        return []
    search = _single_carrier if waveform.carriers == 1 else _multicarrier
    guesses = [
        guess._replace(gain=guess.gain * scale, dc=dc * scale)
        for exposed, dc in exposures(samples / np.float32(scale), waveform)
        for guess in search(exposed, waveform)
    ]
    return sorted((g for g in guesses if g.strength > THRESHOLD and g.gain > 0), reverse=True)


def _harmonic(symbols: Array, local_power: Array, waveform: Waveform) -> tuple[Array, Array]:
    """z^M with a bounded magnitude, turned to a positive mean; and each symbol's weight.

    Loud stretches are interference.
    """
    weight = 1 / np.maximum(local_power / (np.percentile(local_power, 25) + 1e-30), 1) ** 2
    squares = symbols * symbols / (abs(symbols) ** 2 + 0.5 * local_power + 1e-30)
    terms = reduce(np.multiply, [squares] * (waveform.constellation.symmetry // 2))
    return terms * np.complex64(np.exp(-1j * np.angle(_moment(waveform)))) * weight, weight


def _moment(waveform: Waveform) -> complex:
    return complex(np.mean(waveform.constellation.values**waveform.constellation.symmetry))


def _level(symbols: Array, weight: Array, turn: Array, waveform: Waveform) -> float:
    """The SOI's amplitude: noise adds nothing to the mean of z^M."""
    order = waveform.constellation.symmetry
    mean = np.sum(weight * symbols.astype(complex) ** order * turn.conj()) / weight.sum()
    return float(abs(mean / _moment(waveform)) ** (1 / order))


def _is_steady(terms: Array) -> bool:
    """`terms` are the line's, in order of time, turned so that it is real and positive."""
    parts = np.array_split(terms, 4)
    return all(part.sum().real > 2 * np.linalg.norm(part) for part in parts)


def _single_carrier(exposed: Samples, waveform: Waveform) -> Iterator[Guess]:
    assert isinstance(waveform, SingleCarrier)
    sps = waveform.sps
    count = waveform.periods(len(exposed))
    order = waveform.constellation.symmetry
    spacing = sps / 8
    times = sps // 2 + spacing * np.arange(8)[:, None] + sps * np.arange(count)
    symbols = waveform.pulse.correlate(exposed, times.ravel()).reshape(times.shape) / np.float32(
        sps
    )
    terms, weight = _harmonic(symbols, moving_average(np.mean(abs(symbols) ** 2, 0), 9), waveform)
    lines = fft.fft(terms, 4 * count) / (np.linalg.norm(terms, axis=1)[:, None] + 1e-30)
    frequencies = fft.fftfreq(4 * count)
    # Its dependence on timing is what tells the SOI's line from a carrier's.
    ripple = np.exp(2j * np.pi * np.arange(len(lines)) / len(lines))
    strengths = abs(lines) ** 2 * (abs(frequencies) < order * MAX_CFO * sps)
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
        gain = _level(symbols[row], weight, turn, waveform)
        yield Guess(
            strength, delay, 0, angle / order, frequencies[peak] / order / sps, gain, steady
        )


def _multicarrier(exposed: Samples, waveform: Waveform) -> Iterator[Guess]:
    """The cyclic prefix gives timing to a few samples and frequency roughly; z^4 does the rest.

    The fourth powers alone would not do: they repeat every quarter of the FFT's length.
    """
    assert isinstance(waveform, Ofdm)
    period, size = waveform.period, waveform.fft_size
    if not waveform.prefix or waveform.constellation.symmetry != 4 or len(exposed) < 8 * period:
        return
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


def _refine(exposed: Samples, waveform: Ofdm, start: int, cfo: float) -> Guess:
    period, middle = waveform.period, len(exposed) / 2
    size = waveform.fft_size
    corrected = exposed * tone(-cfo, len(exposed), cfo * middle)
    count = len(exposed) // period - 1
    modem = waveform.modem(0, count * period, tapered=True)
    symbols = modem.demodulate(corrected[start:][: modem.count]).reshape(count, -1)
    local_power = moving_average(moving_average(abs(symbols) ** 2, 9, 1), 3, 0)
    terms, weight = _harmonic(symbols, local_power, waveform)
    time = start + period * (np.arange(count) + 0.5) - middle
    carriers = np.array(waveform.subcarriers) / size

    # A delay turns each carrier in proportion to its frequency, and a clock error is a delay
    # that grows. Frequency is searched first, so that only the few likely bins go further.
    offsets = fft.fftfreq(4 * count, period) / 4
    likely = abs(offsets) < 6e-4
    delays = np.arange(-min(size / 8, 16), min(size / 8, 16), 1 / 16)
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
        _level(symbols, weight, turn, waveform),
        _is_steady(terms * turn.conj() * np.exp(-1j * angle)),
    )
