"""Clean a recording whose SOI is synchronised and at its nominal power, as in the RF Challenge.

A two-dimensional .npy is a stack of independent frames, and gives stacks back. For a capture
from a radio, use rfsep receive.
"""

import logging
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.cli import files, options
from rfsep.errors import RfsepError
from rfsep.receiver.guard import SyncGuard
from rfsep.separators import Stream

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="SigMF, raw IQ, WAV, .npy or HDF5")
    parser.add_argument("out", type=Path, metavar="OUT", help=".sigmf-data, .cf32, .cf64 or .npy")
    options.add_soi(parser)
    files.add_arguments(parser)
    parser.add_argument(
        "--no-check-sync", action="store_true", help="go on even if the SOI seems unsynchronised"
    )


def run(arguments: Namespace) -> None:
    recording, separator = files.open_inputs(arguments)
    waveform, width = separator.waveform, recording.parts[0].length if recording.is_stack else None
    if waveform and (width or len(recording)) < waveform.period:
        raise RfsepError(f"{recording.name} is too short: a symbol takes {waveform.period} samples")
    want_llr = bool(arguments.bits or arguments.llr)
    stream = Stream(separator, width or arguments.window, frames=recording.is_stack, llr=want_llr)
    guard = SyncGuard(separator)
    widths = width, waveform.bit_count(width) if width and waveform else None
    began = time.perf_counter()
    with files.open_outputs(arguments, recording, widths) as write:
        for chunk in stream.run(files.read_with_progress(recording)):
            if not arguments.no_check_sync:
                guard.check(chunk)
            write(chunk.estimate, chunk.llr)
    files.report_bad_samples(stream.load)
    if guard.found is False:
        log.warning(
            "Warning: no %s signal could be found. It may be too weak, or --soi may be wrong",
            arguments.soi,
        )
    print(
        f"Wrote {arguments.out}: {len(recording):,} samples in {time.perf_counter() - began:.1f} s"
    )
