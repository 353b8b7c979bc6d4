"""Joint sequence detection of two single carriers.

Their pulses are short, so an error in one is mimicked by a few errors in the other, and passing
beliefs stays on such a pair with confidence. Only a search over both sequences at once leaves it.

With G the pulses' Gram matrix and e the residual, a change d of the symbols lowers |e|^2 by
2 Re(d* A* e) - d* G d. G is banded in order of time, so its Cholesky factor makes that a sum of
squares which can be minimised symbol by symbol. Loading G's diagonal, and repaying that to each
point, gives the MMSE form, which holds up where there are more symbols than dimensions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from rfsep.arrays import Array, Floats, Samples
from rfsep.dsp import kernels
from rfsep.dsp.lattice import SHARP
from rfsep.dsp.polyphase import low_pass
from rfsep.waveforms.constellation import Constellation

MAX_WIDTH = MAX_POINTS = 64  # as in the kernel
BEAM = 48  # paths
THRESHOLD = 24.0  # nats behind the best, at which a path is dropped
TICKS = 32  # to a sample, in the tables of correlations
LOADING = 4e-3  # of a pulse's energy; it also covers the tails that the band leaves out


class PulseTrain(NamedTuple):
    """The sum over k of gains[k] x[k] pulse(t - times[k]), with tentative symbols x."""

    constellation: Constellation
    labels: Array
    times: Array
    gains: Array
    pulse: Samples
    """At whole samples, with time zero in the middle."""
    reach: float
    """Samples beyond which two of its pulses hardly overlap."""
    matched: Samples
    """Each symbol's waveform, correlated with the residual."""


def search(trains: Sequence[PulseTrain], noise: float) -> tuple[Floats, Floats] | None:
    """The first train's probabilities, `[points, symbols]`, and how far to trust each, in nats.

    The noise is white. None where so many symbols overlap that the search would be too wide.
    """
    reach = max(train.reach for train in trains)
    width = math.ceil(reach * sum(1 / (train.times[1] - train.times[0]) for train in trains)) + 1
    if width > MAX_WIDTH:
        return None
    times = np.concatenate([train.times for train in trains])
    order = np.argsort(-times, kind="stable")

    def merged(values: Sequence[Array]) -> Array:
        return np.concatenate(values)[order]

    kinds = merged([np.full(len(train.times), i, np.uint8) for i, train in enumerate(trains)])
    gram = _gram(trains, times[order], kinds, merged([train.gains for train in trains]), width) / noise
    symbols = merged([train.constellation.values[train.labels] for train in trains])
    loading = (1 + LOADING * gram[:, -1].real).astype(np.float32)
    gram[:, -1] += loading
    try:
        factor = linalg.cholesky_banded(gram.T, check_finite=False)
    except linalg.LinAlgError:  # the pulses' tails are too long for the band
        return None
    pull = merged([train.matched for train in trains]) / noise - loading * symbols
    target = blas.ctbsv(width - 1, factor, pull.astype(np.complex64), trans=2)

    alphabets = np.zeros((len(trains), MAX_POINTS), np.complex64)
    sizes = np.array([len(train.constellation.points) for train in trains], np.int64)
    for row, train in zip(alphabets, trains, strict=True):
        row[: len(train.constellation.points)] = train.constellation.values
    labels = merged([train.labels for train in trains]).astype(np.uint8)
    margins = np.empty((len(times), MAX_POINTS), np.float32)
    # An upper triangular factor is solved from its last symbol, which is the earliest.
    given = (np.ascontiguousarray(one[::-1]) for one in (target, factor.T[:, ::-1]))
    each = (np.ascontiguousarray(one[::-1]) for one in (kinds, labels, loading))
    kernels.call("search_tree", *given, len(times), width, *each, alphabets, sizes, BEAM, THRESHOLD, margins)
    ours = margins[kinds[::-1] == 0]
    likelihoods = np.exp(-ours[:, : sizes[0]].T)
    return likelihoods / likelihoods.sum(0), ours.max(1)


def _gram(trains: Sequence[PulseTrain], times: Array, kinds: Array, gains: Array, width: int) -> Samples:
    """LAPACK's upper band, transposed: [j, width - 1 - d] is the product of pulses j - d and j."""
    longest = math.ceil(float(np.max(times[: 1 - width] - times[width - 1 :]))) + 1
    lags = np.arange(TICKS * longest) / TICKS
    tables = [
        low_pass(1.0, SHARP).correlate(
            np.correlate(b.pulse, a.pulse, "full"), lags + len(a.pulse) // 2 + len(b.pulse) // 2
        )
        for a in trains
        for b in trains
    ]

    def earlier(values: Array) -> Array:
        return np.lib.stride_tricks.sliding_window_view(np.pad(values, (width - 1, 0)), width)

    ticks, kinds = np.rint(TICKS * times).astype(np.int32), kinds.astype(np.int32)
    index = earlier(ticks + kinds * (len(trains) * len(lags))) + (kinds * len(lags) - ticks)[:, None]
    gram = np.concatenate(tables).take(index, mode="clip")
    gram *= earlier(gains.astype(np.complex64).conj())
    gram *= gains.astype(np.complex64)[:, None]
    return np.asarray(gram)
