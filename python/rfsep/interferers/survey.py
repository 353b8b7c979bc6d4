"""Finds out what an interferer is, from its cyclostationarity. Each guess is tried by decoding.

| Signal | Shows as |
|---|---|
| OFDM | A correlation at the FFT's length, which comes and goes at the symbol rate |
| PSK or QAM | A line at the symbol rate in the envelope |
| BPSK or offset QPSK | Two lines in the square, the bit rate apart |
| Anything that repeats | A correlation at its period |
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, decibels, kurtosis, power
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.estimation import fine_lag
from rfsep.dsp.filters import moving_average
from rfsep.interferers.base import CLEAR, Structure
from rfsep.interferers.carrier_guesses import carrier_guesses
from rfsep.interferers.features import Occupancy, autocorrelation, evened, occupancy
from rfsep.interferers.ofdm.guesses import ofdm_guesses
from rfsep.interferers.ofdm.resource_grid import NOISE_LIKE
from rfsep.interferers.repeating import CONSTANT, Repetition

CORRELATION, FAINT = 13.0, 7.0  # a peak over its surroundings: for a repetition, and for a prefix
SHORTEST = 4096  # samples
SHORTEST_REPEAT = 512  # samples; nearer than this, the SOI's symbols are not independent enough
WORTHWHILE_DB, EXACT_DB = 1.9, 6.1  # that a repetition takes away: to count, and to end the survey
SAME_RATE = 2e-3  # as the SOI, within which a signal may be the SOI itself
FULL_BAND = (-0.5, 0.5)


class Finding(NamedTuple):
    structure: Structure
    constellation: str
    snr_db: float

    def __str__(self) -> str:
        return self.structure.describe(self.constellation)


def survey(
    observed: Samples, noise: Spectrogram, soi_period: float | None = None
) -> Finding | None:
    """`noise` is what may be left of the SOI, whose period is never taken for an interferer's."""
    if len(observed) < SHORTEST or not 1e-20 < power(observed) < 1e20:
        return None
    band = occupancy(even := evened(observed))
    guesses, fallback = carrier_guesses(even, band), None
    if kurtosis(even) >= CONSTANT:  # else it is no OFDM, and not worth predicting
        peaks, contrast = autocorrelation(even, band)
        fallback = _repetition(even, band, peaks * (contrast > CORRELATION), observed, noise)
        if fallback and fallback.snr_db > EXACT_DB:  # its lines would mislead the other guesses
            return fallback
        guesses = chain(ofdm_guesses(even, band, peaks * (contrast > FAINT)), guesses)
    for guess in guesses:
        if soi_period and abs(guess.period / soi_period - 1) < SAME_RATE:
            continue
        if (fitted := guess.fit(observed, noise, FULL_BAND)) and fitted.clarity > CLEAR:
            found = Finding(fitted.retimed(observed) or guess, fitted.constellation, fitted.snr_db)
            if fitted.constellation != NOISE_LIKE:
                return found
            fallback = fallback or found  # it explains only a part
    return fallback


def _repetition(
    even: Samples, band: Occupancy, peaks: Array, observed: Samples, noise: Spectrogram
) -> Finding | None:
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
