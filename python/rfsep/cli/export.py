"""Turn a training checkpoint, or the RF Challenge's WaveNet weights.pt, into an ONNX model.

Nothing in the file is executed.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.errors import RfsepError
from rfsep.files import check_output
from rfsep.waveforms import WAVEFORMS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT")
    add("out", type=Path, metavar="OUT.onnx")
    add(
        "--soi",
        choices=WAVEFORMS,
        default="qpsk",
        help="that a weights.pt was trained for (default: qpsk)",
    )
    add("--dilation-cycle", type=int, default=10, help="of a weights.pt (default: 10)")


def run(arguments: Namespace) -> None:
    from rfsep.networks.model import load_model
    from rfsep.training.export import export_model

    if not arguments.checkpoint.is_file():
        raise RfsepError(f"{arguments.checkpoint}: no such file")
    check_output(arguments.out, [arguments.checkpoint])
    model = load_model(arguments.checkpoint, WAVEFORMS[arguments.soi], arguments.dilation_cycle)
    export_model(model, arguments.out)
    info = model.info
    print(
        f"Wrote {arguments.out}: {info.architecture} for {info.soi}, {info.parameters:,} parameters"
    )
