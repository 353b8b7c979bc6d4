"""An OFDM interferer: demodulated across its band once, and then again and again near the SOI."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Floats, Samples, decibels, percentile, power, squared
from rfsep.detection.belief import Belief, Spectrogram, frame_axes, onsager
from rfsep.dsp.estimation import Response, between_blocks, block_sums, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import GENTLE_PASSBAND, SHARP, Lattice
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.stft import frame_means
from rfsep.interferers.base import LEAST_NOISE, Interferer, Modulation, unexplained
from rfsep.interferers.ofdm_blind import estimate_blindly
from rfsep.interferers.ofdm_modem import SymbolGrid
from rfsep.interferers.ofdm_timing import Timing, find_symbols, lag_products
from rfsep.interferers.resource_grid import Elements, ResourceGrid
from rfsep.interferers.stations import Station, with_other_stations

MANY_SYMBOLS = 100  # in a stretch, for several senders' packets to be told apart
CLEAN_PREFIX, BINS = 0.75, 64  # the share of it that echoes have left, and the FFT taken over that
HOP = 32  # of the STFT, in samples of the lattice
GAIN_BLOCK = 64  # samples to each measurement of the phase noise
NEIGHBOURS = 48  # elements over which variances are averaged
CONTEXT_CARRIERS = 24  # beyond the SOI, which show what the allocations under it are
IMPULSE = 8.0  # times the usual power; noise passes it once in 1,500 samples
BLUR = 0.015  # the blind channel's error, as noise at unit gain
DECIDED = 1e-3  # the posterior variance of elements that another round would not change
SCATTERED = 1.5  # times the expected scatter, at which elements are decided again
SOI_TOLERANCE = 0.3  # by which the SOI's model may misjudge its own variance
NULL = 0.08  # of its neighbours' power, under which a subcarrier is empty
MISFIT = 1.5  # times the scatter of a good symbol, beyond which a symbol has noise of its own
SCALES = (0.8, 0.9, 1.0, 1.1)
PARTS = 5  # of the SOI's band, which it may fill unevenly
MOST_ROUNDS = 8
CONVERGED = 0.1  # nats an element that a round must gain


@dataclass(frozen=True)
class OfdmStructure(Modulation):
    useful: float
    """The FFT's length, in samples. It need not be a whole number."""
    prefix: float
    bandwidth: float
    """The share of the band that it fills."""

    @property
    def period(self) -> float:
        return self.useful + self.prefix

    @property
    def margin(self) -> int:
        return math.ceil(self.period + self.prefix) + 256

    def fit(
        self, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> Interferer | None:
        if len(observed) < 2 * self.period or not (first := self._fit_one(observed, noise, band)):
            return None
        if len(observed) < MANY_SYMBOLS * self.period:
            return first
        shorter = replace(self, prefix=self.prefix / 2)  # a sender may choose that for its data

        def another(rest: Samples) -> Station | None:
            found = [(one, one._timing(rest, None)) for one in (self, shorter) if one.prefix >= 4]
            structure, timing = max(found, key=lambda pair: pair[1].score, default=(self, None))
            return structure._fit_one(rest, noise, band, timing)

        return with_other_stations(first, observed, another)

    def _timing(self, observed: Samples, noise: Spectrogram | None) -> Timing:
        return find_symbols(observed, self.useful, self.prefix, self.bandwidth, noise)

    def _fit_one(
        self,
        observed: Samples,
        noise: Spectrogram,
        band: tuple[float, float],
        timing: Timing | None = None,
    ) -> Station | None:
        timing = timing or self._timing(observed, noise)
        return (
            OfdmInterferer(self, timing, observed, noise, band) if len(timing.starts) > 1 else None
        )

    def density_beside(self, samples: Samples, frequencies: Array) -> Array | None:
        """A prefix less its copy holds none of it, and twice the power of anything else."""
        if len(samples) < 2 * self.period or not len(
            (timing := self._timing(samples, None)).starts
        ):
            return None
        length = min(max(int(CLEAN_PREFIX * self.prefix), 1), BINS)
        count = max(int(CLEAN_PREFIX * self.prefix) // length, 1) * length
        times = (timing.starts[:, None] - 0.08 * self.prefix + np.arange(-count, 0)).ravel()
        prefixes, copies = (low_pass().correlate(samples, times + n * self.useful) for n in (0, 1))
        difference = copies - prefixes * np.exp(2j * np.pi * timing.carrier * self.useful)
        window = np.hanning(length + 2)[1:-1]
        spectra = fft.fft(difference.reshape(-1, length) * window, BINS)
        density = np.median(squared(spectra), 0) / (2 * np.log(2) * (window @ window))
        return np.asarray(np.interp(frequencies, fft.fftfreq(BINS), density, period=1))

    def is_present(self, samples: Samples) -> bool:
        if len(samples) < 2 * self.period:
            return False
        products = lag_products(samples, round(self.useful))
        chance = float(np.vdot(products, products).real) / self.bandwidth
        return bool(abs(products.sum()) ** 2 > 6 * chance)

    def describe(self, constellation: str) -> str:
        return f"OFDM with {constellation}, FFT {self.useful:.0f}, prefix {self.prefix:.0f}"


class OfdmInterferer(Station):
    """element[i, k] = gain[i] channel[k] x[i, k] + noise, for symbol i and subcarrier k."""

    def __init__(
        self,
        structure: OfdmStructure,
        timing: Timing,
        observed: Samples,
        noise: Spectrogram,
        band: tuple[float, float],
    ) -> None:
        self._structure, self._carrier, self._count = structure, timing.carrier, len(observed)
        self._starts, self._runs, self._resources = timing.starts, timing.runs, ResourceGrid()
        size = fft.next_fast_len(round(structure.useful))
        lattice = Lattice(len(observed), structure.useful / size, timing.carrier, zeros=SHARP)
        samples = lattice.take(observed)
        early = round(structure.prefix / lattice.step / 3)

        everything = range(-(size // 2), (size + 1) // 2)
        spectra = SymbolGrid(lattice, size, everything, self._starts, early).spectra(samples)
        self._carriers = carriers = self._occupied(spectra, everything, noise)
        spectra = spectra[:, carriers.start - everything.start : carriers.stop - everything.start]
        grid = SymbolGrid(lattice, size, carriers, self._starts, early)
        self._soi_noise = self._at(noise, carriers)
        self._in_use = _in_use(spectra, self._soi_noise.mean(0))
        self._acquire(grid, spectra, timing.runs, lattice.step)
        self._demodulate(grid, spectra, lattice.step)

        wave = self._synthesised(grid, samples)
        sums = block_sums(samples * wave.conj(), GAIN_BLOCK), block_sums(squared(wave), GAIN_BLOCK)
        wave *= between_blocks(slow_ratio(*sums), GAIN_BLOCK, len(wave))
        self._first_estimate = lattice.give(wave)
        self._prepare_updates(band)
        self.impulses = self._impulses(observed - self._first_estimate)
        self._first_estimate += self.impulses

    def _synthesised(self, grid: SymbolGrid, samples: Samples) -> Samples:
        """Filtering the whole waveform, not each symbol, gets the symbols' transitions right.

        A transmitter's cyclic delay looks like the channel's, but does not move the transitions.
        """
        channel, (begins, ends), waves = self._channel, self._bounds(), []
        strongest = channel.strongest_delay() * self._structure.useful / grid.size
        for shift in (0, strongest) if abs(strongest) > 1.5 else (0,):
            grid.lay_out(begins - shift, ends - shift)
            sent = grid.modulate(self._elements.mean * self._in_use)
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

    def _frequencies(self, carriers: range) -> Array:
        return np.asarray(
            self._carrier + np.arange(carriers.start, carriers.stop) / self._structure.useful
        )

    def _at(self, noise: Spectrogram, carriers: range) -> Array:
        useful = self._structure.useful
        return noise.at(self._starts + useful / 2, self._frequencies(carriers), useful)

    def _occupied(self, spectra: Samples, carriers: range, noise: Spectrogram) -> range:
        soi = self._at(noise, carriers).mean(0)
        excess = moving_average(squared(spectra).mean(0), 3) - 1.5 * soi
        used = np.flatnonzero(
            excess > 0.01 * np.sum(excess.clip(0) ** 2) / (excess.clip(0).sum() + 1e-20)
        )
        return carriers[used[0] : used[-1] + 1] if len(used) > 8 else carriers

    def _acquire(self, grid: SymbolGrid, spectra: Samples, runs: Array, step: float) -> None:
        prefix, size = self._structure.prefix / step, grid.size
        self._floor = np.full(len(grid.carriers), 3e-3 * squared(spectra).mean() + LEAST_NOISE, "f")
        noise = self._soi_noise.mean(0) + self._floor
        reach = min(max(prefix / 8, 3), size / 8)
        blind = estimate_blindly(grid.aligned(spectra), noise, grid.carriers, size, runs, reach)
        # A delay common to all symbols may as well be the channel's. This one puts the symbols on
        # whole samples, where the transmitter had them if it ran at this rate.
        common = percentile(blind.delays)
        positions = grid.position(self._starts) + blind.delays - common
        common += np.angle(np.exp(2j * np.pi * positions).sum()) / (2 * np.pi)
        self._starts, self._gains = self._starts + step * (blind.delays - common), blind.gains
        channel = blind.channel * np.exp(-2j * np.pi * grid.numbers * common / size)
        self._channel = Response(size, math.ceil(prefix) + 8)
        self._bins = grid.numbers % size
        weights = self._in_use * blind.confidence / (squared(channel) + noise)
        self._sums = np.zeros((2, size), np.complex64)
        self._sums[:, self._bins] = channel * weights, weights
        self._channel.fit(self._sums[0], self._sums[1], rounds=3)

    def _response(self, columns: slice) -> Samples:
        return np.asarray(self._channel.values[self._bins[columns]] * self._in_use[columns])

    def _decide(self, received: Samples, noise: Array, columns: slice) -> Elements:
        channel = self._response(columns)
        inverse = 1 / (squared(channel) + 1e-6 * self._floor[columns])
        return self._resources.decide(received * (channel.conj() * inverse), noise * inverse)

    def _fit_channel(
        self, received: Samples, noise: Array, elements: Elements, columns: slice
    ) -> None:
        weights, energy = self._in_use[columns] / noise, squared(elements.mean) + elements.variance
        correlation = received * weights * elements.mean.conj()
        self._sums[:, self._bins[columns]] = correlation.sum(0), (energy * weights).sum(0)
        self._channel.fit(*self._sums)

    def _demodulate(self, grid: SymbolGrid, spectra: Samples, step: float) -> None:
        """Expectation-maximisation of the channel, the noise floor and each symbol's timing."""
        whole, before = slice(None), -np.inf
        self._attenuation = (1 / squared(self._gains)).astype(np.float32)[:, None]
        grid.retime(self._starts, self._gains)
        received = grid.aligned(spectra)
        self._choose_scale(received, (self._soi_noise + self._floor) * self._attenuation)
        for index in range(MOST_ROUNDS):
            noise = (self._soi_noise + self._floor) * self._attenuation
            elements = self._decide(received, noise, whole)
            self._resources.learn(prune=index > 0)
            fit = float(np.mean(elements.log_likelihood - np.log(noise)))
            self._fit_channel(received, noise, elements, whole)
            channel = self._response(whole)
            fitted, doubt = elements.mean * channel, elements.variance * squared(channel)
            delay, turn = _timing_errors(received, fitted, 1 / (noise + doubt), grid)
            self._starts, self._gains = self._starts + step * delay, self._gains * turn
            grid.retime(self._starts, self._gains)
            received = grid.aligned(spectra)
            self._fit_noise(squared(received - fitted) + doubt)
            # Away from the SOI, which later updates see to, there may be nothing left to decide.
            level = noise.mean(0)
            clear = level <= 1.5 * np.sort(level)[len(level) // 3]
            if fit < before + CONVERGED or elements.variance.mean(0)[clear].mean() < DECIDED:
                break
            before = fit
        self._resources.learn(prune=True)
        self._elements, self._received, self._fitted = elements, received, fitted

        self._evidence = received, noise, elements.log_likelihood, squared(fitted) + doubt
        self.clarity = _clarity(*self._evidence)
        self.constellation = self._resources.constellations
        self.snr_db = decibels(
            power(fitted) / float(self._floor.mean() * percentile(self._attenuation[:, 0]))
        )

    def _choose_scale(self, received: Samples, noise: Array) -> None:
        """The moments give the channel's level only to within 2 dB, where constellations mix."""
        columns = slice(
            None, None, 2 * (received.size // 2500) + 1
        )  # odd, to keep combs as they are
        response, channel = self._channel, self._channel.values
        blurred = noise[:, columns] + np.float32(BLUR) * squared(channel[self._bins[columns]])

        def fit(scale: float) -> float:
            response.values = channel * np.float32(scale)
            return float(self._decide(received[:, columns], blurred, columns).log_likelihood.sum())

        fit(scale := max(SCALES, key=fit))
        self._resources.learn(prune=True, sample=True)
        response.taps = response.taps * scale
        self._floor = self._floor + np.float32(BLUR) * squared(response.values[self._bins])

    def _fit_noise(self, scatter: Array) -> None:
        """A few symbols that do not fit, such as another station's, must not raise the floor."""
        energy = squared(self._gains).astype(np.float32)[:, None]
        ratios = (scatter * energy / (self._soi_noise + self._floor)).mean(1)
        misfit = np.maximum(ratios / (MISFIT * percentile(ratios, 30) + 1e-20), 1)[:, None]
        self._attenuation = misfit / energy
        self._fit_floor(scatter / self._attenuation)

    def _fit_floor(self, scatter: Array) -> None:
        """Under the SOI's uncertainty the floor cannot be seen, so it is taken from around it."""
        soi, width = self._soi_noise.mean(0), max(4 * NEIGHBOURS // len(scatter), 5)
        excess = moving_average(scatter.mean(0) - soi, width)
        error = (soi + self._floor) ** 2 / (width * len(scatter)) + (SOI_TOLERANCE * soi) ** 2
        usual = max(np.average(excess, weights=1 / error), LEAST_NOISE)
        self._floor = np.maximum(
            usual + (excess - usual) / (1 + error / usual**2), usual / 4
        ).astype("f")

    def _bounds(self) -> tuple[Array, Array]:
        """A symbol's prefix fills the gap from the one before, unless that is a pause."""
        ends = self._starts + self._structure.useful
        gaps, prefix = self._starts[1:] - ends[:-1], self._structure.prefix
        joined = gaps < prefix + max(prefix / 2, self._structure.useful / 15)
        usual = percentile(gaps[joined]) if joined.any() else prefix
        return self._starts - np.r_[usual, np.where(joined, gaps, usual)], ends

    def _prepare_updates(self, band: tuple[float, float]) -> None:
        """A lattice just wide enough for the SOI's band, and the subcarriers that lie in that."""
        useful, carriers = self._structure.useful, self._carriers
        low, high = (math.floor((edge - self._carrier) * useful) for edge in band)
        size = fft.next_fast_len(max(math.ceil((high - low + 4) / (2 * GENTLE_PASSBAND)), 16))
        middle, wide = (low + high) // 2, size >= 0.7 * useful
        if wide:
            size, middle = fft.next_fast_len(round(useful)), 0
        centre = self._carrier + middle / useful
        self._lattice = Lattice(self._count, useful / size, centre, zeros=SHARP if wide else 11)

        def within(first: int, last: int) -> range:
            first = min(max(first, carriers.start), carriers.stop - 2)
            return range(first, max(min(last, carriers.stop), first + 2))

        self._near = within(low - 1, high + 3)
        around = within(low - CONTEXT_CARRIERS, high + CONTEXT_CARRIERS)
        self._around = slice(around.start - carriers.start, around.stop - carriers.start)
        self._columns = slice(self._near.start - carriers.start, self._near.stop - carriers.start)
        self._inner = slice(self._near.start - around.start, self._near.stop - around.start)
        shifted = range(self._near.start - middle, self._near.stop - middle)
        taper = int(self._structure.prefix / self._lattice.step)
        self._grid = SymbolGrid(self._lattice, size, shifted, self._starts, 0, taper)
        self._grid.retime(
            self._starts, self._gains * np.exp(-2j * np.pi * middle * self._starts / useful)
        )
        self._grid.lay_out(*self._bounds())
        self._correction: Samples = np.zeros(self._lattice.size, np.complex64)
        self._updates = 0

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        grid, columns, around, inner = self._grid, self._columns, self._around, self._inner
        rest = self._lattice.take(observed - self._first_estimate)
        self._received[:, columns] = self._fitted[:, columns] + grid.aligned(grid.spectra(rest))
        self._soi_noise[:, columns] = self._at(noise, self._near)
        received = self._received[:, around]
        variance = (self._soi_noise[:, around] + self._floor[around]) * self._attenuation
        width = min(NEIGHBOURS, received.shape[1] // 4) | 1

        def local(values: Array) -> Array:
            return moving_average(moving_average(values, width, 1), NEIGHBOURS // width | 1, 0)

        for is_check in (True, False):
            elements = self._decide(received, variance, around)
            if is_check and self._updates:
                self._fit_channel(received, variance, elements, around)
            channel = self._response(around)
            fitted, doubt = elements.mean * channel, elements.variance * squared(channel)
            if is_check:
                scatter = 0.9 * local((squared(received - fitted) + doubt) / variance)
                if scatter.max() < SCATTERED:
                    break
                variance = variance * np.maximum(scatter, 1)
        self._updates += 1
        latest = received, variance, elements.log_likelihood, fitted
        self._latest = [one[:, inner] for one in latest]
        self._correction = grid.modulate(fitted[:, inner] - self._fitted[:, columns])

        # The prefix repeats its symbol, so the elements fill only part of the samples' dimensions.
        times, frequencies = frame_axes(self._lattice, HOP)
        known, structure = self._frequencies(self._near), self._structure
        filled = frame_means(grid.covered.astype(np.float32), HOP)[:, None] * (
            structure.useful / structure.period
        )
        filled = filled * (abs(frequencies - known.mean()) < len(known) / (2 * structure.useful))
        middles = self._starts + (structure.useful - structure.prefix) / 2
        divergence, assumed = (
            Spectrogram(values[:, inner], middles, known).at(times, frequencies)
            for values in (local(doubt / variance), variance)
        )
        residual = rest - self._correction
        echo, ratio = onsager(residual, divergence * filled.astype(np.float32))
        soi, own = noise.at(times, frequencies), ratio * assumed
        floor, bursts = unexplained(residual + echo, soi + own)
        floor = np.maximum(floor, np.float32(self._floor[columns].min()))
        self.floor = float(floor[[0, 1, 2, 3, -3, -2, -1]].mean())
        mean = self._first_estimate + self._lattice.give(self._correction - echo)
        return Belief(mean, Spectrogram.of_frames(own + floor + bursts, self._lattice))

    def clarities(self) -> Floats:
        advantages, sent = _advantages(*self._evidence, step=1)
        sums, counts = (np.bincount(self._runs, one.sum(1)) for one in (advantages * sent, sent))
        edges = np.maximum.accumulate(np.rint(np.stack(self._bounds(), 1)).ravel()).clip(
            0, self._count
        )
        levels = np.full(len(edges) + 1, -np.inf, np.float32)
        levels[1::2] = (sums / (counts + 10))[self._runs]
        return levels.repeat(np.diff(edges, prepend=0, append=self._count).astype(int))

    def clarity_under_soi(self) -> float:
        count, clarities = min(PARTS, len(self._near)), []
        parts = (np.array_split(one, count, 1) for one in self._latest)
        for received, noise, log_likelihood, fitted in zip(*parts, strict=True):
            if power(fitted) > 3 * percentile(noise.mean(1)):
                clarities.append(_clarity(received, noise, log_likelihood, squared(fitted)))
        return min(clarities, default=0.0)

    def estimate(self) -> Samples:
        return np.asarray(self._first_estimate + self._lattice.give(self._correction))


def _advantages(
    received: Samples, noise: Array, log_likelihood: Array, energy: Array, step: int
) -> tuple[Array, Array]:
    """Of some subcarriers' elements over Gaussian ones; and whether `energy` shows one was sent."""
    noise, strength = noise[:, ::step], squared(received[:, ::step])
    total = np.maximum(moving_average(strength, NEIGHBOURS // 4, 1), noise)
    return log_likelihood[:, ::step] + np.log(total / noise) + strength / total, energy[
        :, ::step
    ] > 3 * noise


def _clarity(received: Samples, noise: Array, log_likelihood: Array, energy: Array) -> float:
    advantages, sent = _advantages(
        received, noise, log_likelihood, energy, received.size // 4000 + 1
    )
    return float(advantages[sent].sum() / (np.count_nonzero(sent) + 100))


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
