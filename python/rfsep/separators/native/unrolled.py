"""The unrolled detector and the canceller's passes. Their modems stay in Python."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples
from rfsep.dsp import kernels
from rfsep.errors import RfsepError
from rfsep.separators.band_passes import describing_feature
from rfsep.separators.base import Separation
from rfsep.separators.native.folded import LEVELS
from rfsep.separators.native.modems import window_modem
from rfsep.separators.native.tape import Layer, listed, tape
from rfsep.separators.unrolled import (
    DILATIONS,
    FEATURES,
    FOLD,
    GAINS,
    IMAGE_FOLD,
    Gains,
    Regroupings,
    describing_features,
)
from rfsep.waveforms import Modem, Waveform
from rfsep.waveforms.band import Band

LONGEST_TILE = 48  # steps that a kernel takes at a time


class UnrolledPasses:
    """A `Network` for one window at a time. Its `hidden` has a layout of its own."""

    def __init__(
        self, weights: dict[str, Array], options: dict[str, Any], start: Gains, scale: Gains
    ) -> None:
        self._weights, self._channels = weights, options["channels"]
        self._tapes = [self._taped(index, start, scale) for index in range(options["passes"])]

    def _taped(self, index: int, start: Gains, scale: Gains) -> Floats:
        channels = self._channels

        def layer(
            name: str, inputs: int = channels, outputs: int = channels, taps: int = 1
        ) -> Layer:
            weights = self._weights[f"one_pass.{name}.weights.{index}"]
            biases = self._weights[f"one_pass.{name}.biases"][index]
            return Layer(weights.reshape(outputs, taps, inputs), biases.reshape(outputs))

        layers = [
            tape(
                layer(f"layers.{depth}.value", taps=3).taped(dilation),
                *(layer(f"layers.{depth}.{name}").taped() for name in ("gate", "output")),
            )
            for depth, dilation in enumerate(DILATIONS)
        ]
        factors = np.r_[[2] * 2 * FOLD, 4, 4, scale]
        head = layer("head", outputs=len(factors)).scaled(factors, factors)
        head.biases[-GAINS:] += start
        stem = layer("stem", 4 * FOLD + LEVELS + 1 + FEATURES)
        return tape(stem.taped(), listed(layers), listed([]), head.taped())

    def __call__(
        self, index: int, residual: Samples, features: Array, hidden: Array | None
    ) -> tuple[Array, Array, Array, Array]:
        steps = residual.shape[1] // FOLD
        if hidden is None:
            hidden = np.zeros((self._channels, steps + LONGEST_TILE), np.float32)
        wave, image = (np.empty((1, steps * n), np.complex64) for n in (FOLD, FOLD // IMAGE_FOLD))
        gains = np.empty((1, GAINS, steps), np.float32)
        given = np.ascontiguousarray(residual, "F"), np.ascontiguousarray(features, "f")
        results = hidden, hidden.shape[1], wave, image, gains
        kernels.call("unrolled_pass", self._tapes[index], steps, *given, *results)
        return wave, image, gains, hidden

    def detect(self, mixture: Samples, waveform: Waveform, start: int) -> Separation:
        """As `unrolled.detect`."""
        mixture = np.ascontiguousarray(mixture, np.complex64)
        modem = window_modem(waveform, start, mixture.shape[1])
        count, constellation = modem.symbol_count, waveform.constellation
        gains_to, image_to, to_steps = _tables(modem, waveform)
        features = _features(modem, describing_features(waveform))
        state = np.zeros((7, count), np.float32)
        state[-1] = 1  # the variance
        mean, correction = np.zeros((2, 1, count), np.complex64)
        points = constellation.values
        probabilities = np.empty((1, len(points), count), np.float32)
        residual, hidden, symbols = mixture, None, (state, waveform.carriers)
        for index in range(len(self._tapes)):
            errors = modem.demodulate(residual)
            kernels.call("describe_symbols", *symbols, errors, correction, to_steps, features)
            wave, image, gains, hidden = self(index, residual, features, hidden)
            correction = modem.demodulate(wave)
            evidence = correction, gains, gains_to, image, image_to
            kernels.call(
                "decide_symbols", *symbols, *evidence, points, len(points), probabilities, mean
            )
            estimate = modem.modulate(mean)
            residual = mixture - estimate
        return Separation(estimate, constellation.bit_llr(probabilities[..., : modem.whole], NUMPY))

    def band_estimates(self, mixture: Samples, band: Band) -> Iterator[Samples]:
        """As `band_passes.estimates`."""
        modem, (gains_to, image_to, to_steps) = _band_layout(band, mixture.shape[1])
        features = _features(modem, [describing_feature(band)])
        state = np.zeros((5, 1, modem.symbol_count), np.complex64)
        state[0] = state[-1] = modem.demodulate(mixture)  # the errors, and what was received
        mean = state[1]
        residual, hidden, correction = mixture, None, np.zeros_like(mean)
        for index in range(len(self._tapes)):
            kernels.call("describe_band", state, correction, to_steps, features)
            wave, image, gains, hidden = self(index, residual, features, hidden)
            correction = modem.demodulate(wave)
            kernels.call("descend_band", state, correction, gains, gains_to, image, image_to)
            yield (estimate := modem.modulate(mean))
            residual = mixture - estimate


def _tables(modem: Modem, waveform: Waveform) -> list[Array]:
    if modem.count % FOLD or not modem.count:
        raise RfsepError(f"windows must be a multiple of {FOLD} samples, not {modem.count}")
    return [one.table() for one in Regroupings.of(modem, waveform.duration, NUMPY)]


@lru_cache(4)
def _band_layout(band: Band, count: int) -> tuple[Modem, list[Array]]:
    return (modem := band.basis.modem(0, count)), _tables(modem, band.basis)


def _features(modem: Modem, told: list[float]) -> Floats:
    """With the last rows filled in."""
    features = np.empty((1, FEATURES, modem.count // FOLD), np.float32)
    features[0, -len(told) :] = np.array(told)[:, None]
    return features
