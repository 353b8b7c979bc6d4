"""The search for a single carrier: a matched filter at each coarse frequency and timing."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from rfsep.arrays import Samples, squared
from rfsep.dsp.envelope import off_envelope
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import tone
from rfsep.receiver.lines import THRESHOLD, Guess, amplitude, half_overlapping, harmonic
from rfsep.receiver.views import View
from rfsep.waveforms.single_carrier import SingleCarrier

TIMINGS = 4  # to a symbol
# Symbols to a span. Over the longer, 50 ppm is a fifth of a symbol; the shorter suits a burst.
SPANS = 4096, 512
DESCENT_STEPS = 4  # and twice as many for constellations that need a cleaner view
DESCENT_RATE, MOMENTUM = 1.0, 0.4


def search_carrier(view: View, waveform: SingleCarrier, reach: float) -> Iterator[Guess]:
    sps, order = waveform.sps, waveform.constellation.symmetry
    count = waveform.periods(len(view.samples)) - 1
    times = sps // 2 + sps * (np.arange(TIMINGS)[:, None] / TIMINGS + np.arange(count))
    # The line shows the frequency only to within 1 / M of the symbol rate.
    spacing = 1 / (max(order, 4) * sps)
    steps = math.ceil(reach / spacing - 0.5)
    for centre in spacing * np.arange(-steps, steps + 1):
        shift = tone(-centre, len(view.samples))
        samples = view.samples * shift
        if view.under_envelope is not None:
            samples = _fitted_to_envelope(samples, view.under_envelope * shift, waveform)
        symbols = waveform.pulse.correlate(samples, times.ravel()).reshape(times.shape)
        symbols *= np.float32(1 / sps)
        local_power = moving_average(squared(symbols).mean(0), 15)
        terms = harmonic(symbols, abs(local_power), waveform.constellation)
        for length in {min(span, count) for span in SPANS}:
            if found := _strongest_line(terms, length, 0.6 * spacing * order * sps):
                strength, first, timing, frequency = found
                part, row = slice(first, first + length), round(timing * TIMINGS) % TIMINGS
                turned = terms[row, part] * tone(-frequency, length)
                coherence = moving_average((turned * turned.sum().conj()).real, 191)
                middle, cfo = length // 2, centre + frequency / (order * sps)
                at, seen = (first + middle + timing) * sps, times[row, first + middle]
                cycles = centre * seen + frequency * middle / order + cfo * (at - seen)
                yield Guess(
                    strength,
                    range(round(first * sps), round((first + length) * sps)),
                    at,
                    0.0,
                    cfo,
                    amplitude(moving_average(squared(symbols[row, part]), 63), coherence),
                    view.samples if view.under_envelope is None else samples * shift.conj(),
                    float(2 * np.pi * cycles + np.angle(turned.sum()) / order),
                )


def _strongest_line(
    terms: Samples, length: int, highest: float
) -> tuple[float, int, float, float] | None:
    """Its strength, its span's first symbol, and its timing and frequency in symbols."""
    starts = half_overlapping(terms.shape[1], length)
    spans = np.lib.stride_tricks.sliding_window_view(terms, length, 1)[:, starts]
    size = fft.next_fast_len(2 * length)
    strengths = squared(fft.fft(spans, size))
    strengths *= 1 / (strengths.mean(-1, keepdims=True) + 1e-30)
    strongest, frequencies = strengths.max(0), fft.fftfreq(size)
    # Its dependence on timing is what tells the SOI's line from a bare carrier's.
    strongest *= (strengths.min(0) < 0.5 * strongest) & (abs(frequencies) <= highest)
    span, peak = np.unravel_index(strongest.argmax(), strongest.shape)
    if strongest[span, peak] < THRESHOLD:
        return None
    ripple = np.exp(2j * np.pi * np.arange(TIMINGS) / TIMINGS)
    timing = np.angle(np.sqrt(strengths[:, span, peak]) @ ripple) / (2 * np.pi) % 1
    return float(strongest[span, peak]), int(starts[span]), float(timing), float(frequencies[peak])


def _fitted_to_envelope(radial: Samples, mixture: Samples, waveform: SingleCarrier) -> Samples:
    """The signal in the SOI's band that best explains the envelope, by gradient descent."""
    times = np.arange(0, len(mixture), waveform.sps / 2)
    pulse, scale = waveform.pulse, np.float32(1 / (2 * waveform.sps))
    steps = DESCENT_STEPS * (1 if waveform.bits_per_symbol < 3 else 2)
    velocity = in_band = np.zeros(len(times), np.complex64)
    for _ in range(steps):
        velocity = np.float32(MOMENTUM) * velocity + pulse.correlate(radial, times) * scale
        estimate = pulse.superpose(in_band := in_band + velocity, times, len(mixture))
        radial = off_envelope(mixture - estimate)
        scale = np.float32(DESCENT_RATE / (2 * waveform.sps))
    return np.asarray(estimate + radial)
