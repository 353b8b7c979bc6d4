"""An OFDM interferer: demodulated across its band once, and then again and again near the SOI."""

import numpy as np
from scipy import fft

from rfsep.arrays import Floats, Samples, decibels, percentile, power, squared
from rfsep.detection.belief import Belief, NearSoi, Spectrogram
from rfsep.dsp.estimation import between_blocks, block_sums, slow_ratio
from rfsep.dsp.lattice import SHARP, Lattice
from rfsep.interferers.ofdm.compression import compression
from rfsep.interferers.ofdm.correction import Correction
from rfsep.interferers.ofdm.demodulator import Demodulator
from rfsep.interferers.ofdm.resource_grid import DENSEST, NOISE_LIKE
from rfsep.interferers.ofdm.timing import Timing
from rfsep.interferers.stations import Station

GAIN_BLOCK = 64  # samples to each measurement of the phase noise
IMPULSE = 8.0  # times the usual power; noise passes it once in 1,500 samples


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
        self._correction = Correction(whole, len(observed), band)
        self._lattice = self._correction.lattice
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
            waves.append((sent, wave := channel.applied(sent), samples - wave))
        sent, wave, residual = min(waves, key=lambda found: power(found[2]))
        return np.asarray(wave + compression(sent, channel, residual))

    def _impulses(self, residual: Samples) -> Samples:
        """What clipping and shaped transitions leave. Outside the SOI's band it is plain to see."""
        if (step := self._lattice.step) > 2:
            inside = self._lattice.give(self._lattice.take(residual))
            residual = (residual - inside) * np.float32(step / (step - 1))
        energy = squared(residual) + np.float32(1e-20)
        threshold = IMPULSE * percentile(energy[::16], 60)
        return np.asarray(residual * np.maximum(1 - threshold / energy, 0))

    def near_soi(self) -> NearSoi | None:
        if self._lattice.step < 1.2:  # it spans the full band
            return None
        return NearSoi(self._first_estimate, self._lattice, self._correction)

    def refine(self, observed: Samples, noise: Spectrogram) -> None:
        self._correction.refine(self._lattice.take(observed - self._first_estimate), noise)

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        rest = self._lattice.take(observed - self._first_estimate)
        mean, variance = self._correction.update(rest, noise)
        self.floor = self._correction.floor
        return Belief(self._first_estimate + self._lattice.give(mean), variance)

    def clarities(self) -> Floats:
        advantages, sent = self._whole.evidence.advantages()
        runs, bounds = self._timing.runs, np.stack(self._whole.bounds(), 1).ravel()
        sums, counts = (np.bincount(runs, one.sum(1)) for one in (advantages * sent, sent))
        edges = np.maximum.accumulate(np.rint(bounds)).clip(0, self._count)
        levels = np.full(len(edges) + 1, -np.inf, np.float32)
        levels[1::2] = (sums / (counts + 10))[runs]
        return levels.repeat(np.diff(edges, prepend=0, append=self._count).astype(int))

    def clarity_under_soi(self) -> float:
        return self._correction.clarity()

    def estimate(self) -> Samples:
        return np.asarray(self._first_estimate + self._lattice.give(self._correction.estimate()))
