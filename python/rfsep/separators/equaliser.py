"""The LMMSE filter of a single-carrier SOI, designed from the mixture's own spectrum."""

import numpy as np

from rfsep.arrays import Backend, Tensor, real_matrix, shifted_sum
from rfsep.errors import RfsepError
from rfsep.waveforms import Waveform
from rfsep.waveforms.matrices import Pulses

SEGMENT = 2560
"""Samples that share one filter, in the networks. Its spectrum is averaged over three segments."""

BINS = 16  # of the spectrum, in each alias of the symbol rate
# Lengths in symbols.
TAPS = 24
PROBE_SPACING = 40  # in a `SEGMENT`; spectra are sampled, as they cost as much as the filter
STEP = 8  # symbols from one row of the matrix product


class Design:
    """What the filter knows beforehand. `spacing` is in samples, between probes of the spectrum."""

    def __init__(self, waveform: Waveform, segment: int) -> None:
        self.sps = sps = waveform.period
        self.segment, self.spacing = segment, PROBE_SPACING * sps * segment // SEGMENT
        if SEGMENT % (PROBE_SPACING * sps) or sps % 2:
            raise RfsepError("the linear stage needs 2, 4, 8, 16, 32 or 64 samples a symbol")
        length, bins = TAPS * sps, BINS * sps
        # Flat across the pulse, with sidelobes 90 dB down.
        window = np.convolve(np.ones(10 * sps), np.kaiser(length - 10 * sps + 1, 10))
        self.window = window / np.linalg.norm(window)
        turns = np.outer(np.arange(length) - length // 2, np.arange(bins)) % bins
        self.dft = self.window[:, None] * np.exp(-2j * np.pi * np.arange(bins) / bins)[turns]
        shapes, span = Pulses(waveform), range(sps // 2 - length // 2, sps // 2 + length // 2)
        responses = shapes.matrix(shapes.pulses, range(-TAPS, TAPS + 1), span) @ self.dft
        self.pulse, self.soi_spectrum = responses[TAPS], np.sum(abs(responses) ** 2, axis=0)


class Equaliser:
    """G(f) = H*(f) / N(f) / (1 + sum over f's aliases of S / N), then sampled once a symbol.

    H is the pulse, S the SOI's spectrum and N the mixture's less S. All are seen through the
    window that also tapers the taps, so leakage counts as interference. Every alias is used:
    under a channel-filtered interferer the pulse's far sidelobes are the cleanest part of it.
    """

    def __init__(self, waveform: Waveform, backend: Backend, segment: int = SEGMENT) -> None:
        design, self._backend, constant = Design(waveform, segment), backend, backend.constant
        self._sps, self._segment, self._spacing = design.sps, segment, design.spacing // design.sps
        sps, bins, pulse = design.sps, len(design.pulse), design.pulse
        self._soi_spectrum = constant(design.soi_spectrum)
        self._pulse_spectrum = constant(abs(pulse[:, None]) ** 2)

        # The same DFT in Cooley and Tukey's two stages: across symbols, then within one.
        self._window = constant(design.window.repeat(2))
        angles = 2 * np.pi * np.outer(np.arange(BINS), np.arange(TAPS)) / BINS
        self._across = constant(np.stack([np.cos(angles), np.sin(angles)], 1).reshape(-1, TAPS))
        within = np.exp(-2j * np.pi * np.outer(np.arange(sps), np.arange(bins)) / bins)
        self._within = constant(
            np.array([[real_matrix(c * within[:, k::BINS]) for c in (1, -1j)] for k in range(BINS)])
        )
        each = SEGMENT // (PROBE_SPACING * sps)
        self._bin_sum = constant(np.tile(np.eye(sps).repeat(2, 0), (each, 1)) / (9 * each))

        # Each bin's taps for a symbol's I, and what turns those into the taps for its Q.
        self._taps = constant(real_matrix(design.dft * pulse.conj())[:, ::2].T)
        self._turn = constant(real_matrix(1j * np.eye(sps)))

    def __call__(self, mixture: Tensor) -> Tensor:
        """Symbols from samples in whole segments."""
        batch, step, length = mixture.shape[0], STEP * self._sps, TAPS * self._sps
        taps = self._design(self._spectrum(mixture))
        count, blocks = self._segment // step, TAPS // STEP + 1
        rows = self._backend.frames(mixture, 2 * self._segment, length)
        rows = rows.reshape(batch, -1, count + blocks - 1, 2 * step)
        products = self._banded(taps).reshape(
            batch, -1, 2 * STEP * blocks, 2 * step
        ) @ rows.swapaxes(2, 3)
        terms = products.reshape(-1, 2 * STEP, blocks, count + blocks - 1)
        symbols = shifted_sum([terms[:, :, i] for i in range(blocks)]).reshape(-1, 2, STEP, count)
        return symbols.swapaxes(1, 3).reshape(batch, -1)

    def _spectrum(self, mixture: Tensor) -> Tensor:
        """`[batch, segments, bins]`, averaged over neighbours in time and in frequency."""
        xp, batch, sps = self._backend.xp, mixture.shape[0], self._sps
        skip, each = (self._spacing - TAPS) * sps, self._segment // (self._spacing * sps)
        probes = mixture.reshape(-1, 2 * self._spacing * sps)[:, skip:-skip] * self._window
        columns = probes.reshape(-1, TAPS, 2 * sps).swapaxes(0, 1).reshape(TAPS, -1)
        halves = (self._across @ columns).reshape(BINS, 2, -1, 2 * sps) @ self._within
        spectra = halves[:, 0] + halves[:, 1]
        powers = (spectra * spectra).reshape(-1, each * 2 * sps) @ self._bin_sum
        spectrum = powers.reshape(BINS, -1).swapaxes(0, 1).reshape(batch, -1, BINS * sps)
        wide = xp.concatenate([spectrum[:, :1], spectrum, spectrum[:, -1:]], 1)
        spectrum = wide[:, :-2] + spectrum + wide[:, 2:]
        wide = xp.concatenate([spectrum[..., -1:], spectrum, spectrum[..., :1]], 2)
        return wide[..., :-2] + spectrum + wide[..., 2:]

    def _design(self, spectrum: Tensor) -> Tensor:
        """A row of taps, of unit gain, for each segment of each window."""
        spectrum = spectrum.reshape(-1, BINS * self._sps)
        # Where the SOI dominates, the difference is mostly estimation error.
        noise = self._backend.xp.maximum(spectrum - self._soi_spectrum, 0.3 * spectrum) + 1e-7
        aliases = (-1, self._sps, BINS)
        snr = (self._soi_spectrum / noise).reshape(aliases).sum(1)
        weights = (1 / (noise.reshape(aliases) * (1 + snr[:, None]))).reshape(noise.shape)
        return (weights / (weights @ self._pulse_spectrum)) @ self._taps

    def _banded(self, taps: Tensor) -> Tensor:
        """For each segment, rows for the I of `STEP` symbols and then for their Q, end to end."""
        xp, sps = self._backend.xp, self._sps
        turned = (taps.reshape(-1, 2 * sps) @ self._turn).reshape(taps.shape)
        both = xp.concatenate([taps, turned], -1).reshape(-1, 2 * TAPS * sps)
        # A Toeplitz matrix: the copies are a symbol longer than its rows, so each starts later.
        rows = self._backend.pad(both, 0, (2 * STEP + 2) * sps)
        last = 2 * sps * (TAPS + 1)
        return xp.concatenate([rows[:, -sps:], *[rows] * (STEP - 1), rows[:, : last - sps]], -1)
