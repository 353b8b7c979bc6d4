"""Take an interferer out of a capture, given only the wanted signal's band.

The output has the input's rate, length, tuning and scale, for any decoder to read.
"""

import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from rfsep.arrays import decibels, power
from rfsep.cli import files, options
from rfsep.errors import RfsepError
from rfsep.separators import Stream
from rfsep.separators.canceller import WINDOW, Canceller
from rfsep.waveforms.band import Band


def add_arguments(parser: ArgumentParser) -> None:
    files.add_input(parser)
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help=".sigmf-data, .cf32, .cf64, .npy or -")
    add(
        "--bandwidth",
        type=float,
        required=True,
        metavar="HZ",
        help="the wanted signal's full width",
    )
    add(
        "--offset",
        type=float,
        default=0,
        metavar="HZ",
        help="of its centre from the tuned frequency",
    )
    add("--stronger", action="store_true", help="remove the strongest even if it fits the band")
    add("--model", default="general", help="general (default), or one from rfsep train --soi REC")
    add("--removed", type=Path, metavar="FILE", help="write what was taken out")
    options.add_device(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> None:
    capture = files.Capture(arguments)
    if not capture.sample_rate:
        raise RfsepError(f"{capture.name} does not state its sample rate; give --rate")
    band = Band.in_hertz(arguments.bandwidth, arguments.offset, capture.sample_rate)
    canceller = Canceller(band, arguments.model, arguments.stronger, arguments.device)
    files.check_files(arguments, capture, canceller)
    frame = capture.frame_length
    stream, began = Stream(canceller, frame or WINDOW, frames=bool(frame)), time.perf_counter()
    announced: set[str] = set()
    before = after = 0.0
    with ExitStack() as stack:
        write, write_removed = (
            path and stack.enter_context(files.samples_writer(path, capture))
            for path in (arguments.out, arguments.removed)
        )
        for chunk in stream.run(capture.chunks(may_be_silent=True)):
            files.announce(chunk.interferer, announced)
            write(chunk.estimate)
            if write_removed:
                write_removed(chunk.mixture - chunk.estimate)
            before += len(chunk.mixture) * power(chunk.mixture)
            after += len(chunk.mixture) * power(chunk.estimate)
    files.report_bad_samples(stream.load)
    fall = f"{decibels(before / after):.1f} dB weaker" if after < before else "nothing removed"
    seconds = time.perf_counter() - began
    files.say(
        arguments, f"Wrote {arguments.out}: {capture.count:,} samples in {seconds:.1f} s, {fall}"
    )
