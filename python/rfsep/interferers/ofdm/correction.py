"""What further decisions, on the subcarriers near the SOI, change in an OFDM interferer."""

import math

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, percentile, power, squared
from rfsep.detection.belief import Belief, InterfererModel, Spectrogram, frame_axes, onsager
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import GENTLE, GENTLE_PASSBAND, SHARP, Lattice
from rfsep.dsp.stft import frame_means
from rfsep.interferers.base import unexplained
from rfsep.interferers.ofdm.demodulator import NEIGHBOURS, Demodulator, Evidence
from rfsep.interferers.ofdm.modem import SymbolGrid

HOP = 32  # of the STFT, in samples of the lattice
CONTEXT_CARRIERS = 24  # beyond the SOI, which show what the allocations under it are
SCATTERED = 1.5  # times the expected scatter, at which elements are decided again
PARTS = 5  # of the SOI's band, which it may fill unevenly


class Correction(InterfererModel):
    """Its signals are on its `lattice`, and lack the first estimate."""

    def __init__(self, whole: Demodulator, count: int, band: tuple[float, float]) -> None:
        """The lattice is just wide enough for that `band`, of `count` samples."""
        self._whole, self._timing = whole, whole.timing
        useful, carriers = whole.timing.useful, whole.carriers
        low, high = (math.floor((edge - self._timing.carrier) * useful) for edge in band)
        size = fft.next_fast_len(max(math.ceil((high - low + 4) / (2 * GENTLE_PASSBAND)), 16))
        middle, wide = (low + high) // 2, size >= 0.7 * useful
        if wide:
            size, middle = fft.next_fast_len(round(useful)), 0
        centre = self._timing.carrier + middle / useful
        self.lattice = Lattice(count, useful / size, centre, zeros=SHARP if wide else GENTLE)

        def within(first: int, last: int) -> range:
            first = min(max(first, carriers.start), carriers.stop - 2)
            return range(first, max(min(last, carriers.stop), first + 2))

        self._near = within(low - 1, high + 3)
        around = within(low - CONTEXT_CARRIERS, high + CONTEXT_CARRIERS)
        self._around = slice(around.start - carriers.start, around.stop - carriers.start)
        self._columns = slice(self._near.start - carriers.start, self._near.stop - carriers.start)
        self._inner = slice(self._near.start - around.start, self._near.stop - around.start)
        shifted = range(self._near.start - middle, self._near.stop - middle)
        taper = int(self._timing.prefix / self.lattice.step)
        self._grid = SymbolGrid(self.lattice, size, shifted, whole.starts, 0, taper)
        self._grid.retime(
            whole.starts, whole.gains * np.exp(-2j * np.pi * middle * whole.starts / useful)
        )
        self._grid.lay_out(*whole.bounds())
        self._correction: Samples = np.zeros(self.lattice.size, np.complex64)
        self._updates = 0

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        grid, columns, around, inner = self._grid, self._columns, self._around, self._inner
        whole = self._whole
        whole.received[:, columns] = whole.fitted[:, columns] + grid.aligned(grid.spectra(observed))
        whole.soi_noise[:, columns] = whole.sampled(noise, self._near)
        received = whole.received[:, around]
        variance = (whole.soi_noise[:, around] + whole.floor[around]) * whole.attenuation
        width = min(NEIGHBOURS, received.shape[1] // 4) | 1

        def local(values: Array) -> Array:
            return moving_average(moving_average(values, width, 1), NEIGHBOURS // width | 1, 0)

        for is_check in (True, False):
            elements = whole.decide(received, variance, around)
            if is_check and self._updates:
                whole.fit_channel(received, variance, elements, around)
            channel = whole.response(around)
            fitted, doubt = elements.mean * channel, elements.variance * squared(channel)
            if is_check:
                scatter = 0.9 * local((squared(received - fitted) + doubt) / variance)
                if scatter.max() < SCATTERED:
                    break
                variance = variance * np.maximum(scatter, 1)
        self._updates += 1
        latest = received, variance, elements.log_likelihood, fitted
        self._latest = [one[:, inner] for one in latest]
        self._correction = grid.modulate(fitted[:, inner] - whole.fitted[:, columns])

        # The prefix repeats its symbol, so the elements fill only part of the samples' dimensions.
        times, frequencies = frame_axes(self.lattice, HOP)
        known, timing = whole.frequencies(self._near), self._timing
        filled = frame_means(grid.covered.astype(np.float32), HOP)[:, None] * (
            timing.useful / (timing.useful + timing.prefix)
        )
        filled = filled * (abs(frequencies - known.mean()) < len(known) / (2 * timing.useful))
        middles = whole.starts + (timing.useful - timing.prefix) / 2
        divergence, assumed = (
            Spectrogram(values[:, inner], middles, known).at(times, frequencies)
            for values in (local(doubt / variance), variance)
        )
        residual = observed - self._correction
        echo, ratio = onsager(residual, divergence * filled.astype(np.float32))
        soi, own = noise.at(times, frequencies), ratio * assumed
        floor, bursts = unexplained(residual + echo, soi + own)
        floor = np.maximum(floor, np.float32(whole.floor[columns].min()))
        self.floor = float(floor[[0, 1, 2, 3, -3, -2, -1]].mean())
        return Belief(
            self._correction - echo, Spectrogram.of_frames(own + floor + bursts, self.lattice)
        )

    def clarity(self) -> float:
        count, clarities = min(PARTS, len(self._near)), []
        parts = (np.array_split(one, count, 1) for one in self._latest)
        for received, noise, log_likelihood, fitted in zip(*parts, strict=True):
            if power(fitted) > 3 * percentile(noise.mean(1)):
                clarities.append(
                    Evidence(received, noise, log_likelihood, squared(fitted)).clarity()
                )
        return min(clarities, default=0.0)

    def estimate(self) -> Samples:
        return self._correction
