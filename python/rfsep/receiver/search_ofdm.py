"""The search for OFDM.

The cyclic prefix gives the timing to a few samples, and the frequency within a subcarrier. The
symbols' Mth powers make both precise, and the empty subcarriers show which subcarrier is which.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, power, squared
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import phasor, tone
from rfsep.receiver.lines import THRESHOLD, Guess, amplitude, half_overlapping, harmonic
from rfsep.receiver.sync import MAX_CLOCK_ERROR
from rfsep.receiver.views import View
from rfsep.waveforms.ofdm import Ofdm

SPANS = 16_384, 896  # symbols; the shorter suits a burst of one packet
FEWEST_PERIODS = 4
PREFIX_THRESHOLD = 7.0  # its correlation's power over the noise's, for a closer look
LOOKS = 3  # at each length of span


def search_ofdm(view: View, waveform: Ofdm, reach: float) -> Iterator[Guess]:
    samples, period, size = view.samples, waveform.period, waveform.fft_size
    count = len(samples) // period - 2
    if count < FEWEST_PERIODS:
        return
    products = samples[size:] * samples[:-size].conj()
    products *= 1 / (abs(moving_average(squared(samples), period)[size:]) + np.float32(1e-30))
    folded = products[: (count + 1) * period].reshape(-1, period)
    folded = folded - folded.mean(1, keepdims=True)  # a narrow interferer correlates throughout
    sums = np.concatenate([0 * folded[:1], folded.cumsum(0)])
    lengths = {min(max(span // waveform.carriers, FEWEST_PERIODS), count) for span in SPANS}
    for length in sorted(lengths, reverse=True):
        starts = half_overlapping(count, length)
        spans = sums[starts + length] - sums[starts]
        # The prefix that starts at each sample, and its noise, were the products independent.
        prefixes = np.roll(
            moving_average(spans, waveform.prefix, 1, "wrap"), -(waveform.prefix // 2), 1
        )
        significance = squared(prefixes) * (
            length * waveform.prefix / (length**2 * power(folded) + 1e-30)
        )
        for _ in range(LOOKS):
            span, start = np.unravel_index(significance.argmax(), significance.shape)
            if significance[span, start] < PREFIX_THRESHOLD:
                break
            near = np.arange(start - size // 8, start + size // 8 + 1) % period
            significance[max(span - 1, 0) : span + 2, near] = 0
            first = int(starts[span] * period + start)
            cfo = float(np.angle(prefixes[span, start])) / (2 * np.pi * size)
            if guess := _refined(
                samples, range(first, first + length * period), cfo, waveform, reach
            ):
                yield guess


def grid_harmonics(waveform: Ofdm, samples: Samples) -> tuple[Samples, Array]:
    """The symbols' Mth harmonics, `[periods, carriers]`, and the power around each."""
    modem = waveform.modem(0, len(samples), tapered=True)
    symbols = modem.demodulate(samples)[: modem.whole].reshape(-1, waveform.carriers)
    local_power = abs(moving_average(squared(symbols), 9, 0))
    floor = np.float32(0.3) * np.median(local_power[::4])  # so that empty subcarriers stay weak
    return harmonic(symbols, np.maximum(local_power, floor), waveform.constellation), local_power


def _refined(
    samples: Samples, span: range, cfo: float, waveform: Ofdm, reach: float
) -> Guess | None:
    period, size, order = waveform.period, waveform.fft_size, waveform.constellation.symmetry
    every_bin = replace(waveform, subcarriers=(*range((size + 1) // 2), *range(-(size // 2), 0)))
    shifted = samples[span.start : span.stop] * tone(-cfo, len(span))
    terms, local_power = grid_harmonics(every_bin, shifted)
    count, bins = len(terms), fft.fftfreq(size)
    times = period * (np.arange(count) - count // 2)

    # A delay turns each subcarrier in proportion to its frequency, and a clock error is a delay
    # that grows. Between two trials, it turns the outermost Mth power by half a cycle in all.
    spacing = 1 / (order * len(span))
    steps, peak = math.ceil(MAX_CLOCK_ERROR / spacing - 0.5), -1.0
    for trial in spacing * np.arange(-steps, steps + 1):
        turned = terms * phasor(order * trial * np.outer(times, bins)) if trial else terms
        lines = fft.fft(turned, fft.next_fast_len(2 * count), 0)
        heights = squared(fft.ifft(_centred(lines, 2 * size), axis=1, norm="forward"))
        if heights.max() > peak:
            row = int(heights.max(1).argmax())
            peak, clock_error, line = float(heights.max()), float(trial), lines[row]
            frequency = fft.fftfreq(len(lines))[row]
    strength = peak / (power(terms) * terms.size + 1e-30)
    if strength < THRESHOLD:
        return None

    slope = unwrapped_phase(line, np.linalg.norm(terms, axis=0))[0]
    line = line * np.exp(2j * np.pi * slope * bins)
    rotation = np.exp(-1j * np.angle(line.sum()))
    most = math.ceil(reach * size) + 1
    shifts = np.arange(-most, most + 1)
    evidence = (line * rotation).real[(waveform.bins + shifts[:, None]) % size]
    shift = int(shifts[evidence.sum(1).argmax()])
    # The shift turns each period by itself, which is no part of the frequency's error.
    frequency = (frequency - order * shift * period / size + 0.5) % 1 - 0.5
    used = (waveform.bins + shift) % size
    in_time = squared(terms[:, used] @ np.exp(2j * np.pi * slope * bins[used]))
    return Guess(
        strength,
        span,
        span.start + period * (count // 2) + slope / order,
        clock_error,
        cfo + shift / size + frequency / (order * period),
        amplitude(local_power[:, used], np.outer(in_time, abs(line[used]) ** 0.5)),
        samples,
    )


def _centred(spectra: Samples, size: int) -> Samples:
    """Rows in the FFT's order, with zeros at the highest frequencies up to that size."""
    half = (spectra.shape[1] + 1) // 2
    zeros = np.zeros((len(spectra), size - spectra.shape[1]), spectra.dtype)
    return np.concatenate([spectra[:, :half], zeros, spectra[:, half:]], 1)


def unwrapped_phase(line: Samples, noise: Array) -> tuple[float, Array, Array]:
    """The delay that each bin's sum of Mth powers shows, which is M times the SOI's; and if most
    bins are clear, their frequencies and their phases about that slope.

    An echo makes the phases ripple, and gives their transform a second peak as high as the first.
    So the peak is only a start, for a straight line through the unwrapped phases.
    """
    size, frequencies = len(line), fft.fftshift(fft.fftfreq(len(line)))
    votes = line / (abs(line) + 2 * noise + 1e-30)
    heights = abs(fft.ifft(_centred(votes[None], 16 * size)))
    slope = float(fft.fftfreq(16 * size, 1 / size)[heights.argmax()])
    turned = fft.fftshift(line) * np.exp(2j * np.pi * slope * frequencies)
    clear = np.flatnonzero(abs(turned) > 2.5 * fft.fftshift(noise))
    if len(clear) < size // 2 or np.diff(clear).max() > 2:
        return slope, frequencies[:0], frequencies[:0]
    frequencies, phases = frequencies[clear], np.unwrap(np.angle(turned[clear]))
    fitted = np.polyfit(frequencies, phases, 1)
    return slope - fitted[0] / (2 * np.pi), frequencies, phases - np.polyval(fitted, frequencies)
