"""A model to a self-describing ONNX file."""

import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from rfsep.files import atomic_write
from rfsep.networks.model import Model
from rfsep.networks.unrolled import Passes
from rfsep.separators.model_info import METADATA_KEY
from rfsep.separators.unrolled import FEATURES, FOLD
from rfsep.separators.unrolled_model import INPUTS, OUTPUTS

OPSET = 18


class _OnePass(nn.Module):
    """The unrolled network's weights under their own names, with one pass for a `forward`."""

    def __init__(self, network: Passes) -> None:
        super().__init__()
        self.one_pass = network.one_pass

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.one_pass(*inputs)


def _graph(model: Model) -> tuple[nn.Module, tuple[Any, ...], list[str], list[str], dict[str, Any]]:
    """What to trace, an input for it, the names of its inputs and outputs, and their free axes."""
    network = model.network.cpu().eval()
    if isinstance(network, Passes):
        steps = {0: "batch", 2: "steps"}
        axes = dict.fromkeys(["features", "hidden", "gains", "next_hidden"], steps)
        axes |= {name: {0: "batch", 1: "pairs"} for name in ("residual", "waveform")}
        axes |= {"image": {0: "batch", 1: "cells"}}
        hidden = torch.ones(2, network.options["channels"], 32)
        given = torch.tensor(0), torch.ones(2, 64 * FOLD), torch.ones(2, FEATURES, 32), hidden
        return _OnePass(network), given, [*INPUTS], [*OUTPUTS], axes
    mixture = torch.ones(2, 2 * max(model.info.granule, 128), 2)
    with torch.no_grad():
        outputs = ["soi", "llr"][: len(network(mixture))]
    lengths = {"mixture": "samples", "soi": "samples", "llr": "bits"}
    axes = {name: {0: "batch", 1: lengths[name]} for name in ["mixture", *outputs]}
    return network, (mixture,), ["mixture"], outputs, axes


def export_model(model: Model, path: Path) -> None:
    """The weights keep their names and shapes, so that training can go on from the file."""
    network, example, inputs, outputs, axes = _graph(model)
    traced = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it takes a second where the new one takes many.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            example,
            traced,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    proto = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(proto, {METADATA_KEY: model.info.to_json()})
    with atomic_write(path) as file:
        file.write(proto.SerializeToString())
