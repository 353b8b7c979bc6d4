"""What speed is measured against: the paper's networks, and the machine's matrix-product peak."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from rfsep.networks.export import export_model
from rfsep.networks.model import Model, build_model
from rfsep.separators.runtime import open_session
from rfsep.threads import calls_per_second, core_count
from rfsep.waveforms import FRAME, WAVEFORMS

WINDOW = FRAME // 4  # on a CPU, where a whole frame takes seconds and is no faster for each sample


def flops_per_sample(model: Model) -> float:
    """Of its matrix products and convolutions."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.network.eval()(*model.inputs(torch.ones(1, 5120, 2), WAVEFORMS["qpsk"], 0))
    return float(counter.get_total_flops()) / 5120


def paper_size(architecture: str) -> Model:
    """Untrained, which makes no difference to speed."""
    return build_model(architecture, {}, WAVEFORMS["qpsk"])


def onnx_rate(model: Model, seconds: float) -> tuple[float, str]:
    """Samples a second on the CPU, with no overlap, with the cores on one window or on one each."""
    cores = core_count()

    def trials(path: Path) -> Iterator[tuple[float, str]]:
        for batch, inside, beside in {(1, cores, 1), (1, 1, min(cores, 16))}:
            session = open_session(path, None, {"batch": batch, "samples": WINDOW}, inside)
            feed = {"mixture": np.ones((batch, WINDOW, 2), np.float32)}
            calls = calls_per_second(lambda s=session, f=feed: s.run(None, f), beside, seconds)  # type: ignore[misc]
            yield calls * batch * WINDOW, f"batch {batch}, {beside} x {inside} threads"

    with tempfile.TemporaryDirectory() as folder:
        export_model(model, path := Path(folder) / "model.onnx")
        return max(trials(path))


def starter_kit_rate(device: torch.device, seconds: float) -> float:
    """The paper's WaveNet as its kit runs it: eager PyTorch, float32, a frame at a time."""
    length = WINDOW if device.type == "cpu" else FRAME
    network, frame = paper_size("wavenet").network.to(device).eval(), torch.ones(1, length, 2)

    def call() -> None:
        with torch.no_grad():
            network(frame.to(device))[0].cpu()

    return length * calls_per_second(call, 1, seconds)


def peak_flops(seconds: float) -> float:
    """A float32 product that stays in cache, in ONNX Runtime, on every core."""
    rows, size = 512, 256
    model = paper_size("wavenet")

    class Product(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.matrix = torch.nn.Parameter(torch.ones(size, size))

        def forward(self, x: torch.Tensor) -> tuple[torch.Tensor]:
            return (x.reshape(-1, size) @ self.matrix,)

    with tempfile.TemporaryDirectory() as folder:
        export_model(Model(Product(), model.info), path := Path(folder) / "product.onnx")
        session = open_session(path, None, {"batch": 1, "samples": rows * size // 2})
    feed = {"mixture": np.ones((1, rows * size // 2, 2), np.float32)}
    return (
        2
        * rows
        * size**2
        * calls_per_second(lambda: session.run(None, feed), core_count(), seconds)
    )
