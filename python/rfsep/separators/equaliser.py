"""The LMMSE filter of a single-carrier SOI, designed from the mixture's own spectrum."""

import numpy as np

from rfsep.arrays import Backend, Tensor, real_matrix
from rfsep.waveforms import Waveform

SEGMENT = 2560
"""Samples that share one filter. Its spectrum is averaged over three segments."""

# Lengths in symbols.
BINS = 16  # of the spectrum, in each alias of the symbol rate
TAPS = 24
PROBE_SPACING = 40  # spectra are sampled, since they cost more than the filter itself
STEP = 8  # symbols from one row of the matrix product


class Equaliser:
    """G(f) = H*(f) / N(f) / (1 + sum over f's aliases of S / N), then sampled once a symbol.

    H is the pulse, S the SOI's spectrum and N the mixture's less S. All are seen through the
    window that also tapers the taps, so leakage counts as interference. Every alias is used:
    under a channel-filtered interferer the pulse's far sidelobes are the cleanest part of it.
    """

    def __init__(self, waveform: Waveform, backend: Backend) -> None:
        self._backend, self._sps = backend, waveform.period
        self._length, self._bins = length, bins = TAPS * self._sps, BINS * self._sps
        # Flat across the pulse, with sidelobes 90 dB down.
        flat = 10 * self._sps
        window = np.convolve(np.ones(flat), np.kaiser(length - flat + 1, 10))
        time = np.arange(length) - length // 2
        dft = np.exp(-2j * np.pi * np.outer(time, np.arange(bins)) / bins)
        dft *= window[:, None] / np.linalg.norm(window)
        span = range(self._sps // 2 - length // 2, self._sps // 2 + length // 2)
        responses = waveform.matrix(waveform.pulses, range(-TAPS, TAPS + 1), span) @ dft
        pulse = responses[TAPS]

        constant = backend.constant
        self._dft = constant(real_matrix(dft)[:, np.r_[0 : 2 * bins : 2, 1 : 2 * bins : 2]])
        self._soi_spectrum = constant(np.sum(abs(responses) ** 2, axis=0))
        self._pulse_spectrum = constant(abs(pulse[:, None]) ** 2)
        neighbours = np.sum([np.roll(np.eye(bins), shift, 0) for shift in (-1, 0, 1)], 0)
        self._smooth = constant(neighbours / (9 * SEGMENT / (PROBE_SPACING * self._sps)))
        # Each bin's taps, as the two real filters that give a symbol's I and its Q.
        taps = pulse.conj()[:, None] * dft.T
        self._taps = constant(real_matrix(taps.T).T.reshape(bins, -1))

    def __call__(self, mixture: Tensor, includes_soi: bool = True) -> Tensor:
        """Symbols from samples in whole segments. A residual has had the SOI taken out of it."""
        return self._apply(self._design(mixture, includes_soi), mixture)

    def _design(self, mixture: Tensor, includes_soi: bool) -> Tensor:
        """One banded matrix for each segment, of unit gain: `[batch, segments, 2 STEP, width]`."""
        xp, batch, sps = self._backend.xp, mixture.shape[0], self._sps
        skip = (PROBE_SPACING - TAPS) * sps
        probes = mixture.reshape(batch, -1, 2 * PROBE_SPACING * sps)[:, :, skip:-skip]
        spectra = probes @ self._dft
        parts = 2 * SEGMENT // (PROBE_SPACING * sps)
        spectrum = (spectra * spectra).reshape(batch, -1, parts, self._bins).sum(2)
        wide = xp.concatenate([spectrum[:, :1], spectrum, spectrum[:, -1:]], 1)
        spectrum = (wide[:, :-2] + spectrum + wide[:, 2:]) @ self._smooth
        if not includes_soi:
            spectrum = spectrum + self._soi_spectrum

        # Where the SOI dominates, the difference is mostly estimation error.
        noise = xp.maximum(spectrum - self._soi_spectrum, 0.3 * spectrum) + 1e-7
        aliases = (batch, -1, sps, BINS)
        snr = (self._soi_spectrum / noise).reshape(aliases).sum(2)
        weights = (1 / (noise.reshape(aliases) * (1 + snr[:, :, None]))).reshape(noise.shape)
        taps = (weights / (weights @ self._pulse_spectrum)) @ self._taps

        # Rows read back a symbol shorter than they were written slide a symbol each.
        width, after = 2 * sps * (TAPS + STEP), (2 * STEP + 1) * sps
        rows = self._backend.pad(taps.reshape(batch, -1, 2, 2 * self._length), sps, after)
        rows = xp.concatenate([rows] * STEP, -1)[..., : STEP * width]
        return (
            rows.reshape(batch, -1, 2, STEP, width)
            .swapaxes(2, 3)
            .reshape(batch, -1, 2 * STEP, width)
        )

    def _apply(self, filters: Tensor, samples: Tensor) -> Tensor:
        batch, step = samples.shape[0], STEP * self._sps
        frames = self._backend.frames(samples, 2 * step, self._length)
        frames = frames.reshape(batch, -1, SEGMENT // step, 2 * (step + self._length))
        return (frames @ filters.swapaxes(2, 3)).reshape(batch, -1)
