"""What happens to an interferer on its way into a recording."""

import numpy as np
from numpy.random import Generator
from scipy import special

from rfsep.arrays import Array, power
from rfsep.dsp.filters import filtered, smoothed
from rfsep.dsp.tones import phasor, tone
from rfsep.emitters.parts import bursts, gain, log_uniform, normalised, wander, white_noise


def propagate(signal: Array, radio: Generator, data: Generator) -> Array:
    """Bursts, a frequency offset, echoes and slow fading, each by chance. About unit power."""
    count = len(signal)
    signal = normalised(signal)
    if radio.random() < 0.3:
        on, duty = log_uniform(radio, 100, 30_000), radio.uniform(0.15, 0.9)
        burst = bursts(data, on, on * (1 / duty - 1), radio.choice([0, 0.5]), count)
        levels = 10 ** (radio.choice([0, 0.15]) * data.standard_normal(burst.max() + 1))
        ramps = smoothed(levels[burst] * (burst > 0), log_uniform(radio, 0.005, 0.5))
        signal = signal * ramps / duty**0.5
    # Mostly near the centre, where a narrow SOI is.
    offset = radio.choice([0.01, 0.04, 0.15, 0.4], p=[0.35, 0.3, 0.25, 0.1]) * radio.uniform(-1, 1)
    signal = signal * tone(offset, count, data.random())
    if radio.random() < 0.6:
        delays = radio.exponential(log_uniform(radio, 0.3, 8), 3)
        echoes = white_noise(radio, 3) * log_uniform(radio, 0.005, 0.4)
        signal = filtered(signal, lambda f: 1 + echoes @ phasor(np.outer(-delays, f)))
        signal /= np.sqrt(1 + 3 * power(echoes))
    if radio.random() < 0.3:
        fading = wander(data, log_uniform(radio, 300, 10_000), count)
        signal = signal * np.exp(log_uniform(radio, 0.003, 0.2) * fading)
    return signal


def record(signal: Array, radio: Generator, data: Generator) -> Array:
    """A receiver's noise floor and, by chance, its IQ imbalance, DC offset and channel filter."""
    count = len(signal)
    floor_db = radio.choice([radio.uniform(-45, -20), radio.uniform(-75, 0)])
    signal = signal + gain(floor_db) * white_noise(data, count)
    if radio.random() < 0.25:
        image, offset = white_noise(radio, 2) * log_uniform(radio, 0.002, 0.05)
        signal = signal + image * signal.conj() + offset
    if radio.random() < 0.45:
        edge, flank = radio.uniform(0.12, 0.5), log_uniform(radio, 0.004, 0.08)
        signal = filtered(signal, lambda f: special.erfc((abs(f) - edge) / flank) / 2)
        signal = signal + gain(radio.uniform(-95, -50)) * white_noise(data, count)
    return np.asarray(signal)
