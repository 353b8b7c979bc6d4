"""Each network in PyTorch on a GPU, against ONNX Runtime on the CPU and the starter kit's way.

It needs neither GNU Radio nor recordings.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from common import row

from rfsep.arrays import decibels, power
from rfsep.evaluation import timing
from rfsep.networks import baselines
from rfsep.networks.export import export_model
from rfsep.networks.torch_separator import torch_device
from rfsep.separators import Stream, open_separator, separate
from rfsep.threads import calls_per_second, core_count
from rfsep.waveforms import FRAME, get_waveform

SHIPPED = [
    *((name, soi) for name in ("general", "fast") for soi in ("qpsk", "ofdm")),
    ("general", "qpsk:sps=4,rolloff=0.35"),
    ("unet", "qpsk"),
    ("wavenet", "qpsk"),
]


def paper_size(architecture: str, folder: Path) -> Path:
    """With random weights, where an untrained output layer would be zero."""
    model = baselines.paper_size(architecture)
    for weights in model.network.parameters():
        if weights.ndim > 1 and not weights.any():
            torch.nn.init.normal_(weights, std=0.1)
    export_model(model, path := folder / f"paper-{architecture}.onnx")
    return path


def measure(model: str | Path, soi: str, device: str, seconds: float) -> None:
    waveform = get_waveform(soi)
    samples = timing.mixture(waveform)
    gpu, cpu = open_separator(f"torch:{model}", soi, device), open_separator(model, soi, "cpu")
    window = samples[None, :FRAME]
    ours, theirs = (separate(one, samples[: FRAME // 4])[0] for one in (gpu, cpu))
    on_cpu = timing.bare_rate(cpu, waveform, seconds)
    bare = timing.bare_rate(gpu, waveform, seconds)
    streamed = timing.library_rate(Stream(gpu), samples, max(int(seconds * bare), 4 * FRAME))
    lone_ms = 1e3 / calls_per_second(lambda: gpu.separate(window), 1, seconds / 4)
    rates = (f"{rate / 1e6:.3g}" for rate in (on_cpu, bare, streamed))
    difference_db = decibels(power(ours - theirs) / power(theirs))
    row(Path(model).stem, soi, *rates, gpu.batch, f"{lone_ms:.1f}", f"{difference_db:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=1)
    arguments = parser.parse_args()
    rates = f"MS/s on {core_count()} cores", "On the GPU", "As a stream"
    row("Model", "SOI", *rates, "Batch", "One window, ms", "From the CPU's output, dB")
    with tempfile.TemporaryDirectory() as folder:
        paper = [(paper_size(name, Path(folder)), "qpsk") for name in ("unet", "wavenet")]
        for model, soi in SHIPPED + paper:
            measure(model, soi, arguments.device, arguments.seconds)
    kit = baselines.starter_kit_rate(torch_device(arguments.device), arguments.seconds)
    print(f"The paper's WaveNet as the starter kit runs it: {kit / 1e6:.3g} MS/s")


if __name__ == "__main__":
    main()
