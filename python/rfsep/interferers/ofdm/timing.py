"""Where an OFDM signal's symbols are, from the correlation of each cyclic prefix with its copy.

Symbols follow one another at the usual period, or after a longer prefix, or after any gap: a null
symbol, an idle subframe or the end of a packet. The Viterbi algorithm finds the best such chain.
"""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples
from rfsep.detection.belief import Spectrogram
from rfsep.dsp import kernels

# In nats, as are the scores.
JITTER_COST, LONG_PREFIX_COST, RESTART_COST = 1.5, 4.0, 12.0
CHANCE = 1.5  # what a symbol must score to be worth having
MOST_COHERENCE = 0.97  # squared; echoes and noise leave no more, and the score needs a bound


class Timing(NamedTuple):
    useful: float
    prefix: float
    starts: Array
    """Of each symbol's useful part, in samples."""
    peaks: Array
    """The same as they were found, before they were evened."""
    runs: Array
    """The number of the evenly spaced run that each symbol is in."""
    carrier: float
    """The offset from the nearest subcarrier, in cycles a sample."""
    score: float
    """In nats, against there being no symbols."""


def lag_products(samples: Samples, lag: int) -> Samples:
    return np.asarray(samples[lag:] * samples[:-lag].conj())


def find_symbols(
    samples: Samples, useful: float, prefix: float, bandwidth: float, soi: Spectrogram | None = None
) -> Timing:
    """`bandwidth` is the share of the band that the signal fills. `soi` is what is left of that."""
    lag, length, period = round(useful), max(round(prefix), 2), useful + prefix
    samples = np.ascontiguousarray(samples, np.complex64)
    products = lag_products(samples, lag)
    if soi and soi.prefixes and soi.prefixes[0] == lag:  # its prefixes would pass for these
        is_prefix = soi.prefixes[1][: len(products)]
        excess = products.real[is_prefix].mean() - products.real[~is_prefix].mean()
        products[is_prefix] -= np.clip(excess, 0, soi.values.mean() * period / useful)
    count, independent = (
        max(len(products) - length - length // 2, 0),
        max(length * bandwidth - 1, 1.0),
    )
    correlation, score = np.empty(count, np.complex64), np.empty(count, np.float32)
    sizes, scoring = (count, lag, length), (float(independent), MOST_COHERENCE, CHANCE)
    if count:
        kernels.call("score_prefixes", samples, products, *sizes, *scoring, correlation, score)

    # The longer prefixes of 3GPP's numerologies add a 128th of the useful part, times 1, 2, 4 or 8.
    usual = np.unique([np.floor(period + 0.2), np.ceil(period - 0.2)])
    longer = np.unique(np.rint(period + useful / 128 * 2.0 ** np.arange(4)))
    jitter = np.array([usual[0] - 1, usual[-1] + 1])
    gaps = np.concatenate([usual, jitter, longer]).astype(np.int64)
    costs = np.array([0, JITTER_COST, LONG_PREFIX_COST], np.float32)
    costs = costs.repeat([len(usual), 2, len(longer)])
    chosen, shortest = np.zeros(len(score), np.uint8), round(useful + prefix / 2)
    kernels.call(
        "chain_starts", score, len(score), gaps, costs, len(gaps), shortest, RESTART_COST, chosen
    )

    found = np.flatnonzero(chosen)
    turn = correlation[found] @ score[found].clip(0)
    runs = np.cumsum(abs(np.diff(found, prepend=found[:1] - period) - period) > 2)
    return Timing(
        useful,
        prefix,
        _evened(found + length, runs, period),
        found + length,
        runs,
        float(np.angle(turn)) / (2 * np.pi * useful),
        float(score[found].sum()),
    )


def _evened(starts: Array, runs: Array, period: float) -> Array:
    """Each run on a straight line. A short one keeps the usual period."""
    index = np.arange(len(starts))

    def run_mean(values: Array) -> Array:
        return np.asarray((np.bincount(runs, values) / np.bincount(runs).clip(1))[runs])

    late, index = starts - period * index, index - run_mean(index)
    stiffness = 50 / np.bincount(runs)[runs]  # a start errs by 7 times as much as the period
    drift = run_mean(index * late) / (run_mean(index * index) + stiffness)
    return np.asarray(starts - late + run_mean(late) + drift * index)
