"""An OFDM interferer: demodulated across its band once, and then again and again near the SOI."""

import math

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Floats, Samples, decibels, percentile, power, squared
from rfsep.detection.belief import Belief, Spectrogram, frame_axes, onsager
from rfsep.dsp.estimation import between_blocks, block_sums, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import GENTLE, GENTLE_PASSBAND, SHARP, Lattice
from rfsep.dsp.stft import frame_means
from rfsep.interferers.base import unexplained
from rfsep.interferers.ofdm.demodulator import NEIGHBOURS, Demodulator, Evidence
from rfsep.interferers.ofdm.modem import SymbolGrid
from rfsep.interferers.ofdm.resource_grid import DENSEST, NOISE_LIKE
from rfsep.interferers.ofdm.stations import Station
from rfsep.interferers.ofdm.timing import Timing

HOP = 32  # of the STFT, in samples of the lattice
GAIN_BLOCK = 64  # samples to each measurement of the phase noise
CONTEXT_CARRIERS = 24  # beyond the SOI, which show what the allocations under it are
IMPULSE = 8.0  # times the usual power; noise passes it once in 1,500 samples
SCATTERED = 1.5  # times the expected scatter, at which elements are decided again
PARTS = 5  # of the SOI's band, which it may fill unevenly


class OfdmInterferer(Station):
    def __init__(
        self, timing: Timing, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> None:
        self._timing, self._count = timing, len(observed)
        size = fft.next_fast_len(round(timing.useful))
        lattice = Lattice(len(observed), timing.useful / size, timing.carrier, zeros=SHARP)
        samples = lattice.take(observed)
        self._whole = whole = Demodulator(timing, lattice, size, samples, noise)
        self.clarity, sent = whole.evidence.clarity(), whole.resources.constellations
        self.constellation, self.is_dense = ", ".join(sent) or NOISE_LIKE, DENSEST in sent
        floor = float(whole.floor.mean() * percentile(whole.attenuation[:, 0]))
        self.snr_db = decibels(power(whole.fitted) / floor)

        wave = self._synthesised(samples)
        sums = block_sums(samples * wave.conj(), GAIN_BLOCK), block_sums(squared(wave), GAIN_BLOCK)
        wave *= between_blocks(slow_ratio(*sums), GAIN_BLOCK, len(wave))
        self._first_estimate = lattice.give(wave)
        self._prepare_updates(band)
        self.impulses = self._impulses(observed - self._first_estimate)
        self._first_estimate += self.impulses

    def _synthesised(self, samples: Samples) -> Samples:
        """Filtering the whole waveform, not each symbol, gets the symbols' transitions right.

        A transmitter's cyclic delay looks like the channel's, but does not move the transitions.
        """
        whole, waves = self._whole, []
        grid, channel, (begins, ends) = whole.grid, whole.channel, whole.bounds()
        strongest = channel.strongest_delay() * self._timing.useful / grid.size
        for shift in (0, strongest) if abs(strongest) > 1.5 else (0,):
            grid.lay_out(begins - shift, ends - shift)
            sent = grid.modulate(whole.elements.mean * whole.in_use)
            waves.append(channel.applied(sent))
        return min(waves, key=lambda wave: power(samples - wave)) if len(waves) > 1 else waves[0]

    def _impulses(self, residual: Samples) -> Samples:
        """What clipping and shaped transitions leave. Outside the SOI's band it is plain to see."""
        if (step := self._lattice.step) > 2:
            residual = (residual - self._lattice.give(self._lattice.take(residual))) * np.float32(
                step / (step - 1)
            )
        energy = squared(residual) + np.float32(1e-20)
        threshold = IMPULSE * percentile(energy[::16], 60)
        return np.asarray(residual * np.maximum(1 - threshold / energy, 0))

    def _prepare_updates(self, band: tuple[float, float]) -> None:
        """A lattice just wide enough for the SOI's band, and the subcarriers that lie in that."""
        whole, useful, carriers = self._whole, self._timing.useful, self._whole.carriers
        low, high = (math.floor((edge - self._timing.carrier) * useful) for edge in band)
        size = fft.next_fast_len(max(math.ceil((high - low + 4) / (2 * GENTLE_PASSBAND)), 16))
        middle, wide = (low + high) // 2, size >= 0.7 * useful
        if wide:
            size, middle = fft.next_fast_len(round(useful)), 0
        centre = self._timing.carrier + middle / useful
        self._lattice = Lattice(self._count, useful / size, centre, zeros=SHARP if wide else GENTLE)

        def within(first: int, last: int) -> range:
            first = min(max(first, carriers.start), carriers.stop - 2)
            return range(first, max(min(last, carriers.stop), first + 2))

        self._near = within(low - 1, high + 3)
        around = within(low - CONTEXT_CARRIERS, high + CONTEXT_CARRIERS)
        self._around = slice(around.start - carriers.start, around.stop - carriers.start)
        self._columns = slice(self._near.start - carriers.start, self._near.stop - carriers.start)
        self._inner = slice(self._near.start - around.start, self._near.stop - around.start)
        shifted = range(self._near.start - middle, self._near.stop - middle)
        taper = int(self._timing.prefix / self._lattice.step)
        self._grid = SymbolGrid(self._lattice, size, shifted, whole.starts, 0, taper)
        self._grid.retime(
            whole.starts, whole.gains * np.exp(-2j * np.pi * middle * whole.starts / useful)
        )
        self._grid.lay_out(*whole.bounds())
        self._correction: Samples = np.zeros(self._lattice.size, np.complex64)
        self._updates = 0

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        grid, columns, around, inner = self._grid, self._columns, self._around, self._inner
        whole, rest = self._whole, self._lattice.take(observed - self._first_estimate)
        whole.received[:, columns] = whole.fitted[:, columns] + grid.aligned(grid.spectra(rest))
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
        times, frequencies = frame_axes(self._lattice, HOP)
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
        residual = rest - self._correction
        echo, ratio = onsager(residual, divergence * filled.astype(np.float32))
        soi, own = noise.at(times, frequencies), ratio * assumed
        floor, bursts = unexplained(residual + echo, soi + own)
        floor = np.maximum(floor, np.float32(whole.floor[columns].min()))
        self.floor = float(floor[[0, 1, 2, 3, -3, -2, -1]].mean())
        mean = self._first_estimate + self._lattice.give(self._correction - echo)
        return Belief(mean, Spectrogram.of_frames(own + floor + bursts, self._lattice))

    def clarities(self) -> Floats:
        advantages, sent = self._whole.evidence.advantages()
        sums, counts = (
            np.bincount(self._timing.runs, one.sum(1)) for one in (advantages * sent, sent)
        )
        edges = np.maximum.accumulate(np.rint(np.stack(self._whole.bounds(), 1)).ravel()).clip(
            0, self._count
        )
        levels = np.full(len(edges) + 1, -np.inf, np.float32)
        levels[1::2] = (sums / (counts + 10))[self._timing.runs]
        return levels.repeat(np.diff(edges, prepend=0, append=self._count).astype(int))

    def clarity_under_soi(self) -> float:
        count, clarities = min(PARTS, len(self._near)), []
        parts = (np.array_split(one, count, 1) for one in self._latest)
        for received, noise, log_likelihood, fitted in zip(*parts, strict=True):
            if power(fitted) > 3 * percentile(noise.mean(1)):
                clarities.append(
                    Evidence(received, noise, log_likelihood, squared(fitted)).clarity()
                )
        return min(clarities, default=0.0)

    def estimate(self) -> Samples:
        return np.asarray(self._first_estimate + self._lattice.give(self._correction))
