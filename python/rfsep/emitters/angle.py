"""Constant-envelope emitters: FSK, FM, chirps and hoppers."""

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Array
from rfsep.dsp.filters import smoothed
from rfsep.dsp.tones import frequency_modulate
from rfsep.emitters.parts import bursts, held, log_uniform, normalised, wander


def keyed(data: Generator, levels: int, sps: float, index: float, bt: float, count: int) -> Array:
    spacing = min(index / sps, 0.7 / levels)
    symbols = data.integers(levels, size=int(count / sps) + 1) - (levels - 1) / 2
    return frequency_modulate(smoothed(held(symbols * spacing, sps, count), bt / sps))


def fsk(radio: Generator, data: Generator, count: int) -> Array:
    levels, sps = radio.choice([2, 2, 4, 4, 8]), log_uniform(radio, 3, 150)
    return keyed(data, levels, sps, log_uniform(radio, 0.2, 3), log_uniform(radio, 0.3, 3), count)


def gmsk(radio: Generator, data: Generator, count: int) -> Array:
    return keyed(data, 2, log_uniform(radio, 2, 50), 0.5, radio.choice([0.3, 0.5]), count)


def fm(radio: Generator, data: Generator, count: int) -> Array:
    """Speech or music, with up to two subcarriers."""
    deviation = log_uniform(radio, 0.004, 0.15)
    bandwidth = deviation * log_uniform(radio, 0.03, 1)
    message = normalised(smoothed(data.standard_normal(count), bandwidth))
    message *= np.exp(radio.uniform(0, 0.5) * wander(data, 10 / bandwidth, count))
    for _ in range(radio.integers(3)):
        frequency = min(bandwidth * log_uniform(radio, 0.5, 6), 0.45)
        message += radio.uniform(0, 0.7) * np.sin(2 * np.pi * frequency * np.arange(count))
    return frequency_modulate(deviation * message)


def video(radio: Generator, data: Generator, count: int) -> Array:
    """FM television: similar lines between sync pulses, and a colour subcarrier."""
    line, deviation = log_uniform(radio, 300, 2500), log_uniform(radio, 0.04, 0.35)
    position = (np.arange(count) / line + data.random()) % 1
    picture = np.interp(position, np.linspace(0, 1, 12), data.random(12))
    picture += radio.uniform(0, 0.2) * wander(data, log_uniform(radio, 2, 40), count)
    colour = np.sin(2 * np.pi * radio.uniform(0.05, 0.45) * np.arange(count))
    picture += radio.uniform(0, 0.2) * colour * wander(data, line / 10, count)
    level = np.select([position < 0.075, position < 0.17], [-0.4, 0], picture.clip(0, 1))
    return frequency_modulate(deviation * smoothed(level - 0.35, radio.uniform(0.1, 0.5)))


def chirp(radio: Generator, data: Generator, count: int) -> Array:
    """Sawtooth or triangular sweeps; with a random start to each, chirp spread spectrum."""
    period, sweep = log_uniform(radio, 40, 8000), log_uniform(radio, 0.03, 0.9)
    position = np.arange(count) / period
    if radio.random() < 0.4:
        position += held(data.random(int(count / period) + 1), period, count)
    ramp = position % 1 if radio.random() < 0.7 else abs(2 * (position % 1) - 1)
    return frequency_modulate(radio.choice([-1, 1]) * sweep * (ramp - 0.5))


def hopper(radio: Generator, data: Generator, count: int) -> Array:
    dwell, spread = log_uniform(radio, 150, 8000), log_uniform(radio, 0.05, 0.9)
    hop = bursts(data, dwell, dwell * log_uniform(radio, 0.01, 1), 0, count)
    channels = spread * (data.random(hop.max() + 1) - 0.5)
    signal: Array = fsk(radio, data, count) * frequency_modulate(channels[hop]) * (hop > 0)
    return signal
