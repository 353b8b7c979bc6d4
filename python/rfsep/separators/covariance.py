"""LMMSE against an interferer whose spectrum is known from a recording but whose level is not."""

import numpy as np
from scipy import fft, linalg, signal

from rfsep.arrays import Array, scrubbed
from rfsep.recordings import Recording
from rfsep.waveforms.band import Band

LOADING = 1e-9  # on the diagonal: a channel-filtered capture is otherwise close to singular
MAX_SAMPLES = 1 << 24  # more would not change the estimate


def autocorrelation(recording: Recording, lags: int) -> Array:
    """r[k] = E x[n + k] x*[n] at unit power, in float64, positive definite.

    Blocks are tapered at their ends, where a cut would splatter a filtered spectrum.
    """
    recording.require(2 * lags)
    size = min(1 << 16, max(part.length for part in recording.parts))
    blocks = [
        (part, start)
        for part in recording.parts
        for start in range(0, part.length - size + 1, size * 3 // 4)
    ]
    rise = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, size // 4)) ** 2)
    taper = np.concatenate([rise, np.ones(size - 2 * len(rise)), rise[::-1]]) * recording.unit_gain
    spectrum = np.full(fft.next_fast_len(size + lags), 1e-30)
    for part, start in blocks[:: 1 + len(blocks) * size // MAX_SAMPLES]:
        spectrum += abs(fft.fft(scrubbed(part.read(start, size))[0] * taper, len(spectrum))) ** 2
    r: Array = fft.ifft(spectrum / spectrum.mean())[:lags]
    r[0] += LOADING
    return r


def spectrum(recording: Recording, bins: int) -> Array:
    """What Welch's method would find, at unit power, in the FFT's order."""
    window = signal.get_window("blackmanharris", bins)
    r = autocorrelation(recording, bins) * np.correlate(window, window, "full")[bins - 1 :]
    return np.asarray(2 * fft.fft(r / r[0]).real - 1).clip(1e-12)


class Estimator:
    """The LMMSE estimate of unit-power x from y = x A + b, at any interference power p.

    With C the covariance of b at unit power, and A C^-1 A^H = U diag(snr) U^H,

        x_hat = y C^-1 A^H U diag(1 / (snr + p)) U^H

    so one factorisation serves every p. `front` is all that precedes the diagonal, `back` is U^H.
    """

    def __init__(self, mixing: Array, r: Array) -> None:
        factor = linalg.cho_factor(linalg.toeplitz(r.conj(), r))
        matched = linalg.cho_solve(factor, mixing.conj().T)
        snr, basis = np.linalg.eigh(mixing @ matched)
        self.snr: Array = np.maximum(snr, 0)
        self.front: Array = matched @ basis
        self.back: Array = basis.conj().T


def occupied_band(recording: Recording) -> Band:
    return Band.occupied(fft.fftshift(fft.fftfreq(512)), fft.fftshift(spectrum(recording, 512)))
