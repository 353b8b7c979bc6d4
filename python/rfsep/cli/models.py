"""List the shipped models, or show all that one model file says about itself."""

import json
from argparse import ArgumentParser, Namespace

from rfsep.cli import options
from rfsep.errors import RfsepError
from rfsep.evaluation.tables import table
from rfsep.separators.catalogue import model_path, shipped
from rfsep.separators.model_info import soi_name
from rfsep.separators.onnx_model import read_info
from rfsep.waveforms import get_waveform


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a shipped name, or a path")
    options.add_soi(parser, recordings=False)


def run(arguments: Namespace) -> None:
    if arguments.model:
        info = read_info(model_path(arguments.model, soi_name(get_waveform(arguments.soi))))
        if info is None:
            raise RfsepError(f"{arguments.model} has no rfsep metadata; it runs as a foreign model")
        print(json.dumps(json.loads(info.to_json()), indent=2))
        return
    rows = [("name", "SOI", "architecture", "parameters", "trained on")]
    for name, path in shipped():
        if info := read_info(path):
            size = ",".join(f"{key}={value}" for key, value in info.options.items())
            seen = f"{info.samples_seen / 1e6:,.0f} M generated samples"
            rows.append(
                (name, info.soi, f"{info.architecture}:{size}", f"{info.parameters:,}", seen)
            )
    print(table(rows))
