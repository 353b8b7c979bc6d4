"""The `rfsep` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import logging
import os
import shlex
import signal
import sys
from collections.abc import Sequence

from rfsep import __version__
from rfsep.errors import RfsepError

# Only the chosen one is imported, so that --help is instant.
COMMANDS = {
    "demo": "mix, separate and measure, with nothing to download",
    "inspect": "say what the strongest signal in a capture is, and what can be gained",
    "cancel": "take an interferer out of a capture, for any decoder",
    "separate": "clean a synchronised recording",
    "receive": "synchronise to a radio's capture, clean it and decode it",
    "train": "train a separator on your interferer",
    "ab": "compare separators on the same mixtures, and write a report",
    "challenge": "run the RF Challenge's eight mixtures from its dataset folder",
    "score": "score an estimate against the truth",
    "export": "turn a checkpoint, or the challenge's weights.pt, into a model",
    "models": "list the shipped models, or describe a model file",
    "bench": "time the separators on this machine",
    "grc": "open GNU Radio Companion with these blocks in it",
    "doctor": "check the installation, and say how to mend it",
}
REMEDIES = {
    "gnuradio": "this command needs GNU Radio 3.10 and the blocks built for it; run rfsep doctor",
    "torch": "this command needs PyTorch: pip install torch onnx",
}


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "rfsep", description="Recover a known signal from under stronger co-channel interference."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if argv[:1] == [name]:
            module = importlib.import_module(f"rfsep.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run, command=shlex.join(["rfsep", *argv]))
            argv = getattr(module, "expand", list)(argv)
    for signed in ("--sinr", "--offset", "--shift"):
        if signed in argv[:-1]:  # argparse would take -30:0:3 or -2e5 for an option
            at = argv.index(signed)
            argv = [*argv[:at], f"{signed}={argv[at + 1]}", *argv[at + 2 :]]
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rfsep").setLevel(logging.INFO)
    for stop in (signal.SIGINT, signal.SIGTERM):  # either one cleans up and saves a checkpoint
        signal.signal(stop, signal.default_int_handler)
    try:
        arguments = _parse(list(sys.argv[1:] if argv is None else argv))
        return int(arguments.run(arguments) or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the next program has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except RfsepError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        message = REMEDIES.get(package, f"{error}; run rfsep doctor")
    print(f"rfsep: {message}", file=sys.stderr)
    return 1
