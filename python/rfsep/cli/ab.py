"""Give several separators the same mixtures over a range of SINRs, and write a report.

The matched filter alone (none) is always included. Ctrl-C keeps the finished SINRs, and the same
command resumes. The field protocol is --snr 20 --stream; without those, it is the RF Challenge's.
"""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from rfsep.cli import options
from rfsep.evaluation import tables
from rfsep.evaluation.conclusion import conclusion
from rfsep.evaluation.folder import Folder
from rfsep.evaluation.results import Results, Settings
from rfsep.evaluation.summary import Summary, summarise

log = logging.getLogger(__name__)

SNAPSHOT_SINR_DB = -18  # the paper's headline


def add_arguments(parser: ArgumentParser) -> None:
    options.add_soi(parser)
    options.add_interference(parser)
    options.add_methods(parser, "lmmse and auto")
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="for report.html and the results")
    options.add_sinr(parser)
    options.add_frames(parser)
    add(
        "--snr",
        dest="snr_db",
        type=float,
        metavar="DB",
        help="add white noise this far below the SOI",
    )
    add(
        "--stream",
        action="store_true",
        help="play the recording through, not as independent frames",
    )
    add("--stop-errors", type=int, metavar="N", help="leave an SINR once every method has N errors")
    add("--shift", type=float, default=0.0, help="move the interferer, in cycles a sample")
    add("--centre", action="store_true", help="first move its spectrum to zero, as the paper does")
    add("--overwrite", action="store_true", help="start again, even if DIR holds results")
    options.add_seed(parser)
    options.add_device(parser)
    options.add_reading(parser)


def compare(
    settings: Settings, out: Path, device: str, command: str, overwrite: bool
) -> tuple[Results, Summary]:
    from gnuradio.rfsep.flowgraphs.sweep import Sweep

    sweep = Sweep(settings, device, command)
    results = sweep.results
    for warning in results.warnings:
        log.warning("Warning: %s", warning)
    folder = Folder(out, sweep.files)
    if not overwrite:
        folder.resume(results)
    if results.points:
        log.info("%d of the SINRs are already in %s", len(results.sinrs_db), out)
    try:
        sweep.run(lambda: folder.save_progress(results))
    except KeyboardInterrupt:
        log.info("Stopped after %d SINRs. The same command resumes.", len(results.sinrs_db))
        raise

    from rfsep.evaluation.report import write_report

    summary = summarise(results)
    shown = min(results.sinrs_db, key=lambda sinr_db: abs(sinr_db - SNAPSHOT_SINR_DB))
    write_report(folder, results, summary, sweep.snapshot(shown))
    return results, summary


def run(arguments: Namespace) -> None:
    arguments.methods = list(dict.fromkeys(["none", *(arguments.method or ["lmmse", "auto"])]))
    arguments.sinrs_db = arguments.sinr
    settings = Settings(
        **{field.name: getattr(arguments, field.name) for field in fields(Settings)}
    )
    results, summary = compare(
        settings, arguments.out, arguments.device, arguments.command, arguments.overwrite
    )
    for rows in (tables.point_rows, tables.method_rows):
        print(tables.table(rows(summary)), end="\n\n")
    print(*conclusion(summary, results.sample_rate), sep="\n")
    print(f"Wrote {arguments.out / 'report.html'}")
