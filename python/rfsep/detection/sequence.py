"""Joint sequence detection of two single carriers.

Their pulses are short, so an error in one is mimicked by a few errors in the other, and passing
beliefs stays on such a pair with confidence. Only a search over both sequences at once leaves it.

With G the pulses' Gram matrix and e the residual, a change d of the symbols lowers |e|^2 by
2 Re(d* A* e) - d* G d. G is banded in order of time, so its Cholesky factor makes that a sum of
squares which can be minimised symbol by symbol. Loading G's diagonal, and repaying that to each
point, gives the MMSE form, which holds up where there are more symbols than dimensions.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from rfsep.arrays import Array, Samples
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


class PulseTrainModel(ABC):
    """A model of a single carrier, which can take part in a search."""

    @property
    @abstractmethod
    def labels(self) -> Array:
        """Of its likeliest symbols."""

    @abstractmethod
    def waveform_of(self, labels: Array) -> Samples: ...

    @abstractmethod
    def pulse_train(self, residual: Samples) -> PulseTrain: ...


class Sequences(NamedTuple):
    labels: tuple[Array, Array]
    """The best, for the SOI and for the interferer."""
    margins: Array
    """In nats, how much worse the best path through each of the SOI's points is, `[points, n]`."""


def search(trains: Sequence[PulseTrain], noise: float) -> Sequences | None:
    """For the SOI and the interferer, in white noise. None if too many symbols overlap."""
    soi, interferer = trains
    points, real = soi.constellation.values, not interferer.constellation.values.imag.any()
    # Offset QPSK has twice as many symbols as complex dimensions, so each axis stands alone.
    axes = [_axis(soi, turn) for turn in (1, 1j) if (points / turn).real.any()] if real else [soi]
    if math.prod(len(axis.constellation.points) for axis in axes) != len(points):
        return None
    if (found := _margins([*axes, interferer], noise, real)) is None:
        return None
    margins = found[0]
    if real:
        margins = np.sum(
            [
                one[axis.constellation.nearest((points / turn).real)[0]]
                for one, axis, turn in zip(found, axes, (1, 1j), strict=False)
            ],
            0,
        ).clip(max=found[0].max(0))
    return Sequences((margins.argmin(0), found[-1].argmin(0)), margins)


def _axis(train: PulseTrain, turn: complex) -> PulseTrain:
    along = (train.constellation.values / turn).real
    levels = Constellation(tuple(np.unique(along.round(6)).astype(complex).tolist()))
    labels, matched = levels.nearest(along)[0][train.labels], train.matched / turn
    return train._replace(
        constellation=levels, labels=labels, gains=train.gains * turn, matched=matched
    )


def _margins(trains: Sequence[PulseTrain], noise: float, real: bool) -> list[Array] | None:
    """For each train, how much worse the best path through each point is, `[points, symbols]`."""
    reach = max(train.reach for train in trains)
    width = math.ceil(reach * sum(1 / (train.times[1] - train.times[0]) for train in trains)) + 1
    if width > MAX_WIDTH:
        return None
    times = np.concatenate([train.times for train in trains])
    order = np.argsort(-times, kind="stable")

    def merged(values: Sequence[Array]) -> Array:
        return np.concatenate(values)[order]

    kinds = merged([np.full(len(train.times), i, np.uint8) for i, train in enumerate(trains)])
    gram = (
        _gram(trains, times[order], kinds, merged([train.gains for train in trains]), width) / noise
    )
    symbols = merged([train.constellation.values[train.labels] for train in trains])
    pull = merged([train.matched for train in trains]) / noise
    if real:
        gram.imag, pull.imag = 0, 0
    loading = (1 + LOADING * gram[:, -1].real).astype(np.float32)
    gram[:, -1] += loading
    try:
        factor = linalg.cholesky_banded(gram.T, check_finite=False)
    except linalg.LinAlgError:  # the pulses' tails are too long for the band
        return None
    target = blas.ctbsv(width - 1, factor, (pull - loading * symbols).astype(np.complex64), trans=2)

    alphabets = np.zeros((len(trains), MAX_POINTS), np.complex64)
    sizes = np.array([len(train.constellation.points) for train in trains], np.int64)
    for row, train in zip(alphabets, trains, strict=True):
        row[: len(train.constellation.points)] = train.constellation.values
    labels = merged([train.labels for train in trains]).astype(np.uint8)
    margins = np.empty((len(times), MAX_POINTS), np.float32)
    # An upper triangular factor is solved from its last symbol, which is the earliest.
    given = (np.ascontiguousarray(one[::-1]) for one in (target, factor.T[:, ::-1]))
    each = (np.ascontiguousarray(one[::-1]) for one in (kinds, labels, loading))
    kernels.call(
        "search_tree", *given, len(times), width, *each, alphabets, sizes, BEAM, THRESHOLD, margins
    )
    return [margins[kinds[::-1] == kind, :size].T for kind, size in enumerate(sizes)]


def _gram(
    trains: Sequence[PulseTrain], times: Array, kinds: Array, gains: Array, width: int
) -> Samples:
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
    index = (
        earlier(ticks + kinds * (len(trains) * len(lags))) + (kinds * len(lags) - ticks)[:, None]
    )
    gram = np.concatenate(tables).take(index, mode="clip")
    gram *= earlier(gains.astype(np.complex64).conj())
    gram *= gains.astype(np.complex64)[:, None]
    return np.asarray(gram)
