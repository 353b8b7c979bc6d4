"""From a model file to the kernels, if they compute what its graph does."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rfsep.arrays import Array, Samples, power
from rfsep.errors import RfsepError

log = logging.getLogger(__name__)

Network = TypeVar("Network")

AGREEMENT = 1e-6  # the power of the difference, over that of the graph's output


def onnx_weights(path: Path) -> dict[str, Array]:
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    weights = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
    for node in graph.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def trial_window(length: int) -> Samples:
    """Noise under a chirp, so that every view of the residual counts."""
    noise = np.random.default_rng(0).standard_normal(2 * length).view(complex)
    chirp = 8 * np.exp(0.2j * np.arange(length) ** 2 / length)
    return np.asarray(0.7 * noise + chirp, np.complex64)[None]


def in_kernels(
    path: Path,
    build: Callable[[dict[str, Array]], Network],
    graph: Any,
    trial: Callable[[Any], Sequence[Array | None]],
) -> Network | None:
    """None for a size that the kernels lack, or a graph that has been quantised or edited."""
    try:
        network = build(onnx_weights(path))
        for ours, theirs in zip(trial(network), trial(graph), strict=True):
            if (
                ours is None
                or theirs is None
                or not power(ours - theirs) <= AGREEMENT * power(theirs)
            ):
                raise ValueError("its graph computes something else")
    except (ArithmeticError, LookupError, TypeError, ValueError, RfsepError) as error:
        log.debug("The kernels cannot run %s: %r", path.name, error)
        return None
    return network
