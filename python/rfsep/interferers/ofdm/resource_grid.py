"""What an OFDM interferer's resource elements may hold.

An element belongs to one of eight kinds of allocation, each a mixture of eight alphabets. The kind
seldom changes from one subcarrier or symbol to the next: it is a Markov chain both ways, which
finds the edges of allocations without being told their size. The mixtures are learnt, and so take
in whatever pilots there are.
"""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Floats, Samples, squared
from rfsep.dsp import kernels

NOISE_LIKE, DENSEST = "noise-like", "64-QAM"
# Levels on each axis (0 for Gaussian), half their distance, and whether turned by 45 degrees.
ALPHABETS = {
    "empty": (1, 1, 0),
    "QPSK": (2, 2**-0.5, 0),
    "16-QAM": (4, 10**-0.5, 0),
    DENSEST: (8, 42**-0.5, 0),
    "boosted QPSK": (2, 1, 0),
    "pilot": (2, 2**-0.5, 1),
    "boosted pilot": (2, 4 / 3 * 2**-0.5, 1),
    NOISE_LIKE: (0, 1, 0),
}
_KINDS = [  # the share of each alphabet, in that order
    (1, 0, 0, 0, 0, 0, 0, 0),
    (0.005, 1, 0, 0, 0, 0.02, 0.02, 0),
    (0.005, 0, 1, 0, 0, 0.02, 0.03, 0),
    (0.005, 0, 0, 1, 0, 0.02, 0.03, 0),
    (0, 0.05, 0, 0, 1, 0, 0, 0),  # a comb of reference symbols, on even subcarriers
    (1, 0, 0, 0, 0, 0, 0, 0),  # and on odd ones: these two change places there
    (4, 1, 0, 0, 0.1, 0, 0, 0.5),  # sparse ones
    (0, 0, 0, 0, 0, 0, 0, 1),
]
PRIOR_SHARES = (np.array(_KINDS) / np.sum(_KINDS, 1, keepdims=True)).T
PRIOR_WEIGHT = 50  # elements that the prior shares count as
STRAYS = 3e-4  # of any kind, that are empty or noise-like: the carrier at DC, or a spur
CHANGE_ACROSS, CHANGE_ALONG = 2e-3, 0.08  # the chance of a new kind: at a subcarrier, at a symbol
RARE = 2e-3  # of the elements; an alphabet with fewer is no longer tried


class Elements(NamedTuple):
    mean: Samples
    variance: Floats
    log_likelihood: Floats
    """Less that of the noise alone at its peak, 1 / (pi variance)."""


class ResourceGrid:
    def __init__(self) -> None:
        self._alphabets = np.array(list(ALPHABETS.values()), np.float32)
        self._latest: Array = np.zeros_like(PRIOR_SHARES)
        self.learn(prune=False)

    def decide(self, received: Array, noise: Array, channel: Samples, least: Floats) -> Elements:
        """The first two are `[symbols, subcarriers]`. `least` bounds the channel's power gain."""
        mean, inverse = np.empty(received.shape, np.complex64), 1 / (squared(channel) + least)
        variance, log_likelihood = np.empty((2, *received.shape), np.float32)
        self._latest = np.empty(PRIOR_SHARES.shape, np.float32)
        kernels.call(
            "decide_grid",
            np.ascontiguousarray(received, np.complex64),
            np.ascontiguousarray(noise, np.float32),
            np.asarray(channel.conj() * inverse, np.complex64),
            np.asarray(inverse, np.float32),
            *received.shape,
            *(self._alphabets, self._shares, CHANGE_ACROSS, CHANGE_ALONG),
            *(mean, variance, log_likelihood, self._latest),
        )
        return Elements(mean, variance, log_likelihood)

    def learn(self, prune: bool, sample: bool = False) -> None:
        """Take the mixtures from the latest decisions, which may be of a rough `sample`."""
        self._counts = self._latest * (PRIOR_SHARES > 0)
        shares = self._counts + PRIOR_WEIGHT * PRIOR_SHARES
        self._shares = np.ascontiguousarray(shares / shares.sum(0), np.float32)
        self._shares[[0, -1]] += STRAYS
        if prune:
            rare = self._latest.sum(1) < RARE * self._latest.sum()
            rare[: 2 if sample else 1] = False
            self._alphabets[rare, 0] = -1

    @property
    def constellations(self) -> list[str]:
        """Those that carry a tenth or more of what is sent."""
        sent = dict(zip(ALPHABETS, self._counts.sum(1), strict=True))
        total = sum(sent.values()) - sent["empty"]
        return [name for name in ("QPSK", "16-QAM", DENSEST) if sent[name] > 0.1 * total]
