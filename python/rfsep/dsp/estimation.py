"""Estimators that choose their own smoothness: of a channel, a slow gain and a spectral line."""

import numpy as np

from rfsep.arrays import NUMPY, Array, Samples
from rfsep.dsp import fourier, kernels
from rfsep.dsp.polyphase import low_pass


class Response:
    """A frequency response on `bins` bins, as taps within `reach` samples of no delay.

    It is a Gaussian process whose prior is its own power delay profile, so a few echoes are told
    from many noisy bins, and bridge the bins that say nothing.
    """

    def __init__(self, bins: int, reach: int) -> None:
        reach = min(reach, (bins - 1) // 2)
        self.delays = np.arange(-reach, reach + 1)
        self.taps = np.zeros(len(self.delays), complex)
        self.values: Samples = np.zeros(bins, np.complex64)

    def fit(self, correlation: Array, energy: Array, rounds: int = 1) -> None:
        """For y = H x + noise: each bin's sums of y x* and of |x|^2, over the noise's variance."""
        count = len(self.delays)
        heard, sent = fourier.ifft(np.stack([correlation, energy]), norm="forward")
        sums = heard[self.delays].astype(complex), sent[np.arange(1 - count, count)].astype(complex)
        kernels.call("fit_taps", *sums, count, rounds, self.taps)
        self.values = self.on(len(energy))

    def on(self, bins: int) -> Samples:
        """The response on another number of bins, which is no less than that of its taps."""
        laid_out = np.zeros(bins, np.complex64)
        laid_out[self.delays] = self.taps
        return np.asarray(fourier.fft(laid_out))

    def strongest_delay(self) -> float:
        """To an eighth of a sample."""
        used = self.taps != 0
        fine = np.arange(-8, 9) / 8 + self.delays[abs(self.taps).argmax()]
        return float(
            fine[abs(np.sinc(fine[:, None] - self.delays[used]) @ self.taps[used]).argmax()]
        )

    def applied(self, samples: Samples) -> Samples:
        """Linear convolution, by overlap and save."""
        reach = int(abs(self.delays[self.taps != 0]).max(initial=0))
        size = max(1024, 1 << max(8 * reach, len(self.delays)).bit_length())
        hop = size - 2 * reach
        wide = NUMPY.pad(samples, reach, reach + -len(samples) % hop)
        blocks = np.lib.stride_tricks.sliding_window_view(wide, size)[::hop]
        spectra = fourier.fft(blocks)
        spectra *= self.on(size)
        return np.ravel(fourier.ifft(spectra)[:, reach : reach + hop])[: len(samples)]


def slow_ratio(correlation: Array, energy: Array) -> Samples:
    """g in correlation = g * energy + noise, smoothed over the span that predicts best.

    Each item is predicted from its neighbours alone, so that noise is not followed.
    """
    terms = np.array([correlation.real, correlation.imag, energy], np.float64)
    ratio = np.empty(len(energy), np.complex64)
    kernels.call("slow_ratio", terms, len(ratio), 1e-9 * terms[2].mean() + 1e-30, ratio)
    return ratio


def block_sums(values: Array, size: int) -> Array:
    return np.add.reduceat(values, np.arange(0, len(values), size))


def between_blocks(values: Array, size: int, count: int) -> Array:
    """`count` items, by straight lines between the middles of blocks of `size`."""
    values = np.ascontiguousarray(values, np.complex64 if np.iscomplexobj(values) else np.float32)
    out = np.empty(len(values) * size, values.dtype)
    kernels.call("between_blocks", values, len(values), size, values.itemsize // 4, out)
    return out[:count]


def line_frequency(spectrum: Array, peak: int) -> float:
    """In cycles a sample, from an unwindowed FFT's three bins around a line (Jacobsen's method)."""
    below, at, above = spectrum.take([peak - 1, peak, peak + 1], mode="wrap").astype(complex)
    offset = ((below - above) / (2 * at - below - above + 1e-30)).real
    return float(((peak + np.clip(offset, -1, 1)) / len(spectrum) + 0.5) % 1 - 0.5)


def fine_lag(samples: Samples, inside: Array, lag: float, bandwidth: float = 1.0) -> float:
    """That near `lag` at which the samples at `inside` correlate best.

    `bandwidth` is the share of the band that they fill.
    """
    early = samples.take(inside.astype(int), mode="clip")
    for step in (0.3 / bandwidth, 0.1 / bandwidth):
        copies = (low_pass().correlate(samples, inside + lag + n * step) for n in (-1, 0, 1))
        below, at, above = (
            abs(np.vdot(early, copy)) / (np.linalg.norm(copy) + 1e-30) for copy in copies
        )
        lag += step * float(
            np.clip((above - below) / (2 * (2 * at - above - below) + 1e-30), -1, 1)
        )
    return lag
