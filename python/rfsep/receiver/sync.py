"""All that is unknown about the SOI's arrival, and the correction that undoes it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples
from rfsep.dsp.polyphase import RETIME_BLOCK, low_pass
from rfsep.dsp.tones import phasor, tone
from rfsep.receiver.baseband import Baseband
from rfsep.waveforms import Waveform
from rfsep.waveforms.ofdm import Ofdm

MAX_CLOCK_ERROR = 50e-6
CLOCK_WALK = 2e-19  # the variance that a clock error gains each sample: 0.1 ppm in a window
INTERPOLATOR = 27  # zero crossings to each side: flat to 0.44 cycles a sample, where ofdm ends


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
    covariance: tuple[float, float, float] = (1e4, 0.0, MAX_CLOCK_ERROR**2)
    """The variance of `at`, its covariance with `clock_error`, and the variance of that."""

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
        (start, both, slope), walk = self.covariance, abs(elapsed) * CLOCK_WALK
        start += elapsed * (2 * both + elapsed * (slope + walk / 3))
        return replace(
            self,
            at=self.at + elapsed,
            phase=self.phase + np.pi * elapsed * (2 * self.cfo + self.drift * elapsed),
            cfo=self.cfo + self.drift * elapsed,
            covariance=(start, both + elapsed * (slope + walk / 2), slope + walk),
        )

    def equalised(self, response: Array) -> "Sync":
        """With that after any equaliser which it has."""
        return replace(
            self, equaliser=response if self.equaliser is None else response * self.equaliser
        )

    def corrected(self, baseband: Baseband, first: int, count: int) -> Samples:
        """Those samples of the SOI's clock from `at`, synchronised and at nominal power."""
        edge = 0 if self.equaliser is None else len(self.equaliser) // 2
        wide = fft.next_fast_len(count + 2 * edge) if edge else count
        step, dc = 1 + self.clock_error, self.dc
        time = self.at + (first - edge) * step
        if baseband.spur:
            baseband = baseband.between(time - 64, time + wide + 128)
            leak, dc = np.complex64(dc) * baseband.carrier_leak(), 0
            baseband = replace(baseband, samples=baseband.samples - leak)
        phases = self.phase_at(time + np.arange(0, wide, RETIME_BLOCK) * step)
        ramp = np.exp(-2j * np.pi * self.cfo * step * np.arange(RETIME_BLOCK)) / self.gain
        samples = low_pass(1.0, INTERPOLATOR).retime(
            baseband.samples, time - baseband.start, step, dc, phases, ramp.astype(np.complex64)
        )[:wide]
        if self.equaliser is not None:
            taps = np.zeros(wide, np.complex64)
            taps[np.arange(-edge, edge)] = fft.fftshift(fft.ifft(self.equaliser))
            samples = fft.ifft(fft.fft(samples) * fft.fft(taps), overwrite_x=True)
        return samples[edge : edge + count]

    def corrected_dc(self, spur: float, count: int) -> Samples:
        """What `corrected` makes of a DC offset of 1, which the front end moved to `spur`."""
        step = 1 + self.clock_error
        times = self.at + np.arange(0, count, RETIME_BLOCK) * step
        turns = phasor(spur * times - self.phase_at(times) / (2 * np.pi)) / np.float32(self.gain)
        return np.ravel(turns[:, None] * tone((spur - self.cfo) * step, RETIME_BLOCK))[:count]
