"""A model to a self-describing ONNX file."""

import io
import warnings
from pathlib import Path

import onnx
import torch

from rfsep.files import atomic_write
from rfsep.networks.model import Model
from rfsep.separators.model_info import METADATA_KEY

OPSET = 18


def export_model(model: Model, path: Path) -> None:
    """The weights keep their names and shapes, so that training can go on from the file."""
    network = model.network.cpu().eval()
    example = torch.ones(2, 2 * max(model.info.granule, 128), 2)
    with torch.no_grad():
        outputs = ["soi", "llr"][: len(network(example))]
    lengths = {"mixture": "samples", "soi": "samples", "llr": "bits"}
    traced = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it takes a second where the new one takes many.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (example,),
            traced,  # type: ignore[arg-type]
            input_names=["mixture"],
            output_names=outputs,
            dynamic_axes={name: {0: "batch", 1: lengths[name]} for name in ["mixture", *outputs]},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    proto = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(proto, {METADATA_KEY: model.info.to_json()})
    with atomic_write(path) as file:
        file.write(proto.SerializeToString())
