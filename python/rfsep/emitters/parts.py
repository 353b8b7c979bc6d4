"""Small parts that the emitters share. Frequencies are in cycles a sample."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Array, Samples, as_complex, power
from rfsep.dsp.tones import phasor

Emitter: TypeAlias = Callable[[Generator, Generator, int], Array]
"""(radio, data, count) to `count` samples. `radio` sets the emitter up and `data` fills it, so
that one radio can send any amount of different data."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def gain(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def normalised(x: Array) -> Array:
    return x / math.sqrt(max(power(x), 1e-20))


def white_noise(rng: Generator, count: int) -> Samples:
    return as_complex(rng.standard_normal(2 * count, np.float32) * 0.5**0.5)


def held(values: Array, sps: float, count: int) -> Array:
    """Each value for `sps` samples, repeating if they run out."""
    return values.take((np.arange(count) / sps).astype(int), mode="wrap")


def wander(rng: Generator, scale: float, count: int) -> Array:
    """A slow Gaussian process that changes over `scale` samples."""
    knots = rng.standard_normal(int(count / scale) + 3)
    return np.interp(np.arange(count) / scale + rng.random(), np.arange(len(knots)), knots)


def qam(rng: Generator, levels: int, shape: tuple[int, ...]) -> Samples:
    """Square QAM of unit power with this many levels on each axis."""
    axes = 2 * rng.integers(levels, size=(*shape, 2)) - (levels - 1)
    return as_complex(axes * np.sqrt(1.5 / (levels**2 - 1)))[..., 0]


def bursts(rng: Generator, on: float, off: float, jitter: float, count: int) -> Array:
    """The burst that each sample is in, counted from 1, or 0 in a gap."""
    pairs = 2 * int(count / (on + off)) + 8
    lengths = np.array([on, off]) * np.exp(jitter * rng.standard_normal((pairs, 2)))
    edges = np.cumsum(lengths) - rng.uniform(0, lengths[0].sum())
    index = np.searchsorted(edges, np.arange(count))
    return np.where(index % 2, 0, index // 2 + 1)


def phase_noise(radio: Generator, data: Generator, count: int) -> Samples:
    """An oscillator's random walk: from a few thousandths of a radian in 10,000 samples to 0.2."""
    step = log_uniform(radio, 2e-5, 2e-3) / (2 * np.pi)
    return phasor(step * np.cumsum(data.standard_normal(count, np.float32)))
