"""Train a separator on an interferer, and write it as a self-describing ONNX file.

Ctrl-C or a kill loses at most 20 seconds: the same command resumes. Start it with torchrun
(-m rfsep train ...) to use several GPUs or machines.
"""

import logging
import os
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from rfsep.cli import options
from rfsep.errors import RfsepError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_soi(parser)
    options.add_interference(parser, required=False)
    add = parser.add_argument
    add(
        "--mixture",
        metavar="REC",
        help="in place of --interference: a radio's capture in which the SOI is on",
    )
    add("--out", required=True, type=Path, metavar="MODEL.onnx")
    add("--from", dest="start", metavar="MODEL", help="a model, or none (default: general)")
    add(
        "--arch",
        metavar="A[:KEY=N,...]",
        help="start afresh with unrolled, band, folded, wavenet, unet, demucs, or your own "
        "nn.Module as FILE.py:CLASS; docs/training.md lists the keys",
    )
    add("--optimiser", choices=("muon", "adam"), help="the paper's is adam (default: muon)")
    add(
        "--loss",
        choices=("db", "mse"),
        help="the paper's is mse (default: db, which weighs all SINRs alike)",
    )
    add("--minutes", type=float, default=5, help="time to train for (default: 5)")
    add("--steps", type=int, help="train for this many steps instead; a seed then repeats exactly")
    add("--batch", type=int, help="mixtures a step, on each process (default: 8; 64 on a GPU)")
    add("--crop", type=int, help="samples a mixture (default: 5120; 10240 on a GPU)")
    add(
        "--learning-rate",
        type=float,
        help="at its peak (default: 0.002; 0.005 when starting afresh)",
    )
    options.add_seed(parser)
    options.add_device(parser)
    options.add_reading(parser)
    parser.epilog = "@FILE stands for the options in a recipe file, such as those in models/."


def expand(argv: list[str]) -> list[str]:
    return [word for one in argv for word in (_recipe(Path(one[1:])) if one[:1] == "@" else [one])]


def _recipe(path: Path) -> list[str]:
    try:
        words = shlex.split(path.read_text("utf-8-sig"), comments=True)
    except ValueError as error:
        raise RfsepError(
            f"{path} must be UTF-8 text, with options as a shell takes them: {error}"
        ) from error
    return [word for word in words if word.strip()]  # less any backslash that ended a line


def _architecture(text: str | None) -> tuple[str | None, dict[str, float]]:
    file, separator, rest = (text or "").rpartition(".py:")
    name, _, listed = rest.partition(":")
    name = file + separator + name
    try:
        pairs = [pair.split("=") for pair in listed.split(",") if pair]
        return name or None, {key.strip(): float(n) if "." in n else int(n) for key, n in pairs}
    except ValueError as error:
        raise RfsepError(
            f"--arch takes the form wavenet:channels=32,layers=8, not {text!r}"
        ) from error


def run(arguments: Namespace) -> None:
    from rfsep.evaluation.tables import score_table
    from rfsep.training.recipe import Recipe

    if arguments.out.suffix != ".onnx":
        raise RfsepError(f"--out must end in .onnx, not {arguments.out.name!r}")
    arguments.architecture, arguments.options = _architecture(arguments.arch)
    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})

    # Threads that spin while they wait take ten times as long on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    log.info("Loading PyTorch and the recordings")
    from rfsep.training.train import train

    if scores := train(recipe, arguments.out, arguments.device):
        print(
            f"On validation data, from -30 to 0 dB SINR (lower is better):\n\n{score_table(scores)}"
        )
        print(f"\nWrote {arguments.out}")
