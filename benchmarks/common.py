"""What the benchmarks share. Each is a script: see docs/performance.md."""

import argparse
import subprocess
import sys
from pathlib import Path

from rfsep.evaluation.results import Settings
from rfsep.evaluation.scores import SINRS_DB
from rfsep.evaluation.summary import Summary, summarise

SOIS = ("qpsk", "ofdm")
SNR_DB = 20  # of the field protocol


def recordings_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "recordings", type=Path, help="a folder for each interferer, holding train and test"
    )
    return parser


def interferers(recordings: Path) -> list[Path]:
    return sorted(folder for folder in recordings.iterdir() if folder.is_dir())


def compare(
    soi: str,
    interference: object,
    methods: list[str],
    sinrs: tuple[int, ...] = SINRS_DB,
    frames: int = 100,
    field: bool = False,
) -> Summary:
    """As rfsep ab, without its files."""
    from gnuradio.rfsep.flowgraphs.sweep import Sweep

    protocol = {"snr_db": SNR_DB, "stream": True} if field else {}
    sweep = Sweep(Settings(soi, [str(interference)], methods, list(sinrs), frames, **protocol))
    sweep.run()
    return summarise(sweep.results)


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "rfsep", *map(str, arguments)]


def rfsep(*arguments: object) -> None:
    subprocess.run(command(*arguments), check=True, stdout=subprocess.DEVNULL)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
