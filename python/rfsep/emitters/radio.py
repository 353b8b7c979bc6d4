"""A simulated radio link, with everything that the receiver has to cope with."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Samples, power
from rfsep.dsp.resampling import Resampler
from rfsep.dsp.tones import phasor
from rfsep.emitters.parts import gain, white_noise


@dataclass(frozen=True)
class Radio:
    """The defaults are a perfect link. Frequencies are in cycles a sample."""

    start: float = 0.0
    """The time, in the SOI's samples, of the first one received."""
    clock_error: float = 0.0
    phase: float = 0.0
    cfo: float = 0.0
    cfo_drift: float = 0.0
    """For each sample."""
    phase_noise: float = 0.0
    """The deviation of the phase's random walk, in radians each sample."""
    echo: tuple[int, complex] = (0, 0)
    """Its delay and gain."""
    noise_db: float = -np.inf
    dc: complex = 0
    """Relative to the mixture's RMS."""
    gain: float = 1.0
    gain_steps: tuple[tuple[int, float], ...] = ()
    """From each of these samples on, the gain is this many dB off."""
    bits: int = 0
    """Of the converter, with 12 dB of headroom and more for peaks; 0 for floats."""

    @staticmethod
    def random(rng: Generator, count: int) -> "Radio":
        """Every impairment but echoes at once, with a gain step each 16 windows."""
        return Radio(
            start=rng.uniform(0, 1000),
            clock_error=rng.uniform(-50e-6, 50e-6),
            phase=rng.uniform(0, 2 * np.pi),
            cfo=rng.uniform(-0.04, 0.04),
            cfo_drift=rng.uniform(-2e-11, 2e-11),
            noise_db=-20,
            dc=0.1 * np.exp(2j * np.pi * rng.random()),
            gain=10 ** rng.uniform(-4, 4),
            gain_steps=tuple(
                (int(at + rng.integers(40_960)), rng.uniform(-6, 6))
                for at in range(400_000, count, 655_360)
            ),
            bits=int(rng.choice([8, 12])),
        )

    def receive(self, soi: Samples, interference: Samples, rng: Generator) -> Samples:
        """As many samples as `interference` has, which is as the radio already sees it."""
        time = np.arange(len(interference))
        signal = soi + np.complex64(self.echo[1]) * np.roll(soi, self.echo[0])
        if self.start or self.clock_error:
            times = self.start + time / (1 + self.clock_error)
            signal = Resampler(1.0, 1.0).pulse.correlate(signal, times)
        cycles = self.phase / (2 * np.pi) + time * (self.cfo + time * self.cfo_drift / 2)
        if self.phase_noise:
            cycles += np.cumsum(rng.normal(0, self.phase_noise / (2 * np.pi), len(time)))
        mixture = signal[: len(time)] * phasor(cycles) + interference
        mixture += gain(self.noise_db) * white_noise(rng, len(time))
        rms = power(mixture) ** 0.5
        if self.bits:
            pairs = mixture.view(np.float32)
            step = max(4 * rms, float(abs(pairs).max())) / 2 ** (self.bits - 1)
            pairs[:] = np.rint(pairs / step) * step
        levels = np.full(len(time), self.gain, np.float32)
        for at, step_db in self.gain_steps:
            levels[at:] = self.gain * gain(step_db)
        return np.asarray((mixture + np.complex64(self.dc * rms)) * levels)
