"""An OFDM signal's FFT size and prefix, from the correlation of each prefix with its copy."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from rfsep.arrays import Array, Samples, power, squared
from rfsep.dsp.estimation import block_sums, fine_lag, line_frequency
from rfsep.interferers.base import Modulation
from rfsep.interferers.features import Occupancy, spectral_lines
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.ofdm.timing import Timing, find_symbols, lag_products

LONGEST_FFT = 14_000  # samples: 8,192, from a radio at 1.7 times the rate
CYCLE = 15.0  # two spectral lines' power over their surroundings'; chance: once in 300 surveys
LAGS, OFDM_GUESSES = 12, 3  # that are tested for a cycle, and then by decoding
PREFIX_STEPS = 8, 4, 2, 1  # samples
COMBS = 2, 3, 4, 6  # the spacings of reference symbols, in subcarriers
IDLE_SYMBOLS, LONGEST_PREFIX = 40, 0.27  # the fewest to tell a comb by; of the FFT
SURE, DISTINCT = 300.0, 5.0  # nats for prefixes to be there, and times those of a lag close by


def ofdm_guesses(samples: Samples, band: Occupancy, peaks: Array) -> Iterator[Modulation]:
    """Pilots repeat too, and more strongly than a short prefix. So many lags are looked at."""
    correlation = peaks[: min(LONGEST_FFT, len(samples) // 3) + 1].copy()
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


def idle_ofdm(samples: Samples, band: Occupancy, peaks: Array) -> OfdmStructure | None:
    """One that sends little but a comb of reference symbols, and so cannot be tried by decoding.

    A comb correlates at fractions of the FFT's length, far more strongly than the prefix does.
    """

    def score(lag: int, prefix: float) -> float:
        return find_symbols(samples, lag, prefix, band.share).score

    reach, longest = math.ceil(4 / band.share), len(samples) // IDLE_SYMBOLS
    strongest, trials = int(peaks[:longest].argmax()), []
    for lag in {comb * strongest + n for comb in COMBS for n in range(-comb, comb + 1)}:
        if reach < lag < longest and (cycle := _symbol_cycle(samples, lag)):
            prefix = cycle[1] - lag
            # A signal that simply repeats at that lag does so for longer than a prefix.
            coherence = abs(lag_products(samples, lag).mean()) / power(samples)
            if prefix < LONGEST_PREFIX * lag and coherence < 1.5 * prefix / cycle[1]:
                trials.append((score(lag, prefix), lag, prefix))
    best, lag, prefix = max(trials, default=(0.0, 0, 0.0))
    if best > SURE and best > DISTINCT * score(lag - reach, prefix):
        return OfdmStructure(lag, prefix, band.share)
    return None


def _symbol_cycle(samples: Samples, lag: int) -> tuple[float, float] | None:
    """How clearly the correlation at that lag comes and goes as a prefix would, and its period."""
    block = min(max(lag // 8, 1), 16)
    spectrum, contrast = spectral_lines(block_sums(lag_products(samples, lag), block))
    lowest, highest = (block * len(spectrum) / (share * lag) for share in (1.34, 1.015))
    if not len(bins := np.arange(math.ceil(lowest), int(highest) + 1)):
        return None
    peak = bins[(squared(spectrum[bins]) + squared(spectrum[-bins])).argmax()]
    if (strength := float(contrast[peak] + contrast[-peak])) < CYCLE:
        return None
    apart = line_frequency(spectrum, peak) - line_frequency(spectrum, -peak)
    return strength, 2 * block / apart


def _measured(samples: Samples, lag: int, prefix: float, band: Occupancy) -> OfdmStructure | None:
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
        if abs(prefix - before) < 0.1:
            break
    if prefix < 1:
        return None
    inside = (np.rint(timing.starts - prefix)[:, None] + np.arange(math.ceil(prefix))).ravel()
    useful = fine_lag(samples, inside, lag, band.share)
    prefix += lag - useful
    return OfdmStructure(useful, prefix, band.share) if 1 <= prefix < 0.35 * useful else None
