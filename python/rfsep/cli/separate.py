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
    files.add_input(parser)
    parser.add_argument(
        "out", type=Path, metavar="OUT", help=".sigmf-data, .cf32, .cf64, .npy or -"
    )
    options.add_soi(parser)
    files.add_arguments(parser)
    parser.add_argument(
        "--no-check-sync", action="store_true", help="go on even if the SOI seems unsynchronised"
    )


def run(arguments: Namespace) -> None:
    capture, separator = files.open_inputs(arguments)
    waveform, frame = separator.waveform, capture.frame_length
    if waveform and capture.recording and (frame or len(capture.recording)) < waveform.duration:
        raise RfsepError(
            f"{capture.name} is too short: a symbol takes {waveform.duration:g} samples"
        )
    want_llr = bool(arguments.bits or arguments.llr)
    stream = Stream(separator, frame or arguments.window, frames=bool(frame), llr=want_llr)
    guard = SyncGuard(separator, frames=bool(frame))
    frame_bits = waveform.bit_count(frame) if frame and waveform else None
    announced: set[str] = set()
    began = time.perf_counter()
    with files.open_outputs(arguments, capture, True, frame_bits) as write:
        for chunk in stream.run(capture.chunks()):
            if not arguments.no_check_sync:
                guard.check(chunk)
            files.announce(chunk.interferer, announced)
            write(chunk.estimate, chunk.llr)
    files.report_bad_samples(stream.load)
    if guard.found is False:
        log.warning(
            "Warning: no %s signal could be found. It may be too weak, or --soi may be wrong",
            arguments.soi,
        )
    seconds = time.perf_counter() - began
    files.say(arguments, f"Wrote {arguments.out}: {capture.count:,} samples in {seconds:.1f} s")
