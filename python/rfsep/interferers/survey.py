"""Finds out what an interferer is, from its cyclostationarity. Each guess is tried by decoding.

| Signal | Shows as |
|---|---|
| OFDM | A correlation at the FFT's length, which comes and goes at the symbol rate |
| PSK or QAM | A line at the symbol rate in the envelope |
| BPSK or offset QPSK | Two lines in the square, the bit rate apart |
| Anything that repeats | A correlation at its period |
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import Array, Samples, decibels, power, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp import fourier
from rfsep.dsp.estimation import block_sums, fine_lag, line_frequency
from rfsep.dsp.filters import moving_average, spectral_density
from rfsep.dsp.tones import phasor, tone
from rfsep.interferers.base import Modulation, Structure
from rfsep.interferers.carrier_blind import BlindEqualiser, Equalised, correlation, phase_of
from rfsep.interferers.harmonics import ring_weights, unit_power
from rfsep.interferers.ofdm.resource_grid import NOISE_LIKE
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.ofdm.timing import Timing, find_symbols, lag_products
from rfsep.interferers.repeating import Repetition
from rfsep.interferers.single_carrier import COMPLEX, CarrierStructure, advantage
from rfsep.waveforms.constellation import Constellation

SHORTEST = 4096  # samples
FFT_SIZES = 24, 14_000  # samples: 32 to 8,192, from a radio at 0.75 to 1.7 times their rate
LAGS, OFDM_GUESSES = 12, 3  # that are tested for a cycle, and then by decoding
PREFIX_STEPS = 8, 4, 2, 1  # samples
SHORTEST_REPEAT = 512  # samples; nearer than this, the SOI's symbols are not independent enough
SPS = 1.9, 68
LINE = 22.0  # a spectral line's power over its surroundings'; chance: once in 100,000 surveys
CORRELATION = 13.0  # and a correlation's, which has to pass that test afterwards
FAINT, CYCLE = 7.0, 15.0  # the same for a prefix, and for its two lines; chance: once in 300
KEYED = 14.0  # and the carrier's line in the symbols' Mth power; chance: once in 100
RANDOM = 0.12  # the most that data correlates with itself
CLEAR = 0.04  # nats a symbol; a fit to noise or to FM has none
WORTHWHILE_DB, EXACT_DB = 1.9, 6.1  # that a repetition takes away: to count, and to end the survey
CONSTANT = 1.1  # the kurtosis of a constant envelope over a weak SOI
SAME_RATE = 2e-3  # as the SOI, within which a signal may be the SOI itself
FULL_BAND = (-0.5, 0.5)


class Finding(NamedTuple):
    structure: Structure
    constellation: str
    snr_db: float

    def __str__(self) -> str:
        return self.structure.describe(self.constellation)


class _Band(NamedTuple):
    centre: float
    share: float
    """Of the full band, as the noise bandwidth has it."""
    low: float
    high: float


def survey(
    observed: Samples, noise: Spectrogram, soi_period: float | None = None
) -> Finding | None:
    """`noise` is what may be left of the SOI, whose period is never taken for an interferer's."""
    if len(observed) < SHORTEST or not 1e-20 < (level := power(observed)) < 1e20:
        return None
    # Loud bursts would otherwise be all that is seen. Quiet stretches are not raised.
    local = block_sums(squared(observed), 256) / (256 * level)
    even = observed * (np.maximum(local, 1) * level).repeat(256)[: len(observed)] ** -0.5
    even -= even.mean()
    band = _band(even)
    peaks, contrast = _correlation(even, band)
    fallback = _repetition(even, band, peaks * (contrast > CORRELATION), observed, noise)
    if fallback and fallback.snr_db > EXACT_DB:  # its lines would mislead the other guesses
        return fallback
    ofdm_guesses = _ofdm_guesses(even, band, peaks * (contrast > FAINT))
    for guess in chain(ofdm_guesses, _carrier_guesses(even, band)):
        if soi_period and abs(guess.period / soi_period - 1) < SAME_RATE:
            continue
        if (fitted := guess.fit(observed, noise, FULL_BAND)) and fitted.clarity > CLEAR:
            found = Finding(fitted.retimed(observed) or guess, fitted.constellation, fitted.snr_db)
            if fitted.constellation != NOISE_LIKE:
                return found
            fallback = fallback or found  # it explains only a part
    return fallback


