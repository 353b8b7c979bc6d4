"""Turn a training checkpoint, or the RF Challenge's WaveNet weights.pt, into an ONNX model.

Nothing in the file is executed.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.errors import RfsepError
from rfsep.files import check_outputs
from rfsep.separators.model_kinds import refuse_other_kinds
from rfsep.waveforms import get_waveform


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT")
    add("out", type=Path, metavar="OUT.onnx")
    add("--soi", default="qpsk", help="the waveform of a weights.pt (default: qpsk)")
    add("--dilation-cycle", type=int, help="of a WaveNet whose file does not state it")


def run(arguments: Namespace) -> None:
    from rfsep.networks.export import export_model
    from rfsep.networks.model import load_model

    refuse_other_kinds(arguments.checkpoint)
    if not arguments.checkpoint.is_file():
        raise RfsepError(f"{arguments.checkpoint}: no such file")
    check_outputs([arguments.out], [arguments.checkpoint])
    model = load_model(arguments.checkpoint, get_waveform(arguments.soi), arguments.dilation_cycle)
    export_model(model, arguments.out)
    info = model.info
    print(
        f"Wrote {arguments.out}: {info.architecture} for {info.soi}, {info.parameters:,} parameters"
    )
