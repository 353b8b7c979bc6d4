"""What `separate` and `receive` share: one capture in, and samples, bits and LLRs out."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rfsep.arrays import Floats, Samples
from rfsep.cli import options
from rfsep.emitters.sources import reading_options
from rfsep.errors import RfsepError
from rfsep.files import check_output
from rfsep.recordings import Recording, array_writer, open_recording, output_files, sample_writer
from rfsep.separators import Separator, open_separator
from rfsep.separators.pipeline import Load
from rfsep.waveforms import FRAME

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_method(parser)
    add = parser.add_argument
    add("--bits", type=Path, metavar="FILE", help="write the bits, one a byte: .npy, or else raw")
    add("--llr", type=Path, metavar="FILE", help="write their LLRs as float32: .npy, or else raw")
    add("--window", type=int, default=FRAME, help=f"samples at a time (default: {FRAME})")
    options.add_device(parser)
    options.add_reading(parser)


def open_inputs(arguments: Namespace, *more_outputs: Path | None) -> tuple[Recording, Separator]:
    if arguments.input.is_dir():
        raise RfsepError(f"{arguments.input} is a folder; name one capture in it")
    reading = reading_options(arguments)
    recording = open_recording(arguments.input, **reading)
    samples = output_files(arguments.out) if arguments.out else []
    outputs = [path for path in (*samples, arguments.bits, arguments.llr, *more_outputs) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise RfsepError("two outputs have the same name")
    separator = open_separator(arguments.method, arguments.soi, arguments.device, **reading)
    for path in outputs:
        check_output(path, [*recording.files, *separator.files])
    return recording, separator


def read_with_progress(recording: Recording) -> Iterator[Samples]:
    heard = False
    with tqdm(total=len(recording), unit="S", unit_scale=True, disable=None, delay=1) as bar:
        for chunk in recording.chunks():
            heard = heard or bool(chunk.any())
            yield chunk
            bar.update(len(chunk))
    if not heard:
        raise RfsepError(f"{recording.name} holds only zeros")


@contextmanager
def open_outputs(
    arguments: Namespace, recording: Recording, widths: tuple[int | None, int | None] = (None, None)
) -> Iterator[Callable[[Samples, Floats], None]]:
    """`widths` are a stack's samples and bits to a row."""
    with ExitStack() as stack:
        describe = recording.sample_rate, recording.frequency_hz
        samples = arguments.out and stack.enter_context(
            sample_writer(arguments.out, *describe, widths[0])
        )
        bits = arguments.bits and stack.enter_context(
            array_writer(arguments.bits, np.uint8, widths[1])
        )
        llrs = arguments.llr and stack.enter_context(
            array_writer(arguments.llr, np.float32, widths[1])
        )

        def write(estimate: Samples, llr: Floats) -> None:
            if samples:
                samples(estimate)
            if bits:
                bits((llr > 0).view(np.uint8))
            if llrs:
                llrs(llr)

        yield write


def report_bad_samples(load: Load) -> None:
    if load.bad_samples:
        log.warning("%d samples were NaN or infinite, and were taken as zero", load.bad_samples)
