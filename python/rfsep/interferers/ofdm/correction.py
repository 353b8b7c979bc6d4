"""What further decisions, on the subcarriers near the SOI, change in an OFDM interferer."""

import math

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, percentile, squared
from rfsep.detection.belief import Belief, InterfererModel, Spectrogram, frame_axes, onsager
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import GENTLE, GENTLE_PASSBAND, SHARP, Lattice
from rfsep.dsp.stft import frame_means
from rfsep.interferers.base import unexplained
from rfsep.interferers.ofdm.demodulator import NEIGHBOURS, Demodulator, Evidence, mean_advantage
from rfsep.interferers.ofdm.modem import SymbolGrid

HOP = 32  # of the STFT, in samples of the lattice
CONTEXT_CARRIERS = 24  # beyond the SOI, which show what the allocations under it are
SCATTERED = 1.5  # times the expected scatter, at which elements are decided again
PARTS = 5  # of the SOI's band, which it may fill unevenly


class Correction(InterfererModel):
    """Its signals are on its `lattice`, and lack the first estimate."""

    def __init__(self, whole: Demodulator, count: int, band: tuple[float, float]) -> None:
        """The lattice is just wide enough for that `band`, of `count` samples."""
        self._whole, carriers = whole, whole.carriers
        useful, prefix, carrier = whole.timing.useful, whole.timing.prefix, whole.timing.carrier
        low, high = (math.floor((edge - carrier) * useful) for edge in band)
        size = fft.next_fast_len(max(math.ceil((high - low + 4) / (2 * GENTLE_PASSBAND)), 16))
        middle, zeros = (low + high) // 2, GENTLE
        if size >= 0.7 * useful:
            size, middle, zeros = fft.next_fast_len(round(useful)), 0, SHARP
        self.lattice = Lattice(count, useful / size, carrier + middle / useful, zeros=zeros)

        def within(first: int, last: int) -> range:
            first = min(max(first, carriers.start), carriers.stop - 2)
            return range(first, max(min(last, carriers.stop), first + 2))

        self._near = within(low - 1, high + 3)
        around = within(low - CONTEXT_CARRIERS, high + CONTEXT_CARRIERS)
        self._around = slice(around.start - carriers.start, around.stop - carriers.start)
        self._columns = slice(self._near.start - carriers.start, self._near.stop - carriers.start)
        self._inner = slice(self._near.start - around.start, self._near.stop - around.start)
        shifted = range(self._near.start - middle, self._near.stop - middle)
        taper = int(prefix / self.lattice.step)
        self._grid = grid = SymbolGrid(self.lattice, size, shifted, whole.starts, 0, taper)
        turns = np.exp(-2j * np.pi * middle * whole.starts / useful)
        grid.retime(whole.starts, whole.gains * turns)
        grid.lay_out(*whole.bounds())
        self._correction: Samples = np.zeros(self.lattice.size, np.complex64)
        self._latest: Evidence | None = None

        self._frames, known = frame_axes(self.lattice, HOP), whole.frequencies(self._near)
        self._elements = whole.starts + (useful - prefix) / 2, known
        # The prefix repeats its symbol, so the elements fill only part of the samples' dimensions.
        is_near = abs(self._frames[1] - known.mean()) < len(known) / (2 * useful)
        share = np.float32(useful / (useful + prefix))
        self._filled = frame_means(grid.covered(), HOP)[:, None] * share * is_near

    def refine(self, observed: Samples, noise: Spectrogram) -> tuple[Array, Array]:
        """Returns each near element's divergence and noise."""
        whole, grid, columns = self._whole, self._grid, self._columns
        whole.received[:, columns] = whole.fitted[:, columns] + grid.aligned(grid.spectra(observed))
        whole.soi_noise[:, columns] = whole.sampled(noise, self._near)
        fitted, divergence, variance = self._decide()
        self._correction = grid.modulate(fitted - whole.fitted[:, columns])
        return divergence, variance

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        divergence, variance = (
            Spectrogram(values, *self._elements).at(*self._frames)
            for values in self.refine(observed, noise)
        )
        residual = observed - self._correction
        echo, ratio = onsager(residual, divergence * self._filled)
        own = ratio * variance
        floor, bursts = unexplained(residual + echo, noise.at(*self._frames) + own)
        floor = np.maximum(floor, np.float32(self._whole.floor[self._columns].min()))
        self.floor = float(floor[[0, 1, 2, 3, -3, -2, -1]].mean())
        spread = Spectrogram.of_frames(own + floor + bursts, self.lattice)
        return Belief(self._correction - echo, spread)

    def _decide(self) -> tuple[Samples, Array, Array]:
        """For the near subcarriers: what was sent as it arrives, its divergence, and the noise."""
        whole, around, inner = self._whole, self._around, self._inner
        received = whole.received[:, around]
        noise = (whole.soi_noise[:, around] + whole.floor[around]) * whole.attenuation
        width = min(NEIGHBOURS, received.shape[1] // 4) | 1

        def local(values: Array) -> Array:
            return moving_average(moving_average(values, width, 1), NEIGHBOURS // width | 1, 0)

        for is_check in (True, False):
            elements = whole.decide(received, noise, around)
            if is_check and self._latest:
                whole.fit_channel(received, noise, elements, around)
            channel = whole.response(around)
            fitted, doubt = elements.mean * channel, elements.variance * squared(channel)
            if is_check:
                scatter = 0.9 * local((squared(received - fitted) + doubt) / noise)
                if scatter.max() < SCATTERED:
                    break
                noise = noise * np.maximum(scatter, 1)
        evidence: list[Array] = [received, noise, elements.log_likelihood, squared(fitted)]
        self._latest = Evidence(*(one[:, inner] for one in evidence))
        return fitted[:, inner], local(doubt / noise)[:, inner], noise[:, inner]

    def clarity(self) -> float:
        """That of the worst part of the band in which anything is sent."""
        evidence, count = self._latest, min(PARTS, len(self._near))
        assert evidence
        wholes = *evidence.advantages(), evidence.energy, evidence.noise
        parts = zip(*(np.array_split(one, count, 1) for one in wholes), strict=True)
        clarities = (
            mean_advantage(advantages, sent)
            for advantages, sent, energy, noise in parts
            if energy.mean() > 3 * percentile(noise.mean(1))
        )
        return min(clarities, default=0.0)

    def estimate(self) -> Samples:
        return self._correction
