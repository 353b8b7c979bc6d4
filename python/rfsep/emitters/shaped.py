"""Linearly modulated single carriers: PSK, QAM, on-off keying and direct-sequence spreading."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from rfsep.arrays import Array
from rfsep.emitters.dsp import held, log_uniform, phasor, qam, smoothed


def _shaped(radio: Generator, symbols: Array, count: int) -> Array:
    """Root-raised-cosine pulses or rounded rectangles, spread evenly over `count` samples."""
    sps, rolloff = count / len(symbols), radio.uniform(0.1, 0.8)
    if radio.random() < 0.25:
        return smoothed(held(symbols, sps, count), log_uniform(radio, 0.5, 4) / sps)
    frequency = fft.fftfreq(count)
    flank = np.clip((abs(frequency) * sps - 0.5) / rolloff + 0.5, 0, 1)
    spectrum = fft.fft(symbols).take(np.rint(frequency * count).astype(int), mode="wrap")
    return np.asarray(fft.ifft(spectrum * np.cos(np.pi / 2 * flank)))


def psk(radio: Generator, data: Generator, count: int) -> Array:
    """BPSK, QPSK or 8-PSK, sometimes turning half a step each symbol as pi/4-QPSK does."""
    length, order = int(count / log_uniform(radio, 1.5, 100)) + 1, radio.choice([2, 4, 4, 8])
    steps = data.integers(order, size=length) + radio.choice([0, 0, 0.5]) * np.arange(length)
    return _shaped(radio, phasor(steps / order), count)


def square_qam(radio: Generator, data: Generator, count: int) -> Array:
    length = int(count / log_uniform(radio, 1.5, 100)) + 1
    return _shaped(radio, qam(data, radio.choice([4, 8, 16]), (length,)), count)


def ook(radio: Generator, data: Generator, count: int) -> Array:
    sps, low = log_uniform(radio, 4, 600), radio.choice([0, 0, 0.3])
    levels = np.maximum(data.integers(2, size=int(count / sps) + 1), low)
    return smoothed(held(levels + 0j, sps, count), log_uniform(radio, 1, 30) / sps)


def dsss(radio: Generator, data: Generator, count: int) -> Array:
    code = radio.choice([-1, 1], radio.choice([11, 15, 31, 63, 127]))
    length = int(count / log_uniform(radio, 1.3, 10)) + 1
    symbols = qam(data, 2, (length // len(code) + 1,))
    return _shaped(radio, np.outer(symbols, code).ravel()[:length], count)
