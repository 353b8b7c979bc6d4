"""The unrolled detector: a network models the interferer, and any waveform's modem the SOI.

Each pass subtracts the SOI's present estimate. The network sees only what is left, and returns a
waveform and a few gains. The modem turns those into evidence for each symbol. NumPy runs this
loop, and torch trains through it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rfsep.arrays import Array, Backend, Tensor, squared
from rfsep.waveforms import Waveform

FOLD = 16  # samples to a step of the network
IMAGE_FOLD = 4  # samples to each average of the interferer's squared phasor
FEATURES, GAINS = 10, 7
DILATIONS = (1, 4)
WHITENING_HOP = 16  # symbols of a single carrier; a frame is twice that
WHITENING_FRAMES = 9  # or OFDM periods, in the average of a spectrum
LEAST_NOISE = 0.01  # of a symbol: 20 dB is as good as clean

Gains: TypeAlias = tuple[float, ...]
# The detector's gains before training, which make it a blind linear receiver; and their scales.
START, SCALE = (0.75, 0.25, 0.2, 0, 0, 0, 0), (1, 1, 1, 4, 4, 4, 4)

Network: TypeAlias = Callable[[int, Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor, Tensor]]
"""(pass, residual, features, hidden or None) to (waveform, image, gains, hidden).

The residual and the waveform are complex, `[batch, N]`, and the image `[batch, N / IMAGE_FOLD]`.
The others are `[batch, channels, N / FOLD]`.
"""


class Regrouping:
    """Averages a sequence over spans that need not be whole items."""

    def __init__(self, edges: Array, count: int, backend: Backend) -> None:
        """`edges` are in items, of which there are `count`."""
        middles, width = (edges[1:] + edges[:-1]) / 2, max(round(edges[1] - edges[0]), 1)
        self._low = np.rint(middles - width / 2).astype(int).clip(0, count - 1)
        self._high = np.minimum(self._low + width, count) if width > 1 else None
        self._backend, self._sizes = backend, (width, len(middles), count)

    def table(self) -> Array:
        """As the kernels take it."""
        return np.concatenate([self._sizes, self._low], dtype=np.int32)

    def __call__(self, values: Tensor) -> Tensor:
        backend = self._backend
        if self._high is None:
            return backend.take(values, self._low)
        sums = backend.pad(backend.xp.cumsum(values, -1), 1, 0)
        spans = backend.take(sums, self._high) - backend.take(sums, self._low)
        return spans * backend.constant(1 / (self._high - self._low))


class Regroupings(NamedTuple):
    """Between a modem's periods and the network's steps."""

    to_periods: Regrouping
    image_to_periods: Regrouping
    to_steps: Regrouping

    @staticmethod
    def of(modem: Any, duration: float, backend: Backend) -> "Regroupings":
        steps = modem.count // FOLD
        step_edges = (FOLD * np.arange(steps + 1) - modem.edges[0]) / duration
        return Regroupings(
            Regrouping(modem.edges / FOLD, steps, backend),
            Regrouping(modem.edges / IMAGE_FOLD, modem.count // IMAGE_FOLD, backend),
            Regrouping(step_edges, modem.periods, backend),
        )


class ShortTime:
    """Spectra of `count` values through sine windows that overlap by half, DC in the middle."""

    def __init__(self, hop: int, count: int, backend: Backend) -> None:
        self._hop, self._count, self._backend, time = hop, count, backend, np.arange(2 * hop)
        self.window = backend.constant(np.sin(np.pi * (time + 0.5) / len(time)) * (-1) ** time)

    def spectra(self, values: Tensor) -> Tensor:
        """`[batch, frames, 2 hop]`."""
        backend, hop = self._backend, self._hop
        halves = backend.pad(values, hop, hop + -self._count % hop).reshape(len(values), -1, hop)
        frames = backend.xp.concatenate([halves[:, :-1], halves[:, 1:]], -1)
        return backend.fft.fft(frames * self.window)

    def inverse(self, spectra: Tensor) -> Tensor:
        return self.overlap_added(self._backend.fft.ifft(spectra) * self.window)

    def overlap_added(self, frames: Tensor) -> Tensor:
        added = frames[:, 1:, : self._hop] + frames[:, :-1, self._hop :]
        return added.reshape(len(frames), -1)[:, : self._count]


def _neighbourhood(values: Tensor, backend: Backend) -> Tensor:
    """The mean of `[batch, frames, bins]` over neighbours in both."""
    xp, count, near = backend.xp, values.shape[1], WHITENING_FRAMES // 2
    wide = xp.concatenate([values[..., :1], values, values[..., -1:]], -1)
    across = 2 * values + wide[..., :-2] + wide[..., 2:]
    edge = [across[:, :1]] * near, [across[:, -1:]] * near
    wide = xp.concatenate([*edge[0], across, *edge[1]], 1)
    threes = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]
    return (threes[:, :count] + threes[:, 3:-3] + threes[:, 6:]) * (1 / (4 * WHITENING_FRAMES))


def whitened(errors: Tensor, carriers: int, backend: Backend) -> tuple[Tensor, Tensor]:
    """Symbol errors divided by their own local spectrum, and the precision that this gives each."""
    batch, count = errors.shape
    if carriers > 1:
        grid = backend.detach(errors).reshape(batch, -1, carriers)
        weights = 1 / (_neighbourhood(squared(grid), backend) + LEAST_NOISE).reshape(batch, -1)
        return errors * weights, weights
    short_time = ShortTime(WHITENING_HOP, count, backend)
    spectra = short_time.spectra(errors)
    noise = _neighbourhood(squared(backend.detach(spectra)), backend) * (1 / WHITENING_HOP)
    weights = 1 / (noise + LEAST_NOISE)
    shares = weights.mean(-1)[..., None] * (short_time.window * short_time.window)
    return short_time.inverse(spectra * weights), short_time.overlap_added(shares)


def describing_features(waveform: Waveform) -> list[float]:
    """All that the network is told of the waveform."""
    points, several = waveform.constellation.values, waveform.carriers > 1
    return [
        math.log2(waveform.symbol_length) / 2 - 1.2,
        math.log2(waveform.duration) / 4 if several else 0,
        waveform.bits_per_symbol - 2,
        float(abs(np.mean(points**2))),
        float(np.mean(abs(points) ** 4) - 1) * 3,
    ]


def detect(
    mixture: Tensor, waveform: Waveform, modem: Any, network: Network, passes: int, backend: Backend
) -> tuple[Tensor, Tensor]:
    """The SOI's estimate and LLRs, from a complex mixture of `[batch, N]` in whole steps."""
    xp, (batch, count), constellation = backend.xp, mixture.shape, waveform.constellation
    steps, carriers, shape = count // FOLD, waveform.carriers, (batch, modem.periods, -1)
    to_periods, image_to_periods, to_steps = Regroupings.of(modem, waveform.duration, backend)
    told = np.array(describing_features(waveform))[:, None]
    told = backend.constant(np.broadcast_to(told, (batch, len(told), steps)))

    zeros = backend.constant(np.zeros((batch, modem.symbol_count))).reshape(shape)
    mean = evidence = correction = backend.complex(zeros, zeros)
    residual, hidden, precision, variance = mixture, None, zeros, zeros + 1
    for index in range(passes):
        errors = modem.demodulate(residual)
        linear, weight = (one.reshape(shape) for one in whitened(errors, carriers, backend))
        powers = [squared(errors).reshape(shape), squared(linear) / (weight * weight), 1 / weight]
        powers += [squared(correction), variance]
        levels = xp.stack([backend.detach(one).mean(-1) for one in powers], 1)
        features = xp.concatenate([to_steps(0.4 * xp.log(levels + 0.03)), told], 1)

        wave, image, gains, hidden = network(index, residual, features, hidden)
        gains, image = to_periods(gains)[..., None], image_to_periods(image)[..., None]
        keep, trust, restore, feed, mirror, sharpen, square = (gains[:, i] for i in range(GAINS))
        correction = modem.demodulate(wave).reshape(shape)
        # The terms in the mean put back what was subtracted, and are the Onsager correction.
        evidence = keep * evidence + 2 * correction + trust * linear
        evidence = evidence + (restore * weight + feed) * mean + (mirror * image) * mean.conj()
        precision = keep * precision + trust * weight + sharpen
        improper = (square * image).reshape(batch, -1) if carriers == 1 else None
        probabilities = constellation.posterior(
            evidence.reshape(batch, -1), precision.reshape(batch, -1), backend, improper
        )
        mean, variance = (
            one.reshape(shape) for one in constellation.moments(probabilities, backend)
        )
        estimate = modem.modulate(mean.reshape(batch, -1))
        residual = mixture - estimate
    return estimate, constellation.bit_llr(probabilities[..., : modem.whole], backend)
