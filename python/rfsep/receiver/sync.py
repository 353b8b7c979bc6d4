"""All that is unknown about the SOI's arrival, and the correction that undoes it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.tones import phasor, tone
from rfsep.receiver.baseband import Baseband
from rfsep.waveforms import Waveform
from rfsep.waveforms.ofdm import Ofdm

MAX_CLOCK_ERROR = 50e-6
CLOCK_WALK = 2e-19  # the variance that a clock error gains each sample: 0.1 ppm in a window
PHASE_STEP = 64  # samples between the points at which the phase is evaluated
INTERPOLATOR = 27  # zero crossings to each side: flat to 0.44 cycles a sample, where ofdm ends
TOLERANCE_DEGREES, TOLERANCE_SYMBOLS, TOLERANCE_DB = 7.0, 0.04, 1.0  # that models are trained for
TOLERANCE_DC = 0.15  # of the SOI's amplitude


def echo_reach(waveform: Waveform) -> int:
    """The longest delay that is equalised, in samples."""
    return waveform.prefix + 4 if isinstance(waveform, Ofdm) else round(2 * waveform.duration)


def equaliser_size(waveform: Waveform) -> int:
    return 8 << max(echo_reach(waveform), 8).bit_length()


@dataclass(frozen=True)
class Sync:
    """baseband(t) = gain exp(j phase(t)) soi((t - at) / (1 + clock_error)) + dc + interference."""

    waveform: Waveform
    at: float
    """The baseband time at which one of the SOI's periods starts."""
    clock_error: float = 0.0
    """Positive where the receiver's clock is the faster."""
    phase: float = 0.0
    """In radians at `at`, apart from `wander`."""
    cfo: float = 0.0
    """In cycles a sample at `at`."""
    drift: float = 0.0
    """Of `cfo`, each sample."""
    wander: tuple[Array, Array] | None = None
    """Times, and the phase noise at them."""
    gain: float = 1.0
    dc: complex = 0
    equaliser: Array | None = None
    """A frequency response, in the FFT's order."""
    covariance: Array = field(default_factory=lambda: np.diag([1e4, MAX_CLOCK_ERROR**2]))
    """Of the errors in `at` and `clock_error`."""

    @property
    def spacing(self) -> float:
        """Baseband samples to a period."""
        return self.waveform.duration * (1 + self.clock_error)

    def time(self, period: float) -> float:
        return self.at + period * self.spacing

    def period(self, time: float) -> float:
        return (time - self.at) / self.spacing

    def phase_at(self, times: Array) -> Array:
        elapsed = times - self.at
        phases = self.phase + elapsed * (2 * np.pi * self.cfo + np.pi * self.drift * elapsed)
        return np.asarray(phases + np.interp(times, *self.wander) if self.wander else phases)

    def moved(self, time: float) -> "Sync":
        """The same, stated at the period that starts at or before `time`."""
        elapsed = math.floor(self.period(time)) * self.spacing
        step = np.array([[1, elapsed], [0, 1]])
        walk = (
            abs(elapsed) * CLOCK_WALK * np.array([[elapsed**2 / 3, elapsed / 2], [elapsed / 2, 1]])
        )
        return replace(
            self,
            at=self.at + elapsed,
            phase=self.phase + np.pi * elapsed * (2 * self.cfo + self.drift * elapsed),
            cfo=self.cfo + self.drift * elapsed,
            covariance=step @ self.covariance @ step.T + walk,
        )

    def equalised(self, response: Array) -> "Sync":
        """With that after any equaliser which it has."""
        return replace(
            self, equaliser=response if self.equaliser is None else response * self.equaliser
        )

    def rotation(self, first: int, count: int) -> Samples:
        """What multiplies those samples of the SOI's clock, from `at`, to undo phase and gain."""
        step = 1 + self.clock_error
        coarse = self.phase_at(self.at + np.arange(first, first + count, PHASE_STEP) * step)
        turns = phasor(coarse * (-0.5 / np.pi)) * np.float32(1 / self.gain)
        fine = np.exp(-2j * np.pi * self.cfo * step * np.arange(PHASE_STEP)).astype(np.complex64)
        return np.ravel(turns[:, None] * fine)[:count]

    def corrected(self, baseband: Baseband, first: int, count: int) -> tuple[Samples, Samples]:
        """Those samples with the SOI synchronised and at its nominal power; and their `rotation`."""
        edge = 0 if self.equaliser is None else len(self.equaliser) // 2
        wide = fft.next_fast_len(count + 2 * edge) if edge else count
        step = 1 + self.clock_error
        time = self.at + (first - edge) * step
        if baseband.spur:
            baseband = baseband.between(time - 64, time + wide + 128)
            leak = np.complex64(self.dc) * baseband.carrier_leak()
            baseband = replace(baseband, samples=baseband.samples - leak)
        samples = low_pass(1.0, INTERPOLATOR).retime(
            baseband.samples, time - baseband.start, step, wide
        )
        if not baseband.spur:
            samples -= np.complex64(self.dc)
        samples *= (rotation := self.rotation(first - edge, wide))
        if self.equaliser is not None:
            taps = np.zeros(wide, np.complex64)
            taps[np.arange(-edge, edge)] = fft.fftshift(fft.ifft(self.equaliser))
            samples = fft.ifft(fft.fft(samples) * fft.fft(taps), overwrite_x=True)
        rotation = rotation[edge : edge + count]
        if baseband.spur:
            cycles = baseband.spur * (time + edge * step) % 1
            rotation = rotation * tone(baseband.spur * step, count, cycles)
        return samples[edge : edge + count], rotation

    def mismatch(self, other: "Sync", periods: range) -> float:
        """How far two differ over these periods: 1 is as much as the models allow for."""
        times = self.time(periods.start) + len(periods) * self.spacing / 32 * np.arange(33)
        ends = (abs(self.time(one) - other.time(one)) for one in (periods.start, periods.stop))
        degrees = np.degrees(abs(self.phase_at(times) - other.phase_at(times)).max())
        precision = 0.5**0.5 / self.waveform.constellation.unit  # denser ones need more
        return max(
            float(degrees) / TOLERANCE_DEGREES * max(precision, 1),
            max(ends) / (TOLERANCE_SYMBOLS * self.waveform.symbol_length),
            abs(20 * math.log10(self.gain / other.gain)) / TOLERANCE_DB * max(precision, 1),
            abs(self.dc - other.dc) / (TOLERANCE_DC * self.gain),
        )
