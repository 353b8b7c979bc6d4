"""Sizes and weights as one array of floats, in the order in which the kernels read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rfsep.arrays import Array, Floats

MOST_STEPS = 48  # that a layer may reach each way


def tape(*parts: ArrayLike) -> Floats:
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32, casting="unsafe")


def listed(items: Sequence[Floats]) -> Floats:
    return tape(len(items), *items)


class Layer(NamedTuple):
    weights: Array
    """`[outputs, taps, inputs]`. The middle tap is at the output's own step."""
    biases: Array

    def scaled(self, weights: ArrayLike, biases: ArrayLike) -> "Layer":
        """By one factor, or by one for each output."""
        return Layer(self.weights * np.reshape(weights, (-1, 1, 1)), self.biases * biases)

    def taped(self, dilation: int = 1) -> Floats:
        return tape(self.weights.shape, dilation, self.weights, self.biases)


def stacked(layers: Sequence[Layer]) -> Layer:
    """One layer with the outputs of all, which share their inputs."""
    return Layer(*map(np.concatenate, zip(*layers, strict=True)))


def summed(layers: Sequence[Layer]) -> Layer:
    """One layer with the inputs of all, whose outputs are added."""
    weights, biases = zip(*layers, strict=True)
    return Layer(np.concatenate(weights, -1), np.sum(biases, 0))


def matrix_layer(matrix: Array, taps: int = 1) -> Floats:
    """For `steps @ matrix`, where `steps` are `taps` of them, end to end."""
    outputs = matrix.shape[1]
    return Layer(matrix.T.reshape(outputs, taps, -1), np.zeros(outputs)).taped()
