"""What received symbols say of their phase, timing and level, and of whether they are the SOI's.

Nothing here needs the separator's decisions. Given its radius r and the noise around it, a
symbol's angle has about a von Mises density, exp(kappa cos(M angle)) / I0(kappa), where M is the
constellation's symmetry. So one sum of kappa exp(j M angle) serves both as the phase detector and
as the lock detector.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from rfsep.arrays import Floats, Samples
from rfsep.dsp import kernels
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.single_carrier import SingleCarrier

VARIANCES, RADII = 2 ** ((np.arange(32) + 0.5) / 4 - 5.5), (np.arange(64) + 0.5) / 24
FIELDS = 12
MOST_CONCENTRATION = 3.0  # so that a symbol 15 degrees out still counts in QPSK's favour
MOST_ABSENCE = 4.0  # nats a symbol
QUIET = 0.6  # a variance above which interference could hide the SOI, so it cannot be called absent
CAUTION = 1.2  # a variance that is measured by slicing is too small


class Sliced(NamedTuple):
    """Each is `[periods, carriers]`."""

    symbols: Samples
    nearest: Samples
    variance: Floats
    """Of the noise on each symbol's neighbours."""

    def part(self, periods: slice) -> "Sliced":
        return Sliced(self.symbols[periods], self.nearest[periods], self.variance[periods])


def sliced(waveform: Waveform, symbols: Samples) -> Sliced:
    grid = np.ascontiguousarray(symbols).reshape(-1, waveform.carriers)
    points = waveform.constellation
    nearest, variance = np.empty_like(grid), np.empty(grid.shape, np.float32)
    reach = (12, 0) if waveform.carriers == 1 else (2, 2)  # 24 neighbours
    most = 1 + 0.35 / points.unit**2  # by which slicing can understate strong noise
    if grid.size:
        kernels.call(
            "slice",
            grid,
            *grid.shape,
            points.values,
            len(points.values),
            *reach,
            most,
            nearest,
            variance,
        )
    return Sliced(grid, nearest, variance)


def period_sums(waveform: Waveform, found: Sliced) -> Floats:
    """`[fields, periods]`, as kernels/receiver/sums.h names them."""
    points, sums = waveform.constellation, np.empty((FIELDS, len(found.symbols)), np.float32)
    shape, model = found.symbols.shape, (*_table(points), _slopes(waveform))
    kernels.call("period_sums", *found, *shape, points.symmetry, *model, sums)
    return sums


def harmonic_reference(constellation: Constellation) -> np.complex64:
    """What turns the mean of the points' Mth powers onto the positive real axis."""
    moment = np.mean(constellation.values.astype(complex) ** constellation.symmetry)
    return np.complex64(np.exp(-1j * np.angle(moment)))


@cache
def _table(constellation: Constellation) -> tuple[Samples, Floats]:
    points, order = constellation.values.astype(complex), constellation.symmetry
    variance, radius = CAUTION * VARIANCES[:, None, None], RADII[:, None]
    argument = 2 * radius * abs(points) / variance
    log_nearness = -((radius - abs(points)) ** 2) / variance
    nearest = log_nearness.max(-1)
    nearness = np.exp(log_nearness - nearest[..., None])
    reference = harmonic_reference(constellation)
    signs = np.cos(order * np.angle(points) + np.angle(reference))
    ring = (nearness * special.ive(0, argument)).mean(-1)
    mean = (nearness * special.ive(order, argument) * signs).mean(-1) / ring
    kappa = (mean * (2 - mean**2) / (1 - mean**2)).clip(-MOST_CONCENTRATION, MOST_CONCENTRATION)
    # A symbol that is far from every ring is interference, whose angle says nothing.
    kappa *= 1 / (1 + np.exp(-nearest.clip(-30) - 6))
    kappa[:, -1] = kappa[-1] = 0
    absence = (-(RADII**2) / variance[..., 0] - nearest - np.log(ring)).clip(
        -MOST_ABSENCE, MOST_ABSENCE
    )
    absence[VARIANCES > QUIET] = 0
    return np.array([reference]), np.array([kappa, np.log(special.i0(kappa)), absence], np.float32)


@cache
def _slopes(waveform: Waveform) -> Floats:
    if isinstance(waveform, Ofdm):
        return np.array(waveform.subcarriers, np.float32) * np.float32(
            2 * np.pi / waveform.fft_size
        )
    assert isinstance(waveform, SingleCarrier)
    lags = np.array([1, 2])  # minus the slope of the raised cosine, that many symbols from its peak
    taper = (
        np.pi
        / 4
        * (np.sinc(waveform.rolloff * lags + 0.5) + np.sinc(waveform.rolloff * lags - 0.5))
    )
    return np.asarray(-((-1.0) ** lags) / lags * taper / waveform.sps, np.float32)
