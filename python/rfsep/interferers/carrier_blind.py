"""A single carrier's symbols, from no known ones: a blind equaliser, then the carrier's phase."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from rfsep.arrays import NUMPY, Array, Samples, squared
from rfsep.dsp.estimation import between_blocks, block_sums, line_frequency, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import phasor
from rfsep.interferers.harmonics import ring_weights, unit_power
from rfsep.waveforms.constellation import Constellation

REACH = 6  # symbols to each side, of the equaliser
DESIGN_SYMBOLS = 2500  # are enough to design it on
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
        self._rows = np.lib.stride_tricks.sliding_window_view(wide, 2 * REACH * aliases + 1)[
            ::aliases
        ]
        self._chosen = slice(None, None, max(len(self._rows) // DESIGN_SYMBOLS, 1))
        self._aliases = aliases

    def phases(self) -> Array:
        """The unequalised symbols at each sampling phase, `[aliases, symbols]`."""
        return np.asarray(self._rows[:, REACH * self._aliases :][:, : self._aliases].T)

    def _output(self, taps: Array) -> Samples:
        return np.asarray(np.ascontiguousarray(self._rows) @ taps.astype(np.complex64))

    def constant_modulus(self) -> Equalised:
        start = max(self.phases(), key=lambda phase: squared(phase).sum())
        level, rows = amplitude(start)[self._chosen], np.ascontiguousarray(self._rows[self._chosen])
        solve, out = _solver(rows), start[self._chosen]
        for _ in range(20):
            taps = solve(out * (level / (abs(out) + np.float32(1e-20))))
            out = rows @ taps
        return _normalised(self._output(taps))

    def directed(self, decided: Array) -> Equalised:
        """Fitted to decided symbols, with their gain and phase."""
        rows = np.ascontiguousarray(self._rows[self._chosen])
        return _normalised(self._output(_solver(rows)(decided[self._chosen])))

    def real(self, start: Array) -> Equalised:
        """For a real constellation whose carrier is gone. The imaginary part may hold anything."""
        level = amplitude(start)[self._chosen]
        rows = np.ascontiguousarray(self._rows[self._chosen]).view(np.float32)
        solve, out = _solver(rows), start[self._chosen]
        for _ in range(6):
            taps = solve(level * np.tanh(3 * out / level))
            out = rows @ taps
        return _normalised(self._output(taps.view(np.complex64).conj()).real)


def _solver(rows: Array) -> Callable[[Array], Array]:
    adjoint = np.ascontiguousarray(rows.conj().T)
    gram = (adjoint @ rows).astype(np.result_type(rows, float))
    inverse = linalg.inv(gram + (1e-4 * gram[0, 0].real + 1e-20) * np.eye(len(gram))).astype(
        rows.dtype
    )
    return lambda target: inverse @ (adjoint @ target.astype(rows.dtype))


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
    spectrum = fft.fft(harmonic * weights, fft.next_fast_len(count))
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