def _band(samples: Samples) -> _Band:
    frequencies, density = spectral_density(samples, 512)
    share = float(density.sum() ** 2 / np.sum(density**2) / len(density))
    strong = np.minimum(density, np.sum(density**2) / density.sum())
    strong = np.maximum(strong - 0.1 * strong.max(), 0)
    centre = float(np.angle(strong @ np.exp(2j * np.pi * frequencies))) / (2 * np.pi)
    offsets = (frequencies - centre + 0.5) % 1 - 0.5
    seen = offsets[density > min(max(3 * density.min(), 3e-4 * density.max()), density.max() / 2)]
    return _Band(centre, share, centre + seen.min(), centre + seen.max())


def _lines(feature: Array) -> tuple[Array, Array]:
    """Its spectrum, and each bin's power over that of its surroundings."""
    spectrum = fourier.fft(feature[: _fast_below(len(feature))])
    strength = squared(spectrum)
    # The geometric mean is not moved by lines, and is 0.56 of the mean of noise.
    logs = block_sums(np.log(strength + np.float32(1e-20)), 32) / 32
    floor = np.exp(moving_average(logs, 5, mode="wrap")).repeat(32)[: len(strength)] / 0.56
    return spectrum, strength / floor


def _fast_below(count: int) -> int:
    return max(
        n * (count // n and 1 << (count // n).bit_length() - 1) for n in (1, 3, 5, 9, 15, 25, 45)
    )


def _correlation(samples: Samples, band: _Band) -> tuple[Array, Array]:
    """The squared autocorrelation at each lag, and that over its surroundings."""
    longest = len(samples) // 2
    spectrum = fourier.fft(samples, fourier.fast_size(len(samples) + longest))
    # Spurs and the SOI would correlate at every lag, so whatever stands out is turned down.
    strength = squared(spectrum)
    local = moving_average(block_sums(strength, 64), 3, mode="wrap")
    ceiling = np.sum(local * np.sqrt(local)) / (np.sum(np.sqrt(local)) + 1e-20) + 1e-20
    strength *= (ceiling / np.maximum(local, ceiling)).repeat(64)[: len(strength)]
    correlation = squared(fourier.ifft(strength)[: longest + 1])
    reach = math.ceil(4 / band.share)
    logs = np.log(correlation + np.float32(1e-20))
    contrast = correlation / np.exp(moving_average(logs, 16 * reach + 1)) * 0.56
    correlation[: FFT_SIZES[0]] = 0
    return correlation, contrast


def _repetition(
    even: Samples, band: _Band, peaks: Array, observed: Samples, noise: Spectrogram
) -> Finding | None:
    if power(squared(even)) < CONSTANT * power(even) ** 2:
        return None  # a network does better, and sooner
    # A lag between two samples shares its peak out, and a long one has fewer products.
    overlap = len(even) - np.arange(len(peaks))
    strength = (peaks + moving_average(peaks, 3) * 3) / overlap**1.5
    if not peaks[lag := SHORTEST_REPEAT + int(strength[SHORTEST_REPEAT:].argmax())]:
        return None
    structure = Repetition(fine_lag(even, np.arange(len(even) - lag), lag, band.share))
    if not structure.is_present(observed):
        return None
    left = power(observed - structure.predict(observed, noise)) + 1e-20
    snr_db = decibels(power(observed) / left)
    return Finding(structure, "", snr_db) if snr_db > WORTHWHILE_DB else None


def _ofdm_guesses(samples: Samples, band: _Band, peaks: Array) -> Iterator[Modulation]:
    """Pilots repeat too, and more strongly than a short prefix. So many lags are looked at."""
    correlation = peaks[: min(FFT_SIZES[1], len(samples) // 3) + 1].copy()
    reach, cycles = math.ceil(4 / band.share), []
    for _ in range(LAGS):
        if not correlation[lag := int(correlation.argmax())]:
            break
        correlation[max(lag - reach, 0) : lag + reach] = 0
        if cycle := _symbol_cycle(samples, lag):
            cycles.append((*cycle, lag))
    for _, period, lag in sorted(cycles, reverse=True)[:OFDM_GUESSES]:
        if guess := _measured(samples, lag, period - lag, band):
            yield guess


def _symbol_cycle(samples: Samples, lag: int) -> tuple[float, float] | None:
    """How clearly the correlation at that lag comes and goes as a prefix would, and its period."""
    spectrum, contrast = _lines(lag_products(samples, lag))
    lowest, highest = (len(spectrum) / (share * lag) for share in (1.34, 1.015))
    if not len(bins := np.arange(math.ceil(lowest), int(highest) + 1)):
        return None
    peak = bins[(squared(spectrum[bins]) + squared(spectrum[-bins])).argmax()]
    if (strength := float(contrast[peak] + contrast[-peak])) < CYCLE:
        return None
    return strength, 2 / (line_frequency(spectrum, peak) - line_frequency(spectrum, -peak))


def _measured(samples: Samples, lag: int, prefix: float, band: _Band) -> OfdmStructure | None:
    """With the FFT's length to a few ppm, and the usual prefix."""

    @cache
    def timed(prefix: float) -> Timing:
        return find_symbols(samples, lag, max(prefix, 1), band.share)

    # Symbols are found at about the spacing that is expected, so that must first come close.
    for step in PREFIX_STEPS:
        if step < prefix / 8:
            prefix = max((prefix, prefix - step, prefix + step), key=lambda one: timed(one).score)
    for _ in range(3):
        timing = timed(prefix)
        gaps = np.diff(timing.peaks)
        if len(gaps := gaps[gaps < 1.6 * lag]) < 2:
            return None
        middle = np.sort(gaps)[len(gaps) // 2]
        prefix, before = float(gaps[abs(gaps - middle) < 2.5].mean()) - lag, prefix
        if abs(prefix - before) < 0.5:
            break
    if prefix < 1:
        return None
    inside = (np.rint(timing.starts - prefix)[:, None] + np.arange(math.ceil(prefix))).ravel()
    useful = fine_lag(samples, inside, lag, band.share)
    prefix += lag - useful
    return OfdmStructure(useful, prefix, band.share) if 1 <= prefix < 0.35 * useful else None


def _carrier(sps: float, carrier: float, constellation: str, band: _Band) -> CarrierStructure:
    edge = max(band.high - carrier, carrier - band.low)
    return CarrierStructure(sps, carrier, constellation, edge * sps)


def _carrier_guesses(samples: Samples, band: _Band) -> Iterator[Modulation]:
    yield from _real_guess(samples, band)
    spectrum, contrast = _lines(squared(samples).astype(np.complex64))
    bins = np.arange(int(len(spectrum) / SPS[1]), len(spectrum) // 2 + 1)
    # A pulse's band is from one to two times its symbol rate, and echoes narrow that.
    bins = bins[(contrast[bins] > LINE) & (bins > 0.4 * band.share * len(spectrum))]
    if not len(bins):
        return
    sps = 1 / abs(line_frequency(spectrum, bins[squared(spectrum[bins]).argmax()]))
    guess = _carrier(sps, band.centre, "QPSK", band)
    equalised = BlindEqualiser(
        guess.lattice(len(samples)).take(samples), guess.aliases
    ).constant_modulus()
    if correlation(equalised.symbols) > RANDOM:  # as samples of FM are, unlike equalised data
        return
    trials = []
    for name, points in COMPLEX.items():
        cycles = phase_of(equalised, points)
        turned = equalised.symbols * phasor(-cycles)
        fit = advantage(turned, points, equalised.level**2)[0] * _is_keyed(equalised, points)
        trials.append((fit, name, band.centre + (cycles[-1] - cycles[0]) / len(samples)))
    fit, name, carrier = max(trials)
    if fit > CLEAR / 4:
        yield _carrier(sps, carrier, name, band)


def _is_keyed(equalised: Equalised, points: Constellation) -> bool:
    """FM too fits a ring of points. But its phase favours none of them."""
    symbols, radius = equalised.symbols, abs(equalised.symbols)
    lines = squared(
        fft.fft(unit_power(symbols, radius, points.symmetry) * ring_weights(points, radius))
    )
    return bool(lines.max() > KEYED * lines.mean())


def _real_guess(samples: Samples, band: _Band) -> Iterator[Modulation]:
    centred = samples * tone(-band.centre, len(samples))
    spectrum, contrast = _lines(centred * centred)
    strength = squared(spectrum) * (contrast > LINE)
    first = int(strength.argmax())
    apart = abs(
        (np.arange(len(strength)) - first + len(strength) / 2) % len(strength) - len(strength) / 2
    )
    others = strength * (apart > max(1 / SPS[1], 0.4 * band.share) * len(strength))
    if not others[second := int(others.argmax())]:
        return
    twice, other = (line_frequency(spectrum, peak) for peak in (first, second))
    # BPSK's strongest line is in the middle of its band. Offset QPSK's two stand to either side.
    is_offset = abs(twice + other) < 0.5 * abs(twice - other)
    sps, carrier = 1 / abs(twice - other), band.centre + twice / 2
    yield _carrier(sps, carrier, "offset QPSK" if is_offset else "BPSK", band)
