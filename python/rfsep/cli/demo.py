"""Mix an SOI with generated interference in a GNU Radio flowgraph, separate it, and measure.

By default it does so twice: under FM video, which a network removes by its constant envelope, and
under a 5G-like downlink, which is demodulated and subtracted.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.cli import options
from rfsep.emitters.sources import open_source, reading_options
from rfsep.evaluation import plots, tables
from rfsep.evaluation.results import Results, Settings
from rfsep.evaluation.scores import UNSCORED
from rfsep.evaluation.snapshot import Snapshot
from rfsep.evaluation.summary import summarise
from rfsep.files import atomic_write, check_outputs
from rfsep.recordings import Recording
from rfsep.separators import Separator, open_separator
from rfsep.waveforms import FRAME, Waveform, get_waveform

INTERFERERS = ["gen:video:45", "gen:nr:86"]
METHODS = ["none", "lmmse", "general", "auto"]
FRAMES, SNR_DB = 24, 20


def add_arguments(parser: ArgumentParser) -> None:
    options.add_soi(parser, recordings=False)
    add = parser.add_argument
    add("--interference", metavar="REC", help=f"(default: {' and '.join(INTERFERERS)})")
    add("--sinr", type=float, default=-18, metavar="DB", help="(default: %(default)s)")
    add("--out", type=Path, default="demo.png", help="the picture (default: %(default)s)")
    options.add_device(parser)
    options.add_reading(parser)


def _show(
    waveform: Waveform, interference: Recording, separators: dict[str, Separator], sinr_db: float
) -> bytes:
    """Prints the table, and returns the picture."""
    from gnuradio.rfsep.flowgraphs.comparison import Comparison, first_frame, run_to_end

    interference.require(FRAME + 2 * UNSCORED)
    count = min(FRAMES, (max(part.length for part in interference.parts) - 2 * UNSCORED) // FRAME)
    scene = waveform, interference, separators, sinr_db
    run_to_end(graph := Comparison(*scene, count, seed=0, frames=False, snr_db=SNR_DB))
    settings = Settings(waveform.name, [interference.name], METHODS, [sinr_db], count)
    results = Results(
        settings, waveform.bit_count(FRAME), "", "", {}, [], {sinr_db: graph.counts()}
    )

    print(f"{waveform.name} under {interference.name} at {sinr_db:g} dB SINR, and {SNR_DB} dB SNR")
    print(f"auto found {graph.separators['auto'].interferer()}\n")
    rows = [["method", "BER", "errors", "MSE dB", "MS/s"]]
    for point in summarise(results).points:
        name = tables.labels(METHODS)[point.method]
        rate = tables.rate_cell(point.megasamples_per_second)
        rows.append(
            [name, tables.ber_cell(point), f"{point.errors:,}", f"{point.mse_db:.1f}", rate]
        )
    print(tables.table(rows), end="\n\n")

    truth, mixture, estimates = first_frame(
        Comparison(*scene, 1, seed=0, frames=False, snr_db=SNR_DB)
    )
    signals = {interference.name: mixture} | {name: estimates[name] for name in METHODS[1:]}
    snapshot = Snapshot(sinr_db, waveform, truth, signals, UNSCORED, interference.sample_rate)
    return plots.render(plots.before_and_after, snapshot, "png")


def run(arguments: Namespace) -> None:
    waveform = get_waveform(arguments.soi)
    names = [arguments.interference] if arguments.interference else INTERFERERS
    interferers = [open_source(name, **reading_options(arguments)) for name in names]
    check_outputs([arguments.out], interferers[0].files)
    separators = {name: open_separator(name, waveform, arguments.device) for name in METHODS}
    pictures = [_show(waveform, one, separators, arguments.sinr) for one in interferers]
    with atomic_write(arguments.out) as file:
        file.write(plots.stacked_png(pictures))
    print(f"Wrote {arguments.out}")
