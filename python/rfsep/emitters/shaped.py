"""Linearly modulated single carriers: PSK, QAM, on-off keying and direct-sequence spreading."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from rfsep.arrays import Array, Samples
from rfsep.dsp.filters import smoothed
from rfsep.dsp.tones import phasor
from rfsep.emitters.parts import held, log_uniform, phase_noise, qam


def _shaped(radio: Generator, symbols: Array, count: int, overlap: int = 1) -> Samples:
    """Root-raised-cosine pulses or rounded rectangles, spread evenly over `count` samples.

    Each pulse is as long as `overlap` symbols.
    """
    sps, rolloff = overlap * count / len(symbols), radio.uniform(0.1, 0.8)
    if radio.random() < 0.25 and overlap == 1:
        return smoothed(held(symbols, sps, count), log_uniform(radio, 0.5, 4) / sps)
    frequency = fft.fftfreq(count)
    flank = np.clip((abs(frequency) * sps - 0.5) / rolloff + 0.5, 0, 1)
    spectrum = fft.fft(symbols).take(np.rint(frequency * count).astype(int), mode="wrap")
    return np.asarray(fft.ifft(spectrum * np.cos(np.pi / 2 * flank)))


def psk(radio: Generator, data: Generator, count: int) -> Array:
    """BPSK, QPSK or 8-PSK, sometimes turning half a step each symbol as pi/4-QPSK does."""
    length, order = int(count / log_uniform(radio, 1.5, 100)) + 1, radio.choice([2, 4, 4, 8])
    steps = data.integers(order, size=length) + radio.choice([0, 0, 0.5]) * np.arange(length)
    return _shaped(radio, phasor(steps / order), count) * phase_noise(radio, data, count)


def oqpsk(radio: Generator, data: Generator, count: int) -> Array:
    """Offset QPSK: I and Q take turns, each at half of the bit rate."""
    length = 4 * int(count / log_uniform(radio, 2, 64) / 2 + 1)
    bits = data.choice([-1, 1], length) * phasor(np.arange(length) / 4)
    return _shaped(radio, bits, count, overlap=2) * phase_noise(radio, data, count)


def square_qam(radio: Generator, data: Generator, count: int) -> Array:
    length = int(count / log_uniform(radio, 1.5, 100)) + 1
    symbols = qam(data, radio.choice([4, 8, 16]), (length,))
    return _shaped(radio, symbols, count) * phase_noise(radio, data, count)


def ook(radio: Generator, data: Generator, count: int) -> Array:
    sps, low = log_uniform(radio, 4, 600), radio.choice([0, 0, 0.3])
    levels = np.maximum(data.integers(2, size=int(count / sps) + 1), low)
    return smoothed(held(levels + 0j, sps, count), log_uniform(radio, 1, 30) / sps)


def dsss(radio: Generator, data: Generator, count: int) -> Array:
    code = radio.choice([-1, 1], radio.choice([11, 15, 31, 63, 127]))
    length = int(count / log_uniform(radio, 1.3, 10)) + 1
    symbols = qam(data, 2, (length // len(code) + 1,))
    return _shaped(radio, np.outer(symbols, code).ravel()[:length], count)
