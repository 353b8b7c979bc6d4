"""Demodulates an OFDM interferer across its whole band, with no known symbols."""

import math
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, percentile, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.estimation import Response
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.interferers.base import LEAST_NOISE
from rfsep.interferers.ofdm.blind import estimate_blindly
from rfsep.interferers.ofdm.modem import SymbolGrid
from rfsep.interferers.ofdm.resource_grid import Elements, ResourceGrid
from rfsep.interferers.ofdm.timing import Timing

NEIGHBOURS = 48  # elements over which variances are averaged
BLUR = 0.015  # the blind channel's error, as noise at unit gain
DECIDED = 1e-3  # the posterior variance of elements that another round would not change
SOI_TOLERANCE = 0.3  # by which the SOI's model may misjudge its own variance
NULL = 0.08  # of its neighbours' power, under which a subcarrier is empty
MISFIT = 1.5  # times the scatter of a good symbol, beyond which a symbol has noise of its own
SCALES = (0.8, 0.9, 1.0, 1.1)
MOST_ROUNDS = 8
HOPELESS = -0.6  # a clarity after two rounds, which more do not bring above 0
CONVERGED = 0.1  # nats an element that a round must gain


class Evidence(NamedTuple):
    """Whether decided elements fit their constellations. All are `[symbols, subcarriers]`."""

    received: Samples
    noise: Array
    log_likelihood: Array
    energy: Array
    """Of what was sent, as it arrives."""

    def advantages(self, step: int = 1) -> tuple[Array, Array]:
        """In nats over Gaussian elements, on every `step`th subcarrier; and which were sent."""
        received, noise, log_likelihood, energy = (one[:, ::step] for one in self)
        strength = squared(received)
        total = np.maximum(moving_average(strength, NEIGHBOURS // 4, 1), noise)
        return log_likelihood + np.log(total / noise) + strength / total, energy > 3 * noise

    def clarity(self) -> float:
        return mean_advantage(*self.advantages(self.received.size // 4000 + 1))


def mean_advantage(advantages: Array, sent: Array) -> float:
    return float(advantages[sent].sum() / (np.count_nonzero(sent) + 100))


class Demodulator:
    """received[i, k] = channel[k] x[i, k] + noise, for symbol i and subcarrier k.

    Each symbol's own delay and gain have been taken out of `received`. The noise's variance is
    (soi_noise[i, k] + floor[k]) attenuation[i].
    """

    def __init__(
        self, timing: Timing, lattice: Lattice, size: int, samples: Samples, noise: Spectrogram
    ) -> None:
        """`samples` are on a `lattice` that has `size` of them to a symbol's useful part."""
        self.timing, self.starts, self.resources = timing, timing.starts, ResourceGrid()
        early = round(timing.prefix / lattice.step / 3)
        everything = range(-(size // 2), (size + 1) // 2)
        spectra = SymbolGrid(lattice, size, everything, self.starts, early).spectra(samples)
        soi = self.sampled(noise, everything)
        columns = _occupied(spectra, soi.mean(0))
        self.carriers, self.soi_noise = everything[columns], soi[:, columns].copy()
        self.grid = grid = SymbolGrid(lattice, size, self.carriers, self.starts, early)
        spectra = spectra[:, columns].copy()
        self.in_use = _in_use(spectra, self.soi_noise.mean(0))
        self._acquire(grid, spectra, timing.runs, lattice.step)
        self._demodulate(grid, spectra, lattice.step)

    def frequencies(self, carriers: range) -> Array:
        return np.asarray(
            self.timing.carrier + np.arange(carriers.start, carriers.stop) / self.timing.useful
        )

    def sampled(self, noise: Spectrogram, carriers: range) -> Array:
        useful = self.timing.useful
        return noise.at(self.starts + useful / 2, self.frequencies(carriers), useful)

    def _acquire(self, grid: SymbolGrid, spectra: Samples, runs: Array, step: float) -> None:
        prefix, size = self.timing.prefix / step, grid.size
        self.floor = np.full(len(grid.carriers), 3e-3 * squared(spectra).mean() + LEAST_NOISE, "f")
        noise = self.soi_noise.mean(0) + self.floor
        reach = min(max(prefix / 8, 3), size / 8)
        blind = estimate_blindly(grid.aligned(spectra), noise, grid.carriers, size, runs, reach)
        # A delay common to all symbols may as well be the channel's. This one puts the symbols on
        # whole samples, where the transmitter had them if it ran at this rate.
        common = percentile(blind.delays)
        positions = grid.position(self.starts) + blind.delays - common
        common += np.angle(np.exp(2j * np.pi * positions).sum()) / (2 * np.pi)
        self.starts, self.gains = self.starts + step * (blind.delays - common), blind.gains
        channel = blind.channel * np.exp(-2j * np.pi * grid.numbers * common / size)
        self.channel = Response(size, math.ceil(prefix) + 8)
        self._bins = grid.numbers % size
        weights = self.in_use * blind.confidence / (squared(channel) + noise)
        self._sums = np.zeros((2, size), np.complex64)
        self._sums[:, self._bins] = channel * weights, weights
        self.channel.fit(self._sums[0], self._sums[1], rounds=3)

    def response(self, columns: slice) -> Samples:
        return np.asarray(self.channel.values[self._bins[columns]] * self.in_use[columns])

    def decide(self, received: Samples, noise: Array, columns: slice) -> Elements:
        least = 1e-6 * self.floor[columns]
        return self.resources.decide(received, noise, self.response(columns), least)

    def fit_channel(
        self, received: Samples, noise: Array, elements: Elements, columns: slice
    ) -> None:
        weights, energy = self.in_use[columns] / noise, squared(elements.mean) + elements.variance
        correlation = received * weights * elements.mean.conj()
        self._sums[:, self._bins[columns]] = correlation.sum(0), (energy * weights).sum(0)
        self.channel.fit(*self._sums)

    def _demodulate(self, grid: SymbolGrid, spectra: Samples, step: float) -> None:
        """Expectation-maximisation of the channel, the noise floor and each symbol's timing."""
        whole, before = slice(None), -np.inf
        self.attenuation = (1 / squared(self.gains)).astype(np.float32)[:, None]
        grid.retime(self.starts, self.gains)
        received = grid.aligned(spectra)
        self._choose_scale(received, (self.soi_noise + self.floor) * self.attenuation)
        for index in range(MOST_ROUNDS):
            noise = (self.soi_noise + self.floor) * self.attenuation
            elements = self.decide(received, noise, whole)
            self.resources.learn(prune=index > 0)
            fit = float(np.mean(elements.log_likelihood - np.log(noise)))
            self.fit_channel(received, noise, elements, whole)
            channel = self.response(whole)
            fitted, doubt = elements.mean * channel, elements.variance * squared(channel)
            delay, turn = _timing_errors(received, fitted, 1 / (noise + doubt), grid)
            self.starts, self.gains = self.starts + step * delay, self.gains * turn
            grid.retime(self.starts, self.gains)
            received = grid.aligned(spectra)
            self._fit_noise(squared(received - fitted) + doubt)
            # Away from the SOI, which later updates see to, there may be nothing left to decide.
            level = noise.mean(0)
            clear = level <= 1.5 * np.sort(level)[len(level) // 3]
            self.evidence = Evidence(
                received, noise, elements.log_likelihood, squared(fitted) + doubt
            )
            if fit < before + CONVERGED or elements.variance.mean(0)[clear].mean() < DECIDED:
                break
            if index == 1 and self.evidence.clarity() < HOPELESS:
                break
            before = fit
        self.resources.learn(prune=True)
        self.elements, self.received, self.fitted = elements, received, fitted

    def _choose_scale(self, received: Samples, noise: Array) -> None:
        """The moments give the channel's level only to within 2 dB, where constellations mix."""
        columns = slice(
            None, None, 2 * (received.size // 2500) + 1
        )  # odd, to keep combs as they are
        response, channel = self.channel, self.channel.values
        blurred = noise[:, columns] + np.float32(BLUR) * squared(channel[self._bins[columns]])

        def fit(scale: float) -> float:
            response.values = channel * np.float32(scale)
            return float(self.decide(received[:, columns], blurred, columns).log_likelihood.sum())

        fit(scale := max(SCALES, key=fit))
        self.resources.learn(prune=True, sample=True)
        response.taps = response.taps * scale
        self.floor = self.floor + np.float32(BLUR) * squared(response.values[self._bins])

    def _fit_noise(self, scatter: Array) -> None:
        """A few symbols that do not fit, such as another station's, must not raise the floor."""
        energy = squared(self.gains).astype(np.float32)[:, None]
        ratios = (scatter * energy / (self.soi_noise + self.floor)).mean(1)
        misfit = np.maximum(ratios / (MISFIT * percentile(ratios, 30) + 1e-20), 1)[:, None]
        self.attenuation = misfit / energy
        self._fit_floor(scatter / self.attenuation)

    def _fit_floor(self, scatter: Array) -> None:
        """Under the SOI's uncertainty the floor cannot be seen, so it is taken from around it."""
        soi, width = self.soi_noise.mean(0), max(4 * NEIGHBOURS // len(scatter), 5)
        excess = moving_average(scatter.mean(0) - soi, width)
        error = (soi + self.floor) ** 2 / (width * len(scatter)) + (SOI_TOLERANCE * soi) ** 2
        usual = max(np.average(excess, weights=1 / error), LEAST_NOISE)
        self.floor = np.maximum(
            usual + (excess - usual) / (1 + error / usual**2), usual / 4
        ).astype("f")

    def bounds(self) -> tuple[Array, Array]:
        """A symbol's prefix fills the gap from the one before, unless that is a pause."""
        ends = self.starts + self.timing.useful
        gaps, prefix = self.starts[1:] - ends[:-1], self.timing.prefix
        joined = gaps < prefix + max(prefix / 2, self.timing.useful / 15)
        usual = percentile(gaps[joined]) if joined.any() else prefix
        return self.starts - np.r_[usual, np.where(joined, gaps, usual)], ends


def _occupied(spectra: Samples, noise: Array) -> slice:
    excess = moving_average(squared(spectra).mean(0), 3) - 1.5 * noise
    usual = np.sum(excess.clip(0) ** 2) / (excess.clip(0).sum() + 1e-20)
    used = np.flatnonzero(excess > 0.01 * usual)
    return slice(used[0], used[-1] + 1) if len(used) > 8 else slice(None)


def _in_use(spectra: Samples, noise: Array) -> Array:
    """False for lone empty subcarriers, such as DC, which are no notches of the channel."""
    excess, error = squared(spectra).mean(0) - noise, noise / len(spectra) ** 0.5
    wide = np.pad(excess, 2)
    beside = np.minimum(np.maximum(wide[:-4], wide[1:-3]), np.maximum(wide[3:-1], wide[4:]))
    return np.asarray((excess > NULL * beside + 3 * error) | (beside < 12 * error))


def _timing_errors(
    received: Samples, fitted: Samples, weights: Array, grid: SymbolGrid
) -> tuple[Array, Array]:
    """Each symbol's further delay and gain, by least squares with a weak pull towards none."""
    slopes = (2 * np.pi / grid.size * grid.numbers).astype(np.float32)
    from_middle, weighted = slopes - slopes.mean(), fitted.conj() * weights
    slip, energy = (received - fitted) * weighted, (fitted * weighted).real
    delay = -(slip @ from_middle).imag / (energy @ from_middle**2 + 10)
    return delay, (1 + slip.sum(1) / (energy.sum(1) + 1)) * np.exp(1j * slopes.mean() * delay)
