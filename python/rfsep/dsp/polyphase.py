"""A pulse placed at arbitrary times: pulse shaping, matched filtering and resampling."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from rfsep.arrays import Array, Samples
from rfsep.dsp import kernels

PHASES = 256  # to a sample; rounding a time to these errs by -55 dB at the edge of the band
RETIME_BLOCK = 64  # samples that share their taps, over which 50 ppm is a 300th of a sample


class Pulse:
    """A real pulse p(t), with t in samples, that is zero beyond `reach`.

    Arrays have time along their last axis, and zeros beyond their ends.
    """

    def __init__(
        self, shape: Callable[[Array], Array], reach: float, phases: float = PHASES
    ) -> None:
        self.reach, self._phase_bits = reach, max(math.ceil(math.log2(phases)), 0)
        phases = 1 << self._phase_bits
        self._length = 8 * math.ceil((reach + 1) / 4)  # whole vectors
        t = np.arange(self._length) - self._length // 2 + 1 - np.arange(phases)[:, None] / phases
        taps = shape(t.clip(-reach, reach)) * (abs(t) <= reach)
        self._table = taps.astype(np.float32).repeat(2, -1)

    def correlate(self, samples: Array, times: Array) -> Samples:
        """out[k] = sum over n of samples[n] p(n - times[k])."""
        return self._run("correlate", samples, times, len(times))

    def superpose(self, values: Array, times: Array, count: int) -> Samples:
        """out[n] = sum over k of values[k] p(n - times[k]), for `count` samples."""
        assert values.shape[-1] == len(times)
        return self._run("superpose", values, times, count)

    def retime(
        self,
        samples: Samples,
        first: float,
        step: float,
        offset: complex,
        phases: Array,
        ramp: Samples,
    ) -> Samples:
        """`correlate` at times first + k step, many times faster, for a step within 2e-4 of 1.

        In the same pass it subtracts `offset`, turns each block back by its one of `phases`, and
        multiplies that by `ramp`.
        """
        out = np.empty(len(phases) * RETIME_BLOCK, np.complex64)
        table = (self._table, self._length, self._phase_bits)
        mixer = np.array([offset], np.complex64), phases, ramp
        kernels.call(
            "retime",
            samples,
            len(samples),
            float(first),
            float(step),
            *mixer,
            out,
            len(out),
            *table,
        )
        return out

    def _run(self, kernel: str, values: Array, times: Array, count: int) -> Samples:
        values, rows = np.ascontiguousarray(values, np.complex64), math.prod(values.shape[:-1])
        times = np.ascontiguousarray(times, np.float64)
        out = np.empty((*values.shape[:-1], count), np.complex64)
        table = self._table, self._length, self._phase_bits
        kernels.call(kernel, values, values.shape[-1], times, out, count, rows, *table)
        return out


@lru_cache(32)
def resampled(pulse: Pulse, step: float) -> Pulse:
    """For samples `step` apart, with the same energy. Its sidelobes are filtered out."""
    zeros, middle = 6, math.ceil(pulse.reach)
    samples = pulse.superpose(np.ones(1), np.array([middle]), 2 * middle + 1)

    def shape(t: Array) -> Array:
        filtered = low_pass(step, zeros, phases=8 * PHASES).correlate(
            samples, middle + step * t.ravel()
        )
        return np.asarray(step**0.5 * filtered.real.reshape(t.shape))

    return Pulse(shape, pulse.reach / step + zeros)


@lru_cache(32)
def low_pass(step: float = 1.0, zeros: int = 15, beta: float = 5.0, phases: int = PHASES) -> Pulse:
    """A windowed sinc of unit gain, for samples `step` apart, with `zeros` crossings each way.

    At the default `beta` it is flat to 0.5 - 1.6 / zeros cycles a step, and 50 dB down from as far
    beyond 0.5.
    """
    reach = zeros * step

    def shape(t: Array) -> Array:
        window = special.i0(beta * np.sqrt(1 - (t / reach) ** 2)) / special.i0(beta)
        return np.asarray(np.sinc(t / step) * window / step)

    return Pulse(shape, reach, phases / step)
