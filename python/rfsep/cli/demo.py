"""Mix an SOI with generated interference in a GNU Radio flowgraph, separate it, and measure."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.cli import options
from rfsep.emitters.sources import open_source, reading_options
from rfsep.evaluation import plots, tables
from rfsep.evaluation.results import Results, Settings
from rfsep.evaluation.snapshot import Snapshot
from rfsep.evaluation.summary import summarise
from rfsep.files import atomic_write, check_outputs
from rfsep.separators import open_separator
from rfsep.waveforms import FRAME, get_waveform

METHODS = ["none", "lmmse", "fast", "general"]
FRAMES = 100


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--soi", choices=("qpsk", "ofdm"), default="qpsk")
    add("--interference", default="gen:video:45", metavar="REC", help="(default: %(default)s)")
    add("--sinr", type=float, default=-18, metavar="DB", help="(default: %(default)s)")
    add("--out", type=Path, default="demo.png", help="the picture (default: %(default)s)")
    options.add_device(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> None:
    from gnuradio.rfsep.flowgraphs.comparison import Comparison, first_frame, run_to_end

    waveform, sinr_db = get_waveform(arguments.soi), arguments.sinr
    settings = Settings(waveform.name, [arguments.interference], METHODS, [sinr_db], FRAMES)
    interference = open_source(arguments.interference, **reading_options(arguments))
    check_outputs([arguments.out], interference.files)
    separators = {name: open_separator(name, waveform, arguments.device) for name in METHODS}
    scene = waveform, interference, separators, sinr_db
    graph = Comparison(*scene, FRAMES, seed=0, frames=False)
    run_to_end(graph)
    results = Results(
        settings, waveform.bit_count(FRAME), "", "", {}, [], {sinr_db: graph.counts()}
    )

    print(f"{waveform.name} under {interference.name} at {sinr_db:g} dB SINR\n")
    rows = [["method", "BER", "errors", "MSE dB", "MS/s"]]
    for point in summarise(results).points:
        name = "matched filter" if point.method == "none" else point.method
        rate = tables.rate_cell(point.megasamples_per_second)
        rows.append(
            [name, tables.ber_cell(point), f"{point.errors:,}", f"{point.mse_db:.1f}", rate]
        )
    print(tables.table(rows))

    truth, mixture, estimates = first_frame(Comparison(*scene, 2, seed=0, frames=False))
    signals = {"mixture": mixture} | {name: estimates[name] for name in METHODS[1:]}
    with atomic_write(arguments.out) as file:
        file.write(
            plots.render(plots.before_and_after, Snapshot(sinr_db, waveform, truth, signals), "png")
        )
    print(f"\nWrote {arguments.out}")
