"""A turbo equaliser for one carrier in noise that varies with time and frequency.

It serves the SOI and single-carrier interferers alike. Signals are on a lattice of a whole number
of samples a symbol. Frequencies a symbol rate apart are aliases: they carry the same symbols, so a
clean one makes up for a jammed one.
"""

from collections.abc import Callable
from functools import reduce
from operator import add

import numpy as np

from rfsep.arrays import Array, Floats, Samples
from rfsep.detection.belief import MAX_DIVERGENCE
from rfsep.detection.decisions import soft_decisions
from rfsep.dsp.filters import moving_average
from rfsep.dsp.stft import between_frames, frame_means, istft, stft
from rfsep.waveforms.constellation import Constellation

NEIGHBOURS = 41  # symbols over which variances are averaged
LEAST_VARIANCE = 1e-4
STEP = 0.6  # of the way to each new belief; whole steps overshoot
# Errors are few and large, not Gaussian. So the SOI's small variances are claimed to this power,
# and an interferer's symbol is doubted by this many times the scatter of the few around it.
SOI_EXPONENT, LOCAL_DOUBT = 0.6, 3.0


class TurboEqualiser:
    """Holds what the constellation says of each symbol: an extrinsic `mean` and `variance`.

    With a real constellation, such as BPSK's, each frequency has its mirror image for an alias too.
    """

    def __init__(
        self, constellation: Constellation, count: int, aliases: int, hop: int, is_soi: bool = False
    ) -> None:
        """A frame of the STFT has `2 * hop` symbols."""
        self._constellation, self._aliases, self._hop = constellation, aliases, hop
        self._is_soi = is_soi
        self._real = not constellation.values.imag.any()
        self.mean: Samples = np.zeros(count, np.complex64)
        self.variance: Floats = np.ones(count, np.float32)
        self.posterior_mean, self.posterior_variance = self.mean, self.variance
        self.probabilities = np.empty((0, count), np.float32)

    def update(
        self, matched_error: Callable[[], Samples], density: Array, noise: Array
    ) -> tuple[Samples, Array]:
        """Equalise and decide. Returns what completes the extrinsic waveform, and its variance.

        `matched_error` correlates the pulse with the observation less the modulated `mean`.
        `density` is the signal's spectrum and `noise` the rest's, for each bin of the STFT. The
        first result is a sequence on the lattice, to be shaped by the pulse.
        """
        snr, weight = density / noise, 1 / (self._aliases * noise)
        total_snr = self._folded(snr)

        def weighted_error() -> Array:
            return np.asarray(stft(matched_error(), self._aliases * self._hop) * weight)

        self._decide(*self._equalise(self._folded(weighted_error()), total_snr))

        # Each alias is told only what the others and the constellation know.
        errors, prior = weighted_error(), frame_means(self.variance, self._hop)[:, None]
        remaining = prior / (1 + prior * abs(self._of_others(total_snr, snr)))
        claimed = remaining * prior ** (SOI_EXPONENT - 1) if self._is_soi else remaining
        others = self._of_others(self._folded(errors), errors)
        return istft(others * remaining, self._aliases * len(self.mean)), density * claimed

    def _by_alias(self, bins: Array) -> Array:
        return bins.reshape(len(bins), self._aliases, -1)

    def _of_others(self, total: Array, bins: Array) -> Array:
        return np.reshape(total[:, None] - self._by_alias(bins), bins.shape)

    def _folded(self, bins: Array) -> Array:
        total = reduce(add, self._by_alias(bins).swapaxes(0, 1))
        return np.asarray(total + np.roll(total[:, ::-1], 1, 1).conj() if self._real else total)

    def _equalise(self, errors: Array, snr: Array) -> tuple[Samples, Floats]:
        """Each symbol as all but its own prior would have it, and the variance of that."""
        count, hop = len(self.mean), self._hop
        prior = frame_means(self.variance, hop)
        shrink = 1 / (1 + prior[:, None] * snr)
        across = np.full(snr.shape[1], 1 / snr.shape[1], np.float32)
        gain = between_frames((snr * shrink) @ across, hop, count) + np.float32(1e-9)
        symbols = self.mean + istft(errors * shrink, count) * (1 / gain)
        return symbols, between_frames(shrink @ across, hop, count) / gain

    def _decide(self, symbols: Samples, variance: Floats) -> None:
        def local(values: Array) -> Array:
            return moving_average(values, NEIGHBOURS, mode="reflect")

        def scatter(values: Array) -> Array:
            if self._is_soi:
                return local(values)
            triangle = np.array([1, 2, 3, 2, 1], np.float32) * (LOCAL_DOUBT / 9)
            nearest = np.convolve(values, triangle, "same")
            return np.asarray(np.maximum(local(values), nearest))

        decided = soft_decisions(self._constellation, symbols, variance, scatter, self._real)
        self.probabilities, self.posterior_mean, self.posterior_variance, variance = decided
        divergence = np.clip(local(self.posterior_variance / variance), 0, MAX_DIVERGENCE)
        # No constellation leaves a symbol more uncertain than its own power of 1.
        ratio = np.minimum(divergence / (1 - divergence), 1 / variance)
        mean = self.posterior_mean - ratio * (symbols - self.posterior_mean)
        variance = np.maximum(ratio * variance, LEAST_VARIANCE)
        step = STEP if self.mean.any() else 1
        self.mean = self.mean + step * (mean - self.mean)
        self.variance = self.variance + step * (variance - self.variance)
