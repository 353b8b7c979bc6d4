"""OFDM with a cyclic prefix and no pilots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from rfsep.arrays import NUMPY, Array, Samples
from rfsep.dsp import fourier
from rfsep.errors import RfsepError, check_range
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.waveform import Modem, Waveform


def centred(carriers: int) -> tuple[int, ...]:
    """This many subcarriers around an empty DC, in rising order."""
    return (*range(-((carriers + 1) // 2), 0), *range(1, carriers // 2 + 1))


def taper(size: int, prefix: int) -> Array:
    """Fades from the prefix to the samples that it copies, which keeps subcarriers orthogonal."""
    rise = np.sin(np.pi / 2 * (np.arange(prefix) + 0.5) / max(prefix, 1)) ** 2
    return np.asarray(np.concatenate([rise, np.ones(size - prefix), 1 - rise]), np.float32)


@dataclass(frozen=True)
class Ofdm(Waveform):
    """A unitary FFT, filled in the order of `subcarriers`. The matched filter drops the prefix."""

    fft_size: int
    prefix: int
    subcarriers: tuple[int, ...]

    def __post_init__(self) -> None:
        check_range("fft", self.fft_size, 16, 2048)
        check_range("prefix", self.prefix, 0, self.fft_size)
        check_range("carriers", self.carriers, 2, self.fft_size)
        check_range("a subcarrier", max(map(abs, self.subcarriers)), 0, self.fft_size // 2)
        if len(set(self.bins)) < self.carriers:
            raise RfsepError("each subcarrier may be used only once")

    @property
    def duration(self) -> float:
        return float(self.fft_size + self.prefix)

    @property
    def carriers(self) -> int:
        return len(self.subcarriers)

    @property
    def power(self) -> float:
        return self.carriers / self.fft_size

    @property
    def reach(self) -> int:
        return 0

    @property
    def noise_gain(self) -> float:
        return 1.0

    @cached_property
    def bins(self) -> Array:
        return np.asarray(np.mod(self.subcarriers, self.fft_size))

    def modem(self, start: int, count: int, tapered: bool = False) -> Modem:
        return OfdmModem(self, start, count, tapered)

    def spectrum(self, frequencies: Array) -> Array:
        # Each subcarrier's sinc squared, by way of the autocorrelation.
        lags = np.arange(1 - self.period, self.period)
        used = np.bincount(self.bins, minlength=self.fft_size)
        correlation = np.zeros(4 * self.period, complex)
        correlation[lags] = fft.ifft(used)[lags % self.fft_size] * (1 - abs(lags) / self.period)
        grid = fft.fftfreq(len(correlation))
        return np.asarray(np.interp(frequencies, grid, fft.fft(correlation).real, period=1))


class OfdmModem(Modem):
    def __init__(self, waveform: Ofdm, start: int, count: int, tapered: bool) -> None:
        super().__init__(waveform, start, count)
        self._waveform, self._early = waveform, start % waveform.period
        size, prefix = waveform.fft_size, waveform.prefix
        window = taper(size, prefix) if tapered else np.arange(size + prefix) >= prefix
        self.weights = np.tile(window.astype(np.float32), self.periods)[self._early :][:count]

    def modulate(self, symbols: Array) -> Samples:
        waveform, rows = self._waveform, symbols.shape[:-1]
        grid = np.zeros((*rows, self.periods, waveform.fft_size), np.complex64)
        grid[..., waveform.bins] = symbols.reshape(*rows, self.periods, waveform.carriers)
        bodies = fourier.ifft(grid, norm="ortho")
        periods = np.concatenate([bodies[..., waveform.fft_size - waveform.prefix :], bodies], -1)
        flat = periods.reshape(*rows, self.periods * waveform.period)
        return np.asarray(flat[..., self._early : self._early + self.count])

    def correlate(self, samples: Array) -> Samples:
        waveform, rows = self._waveform, samples.shape[:-1]
        late = self.periods * waveform.period - self._early - self.count
        periods = NUMPY.pad(samples.astype(np.complex64, copy=False), self._early, late)
        periods = periods.reshape(*rows, self.periods, waveform.period)
        periods[..., waveform.fft_size :] += periods[..., : waveform.prefix].copy()
        grid = fourier.fft(periods[..., waveform.prefix :], norm="ortho")
        return np.asarray(grid.take(waveform.bins, -1).reshape(*rows, self.symbol_count))


def ofdm(
    name: str, constellation: Constellation, fft_size: int, prefix: int, subcarriers: Sequence[int]
) -> Waveform:
    """A waveform with a name of your own."""
    return Ofdm(constellation, fft_size, prefix, tuple(map(int, subcarriers)), alias=name)
