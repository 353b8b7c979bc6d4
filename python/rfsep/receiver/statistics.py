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


class Statistics(NamedTuple):
    """Sums over each period."""

    harmonic: Samples
    """kappa exp(j M angle), which is real and positive in lock."""
    chance: Floats
    """log I0(kappa). The real part of `harmonic` less this is the log-odds against any angle."""
    absence: Floats
    """The log-odds that there is only noise."""
    level: Samples
    """The symbols times their nearest points' conjugates, over the noise's variance."""
    energy: Floats
    """Of those points."""
    lateness: Samples
    """For one carrier, the errors' correlation with what a delay of a sample would make of them.
    For several, `harmonic` with each term times its angular frequency."""
    sensitivity: Floats
    """The energy of that; or `chance` with each term times its angular frequency squared."""
    tilt: Floats
    """For several carriers, `chance` with each term times its angular frequency."""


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


def statistics(waveform: Waveform, found: Sliced) -> Statistics:
    points, sums = waveform.constellation, np.empty((11, len(found.symbols)), np.float32)
    table, reference = _table(points)
    kernels.call(
        "period_sums", *found, *found.symbols.shape, points.symmetry, table, _slopes(waveform), sums
    )
    harmonic = (sums[0] + np.complex64(1j) * sums[1]) * reference
    level = sums[4] + np.complex64(1j) * sums[6]
    lateness = (sums[7] + np.complex64(1j) * sums[8]) * (reference if waveform.carriers > 1 else 1)
    return Statistics(harmonic, sums[2], sums[3], level, sums[5], lateness, *sums[9:])


def harmonic_reference(constellation: Constellation) -> np.complex64:
    """What turns the mean of the points' Mth powers onto the positive real axis."""
    moment = np.mean(constellation.values.astype(complex) ** constellation.symmetry)
    return np.complex64(np.exp(-1j * np.angle(moment)))


@cache
def _table(constellation: Constellation) -> tuple[Floats, np.complex64]:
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
    return np.array([kappa, np.log(special.i0(kappa)), absence], np.float32), reference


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
