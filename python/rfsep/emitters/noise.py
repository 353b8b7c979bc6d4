"""Emitters that carry no data: pulses, switching noise, spurs and coloured noise."""

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Array
from rfsep.dsp.filters import filtered, smoothed
from rfsep.dsp.tones import frequency_modulate, tone
from rfsep.emitters.parts import bursts, gain, log_uniform, wander, white_noise


def pulses(radio: Generator, data: Generator, count: int) -> Array:
    """Radar pulses, swept or plain."""
    width = log_uniform(radio, 4, 600)
    on = bursts(data, width, width * log_uniform(radio, 1, 20), radio.choice([0, 0.2]), count) > 0
    time = np.arange(count)
    age = time - np.maximum.accumulate(np.where(on, 0, time))
    sweep = radio.choice([0, 1]) * radio.uniform(-0.5, 0.5)
    return smoothed(on * frequency_modulate(sweep * (age / width - 0.5)), radio.uniform(0.1, 1))


def switching(radio: Generator, data: Generator, count: int) -> Array:
    """Edges of a power converter or random sparks, each ringing a resonance."""
    period, jitter = log_uniform(radio, 15, 2000), log_uniform(radio, 0.002, 1)
    edges = np.diff(bursts(data, period / 3, 2 * period / 3, jitter, count).clip(0, 1), prepend=0)
    kicks = edges * (1 + radio.choice([0, 0.2, 3]) * white_noise(data, count))
    pole = np.exp(-1 / log_uniform(radio, 1, 60))
    return filtered(kicks, lambda f: 1 / (1 - pole * np.exp(-2j * np.pi * f)))


def spurs(radio: Generator, data: Generator, count: int) -> Array:
    """A few carriers, with the same slow drift and hum."""
    total = np.zeros(count, np.complex64)
    spread = log_uniform(radio, 0.02, 0.5)
    for _ in range(radio.integers(1, 7)):
        level = gain(radio.uniform(-20, 0))
        total += level * tone(radio.uniform(-spread, spread), count, data.random())
    drift = frequency_modulate(log_uniform(radio, 1e-6, 1e-3) * wander(data, 1000, count))
    return np.asarray(
        total * drift * (1 + log_uniform(radio, 1e-3, 0.3) * wander(data, 300, count))
    )


def coloured(radio: Generator, data: Generator, count: int) -> Array:
    """Gaussian noise with a random smooth spectrum, or in one band."""
    noise = white_noise(data, count)
    if radio.random() < 0.3:
        return smoothed(noise, log_uniform(radio, 0.002, 0.3))
    levels = radio.normal(0, log_uniform(radio, 0.3, 12), radio.integers(2, 30))
    grid = np.linspace(-0.5, 0.5, len(levels))
    return filtered(noise, lambda f: 10 ** (np.interp(f, grid, levels) / 20))
