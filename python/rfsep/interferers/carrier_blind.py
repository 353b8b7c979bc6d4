"""A single carrier's symbols, from no known ones: a blind equaliser, then the carrier's phase."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from rfsep.arrays import NUMPY, Array, Samples, power, squared
from rfsep.dsp import fourier
from rfsep.dsp.estimation import between_blocks, block_sums, line_frequency, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import phasor
from rfsep.interferers.harmonics import ring_weights, unit_power
from rfsep.waveforms.constellation import Constellation

REACH = 6  # symbols to each side, of the equaliser
DESIGN_SYMBOLS = 2500  # are enough to design it on
MOST_STEPS, CONVERGED = 20, 1e-5  # of the constant-modulus algorithm; and of its output's power
BLOCK = 8  # symbols to each measurement of gain and phase
BURSTY = 0.25  # the spread of the short-term power, over its mean, beyond which it is followed


class Equalised(NamedTuple):
    symbols: Samples
    """At unit power where the carrier is on."""
    level: Array
    """Each one's amplitude, which `symbols` has been divided by."""


class BlindEqualiser:
    """Fractionally spaced, and fitted by least squares to what its own output should have been."""

    def __init__(self, samples: Samples, aliases: int) -> None:
        wide = NUMPY.pad(samples, REACH * aliases, REACH * aliases)
        rows = np.lib.stride_tricks.sliding_window_view(wide, 2 * REACH * aliases + 1)[::aliases]
        self._rows, self._aliases = np.ascontiguousarray(rows), aliases
        self.chosen = slice(None, None, max(len(rows) // DESIGN_SYMBOLS, 1))
        """The symbols that it is designed on."""
        self._design = np.ascontiguousarray(self._rows[self.chosen])

    def phases(self) -> Array:
        """The unequalised symbols at each sampling phase, `[aliases, symbols]`."""
        return self._rows[:, REACH * self._aliases :][:, : self._aliases].T.copy()

    @cached_property
    def _solve(self) -> Callable[[Array], Array]:
        return _solver(self._design)

    def constant_modulus(self) -> Equalised:
        start = max(self.phases(), key=power)
        level, out = amplitude(start)[self.chosen], start[self.chosen]
        for _ in range(MOST_STEPS):
            target = out * (level / (abs(out) + np.float32(1e-20)))
            before, out = out, self._design @ (taps := self._solve(target))
            if power(out - before) < CONVERGED * power(out):
                break
        return _normalised(self._rows @ taps)

    def directed(self, decided: Array) -> Equalised:
        """Fitted to decisions on the `chosen` symbols, with their gain and phase."""
        return _normalised(self._rows @ self._solve(decided))

    def real(self, start: Array) -> Equalised:
        """For a real constellation whose carrier is gone. The imaginary part may hold anything."""
        level, rows = amplitude(start)[self.chosen], self._design.view(np.float32)
        solve, out = _solver(rows), start[self.chosen]
        for _ in range(6):
            taps = solve(level * np.tanh(3 * out / level))
            out = rows @ taps
        return _normalised(self._rows.view(np.float32) @ taps)


def _solver(rows: Array) -> Callable[[Array], Array]:
    gram = (rows.conj().T @ rows).astype(np.result_type(rows, float))
    inverse = linalg.inv(gram + (1e-4 * gram[0, 0].real + 1e-20) * np.eye(len(gram))).astype(
        rows.dtype
    )
    return lambda target: inverse @ (target.astype(rows.dtype).conj() @ rows).conj()


def amplitude(symbols: Array) -> Array:
    """The RMS: of them all, or around each if they come in bursts."""
    local = np.maximum(moving_average(squared(symbols), 33), 1e-20)
    if local.std() < BURSTY * local.mean():
        return np.full_like(local, local.mean() ** 0.5)
    return np.asarray(np.sqrt(np.maximum(local, 1e-4 * local.mean())))


def correlation(symbols: Array) -> float:
    """The highest at any of the first lags, less what chance explains."""
    lags = (abs(np.vdot(symbols[:-lag], symbols[lag:])) for lag in range(1, 16))
    return float(max(lags) / (np.vdot(symbols, symbols).real + 1e-20) - 3 / len(symbols) ** 0.5)


def _normalised(symbols: Array) -> Equalised:
    level = amplitude(symbols)
    return Equalised((symbols * (1 / level)).astype(np.complex64), level)


def carrier_phase(harmonic: Samples, weights: Array, order: int, limit: float = 0.5) -> Array:
    """In cycles, at each symbol, from their `order`th powers, whose frequency `limit` bounds."""
    count = len(harmonic)
    spectrum = fourier.fft(harmonic * weights, fourier.fast_size(count))
    allowed = abs(fft.fftfreq(len(spectrum))) <= limit
    steady = line_frequency(spectrum, int((squared(spectrum) * allowed).argmax())) * np.arange(
        count
    )
    sums = (
        block_sums(harmonic * weights * phasor(-steady), BLOCK),
        block_sums(weights * weights, BLOCK),
    )
    wander = np.unwrap(np.angle(slow_ratio(*sums))) / (2 * np.pi)
    return np.asarray((steady + between_blocks(wander, BLOCK, count)) / order)


def phase_of(equalised: Equalised, constellation: Constellation, limit: float = 0.5) -> Array:
    radius, order = abs(equalised.symbols), constellation.symmetry
    weights = (
        ring_weights(constellation, radius)
        * np.minimum(equalised.level / equalised.level.mean(), 1) ** 2
    )
    return carrier_phase(unit_power(equalised.symbols, radius, order), weights, order, limit)
