"""What `separate`, `receive` and `cancel` share: one capture in, and samples, bits and LLRs out."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rfsep.arrays import Floats, Samples
from rfsep.cli import options
from rfsep.emitters.sources import reading_options
from rfsep.errors import RfsepError
from rfsep.files import check_outputs, is_stdout, is_stream
from rfsep.recordings import Recording, array_writer, open_recording, output_files, sample_writer
from rfsep.recordings.pipe import Pipe
from rfsep.separators import Separator, open_separator, open_soi
from rfsep.separators.scheduler import Load
from rfsep.waveforms import FRAME, Waveform

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_method(parser)
    add = parser.add_argument
    add("--bits", type=Path, metavar="FILE", help="write the bits, one a byte: .npy, or else raw")
    add("--llr", type=Path, metavar="FILE", help="write their LLRs as float32: .npy, or else raw")
    add("--window", type=int, default=FRAME, help=f"samples at a time (default: {FRAME})")
    options.add_device(parser)
    options.add_reading(parser)


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        metavar="IN",
        help="a recording; or -, for raw samples on standard input",
    )


class Capture:
    """The input, a recording or a pipe, and what has been read of it."""

    def __init__(self, arguments: Namespace) -> None:
        if arguments.input.is_dir():
            raise RfsepError(f"{arguments.input} is a folder; name one capture in it")
        opener = Pipe if is_stream(arguments.input) else partial(open_recording, overrule_rate=True)
        self.source: Recording | Pipe = opener(arguments.input, **reading_options(arguments))
        self.name, self.sample_rate, self.count = self.source.name, self.source.sample_rate, 0
        self.recording = self.source if isinstance(self.source, Recording) else None
        stack = self.recording if self.source.is_stack else None
        self.frame_length = stack.parts[0].length if stack else None

    def chunks(self, may_be_silent: bool = False) -> Iterator[Samples]:
        heard, total = may_be_silent, len(self.recording) if self.recording else None
        with tqdm(total=total, unit="S", unit_scale=True, disable=None, delay=1) as bar:
            for chunk in self.source.chunks():
                heard, self.count = heard or bool(chunk.any()), self.count + len(chunk)
                yield chunk
                bar.update(len(chunk))
        if not heard:
            raise RfsepError(f"{self.name} holds only zeros")


def outputs_of(arguments: Namespace) -> list[Path]:
    named = (
        getattr(arguments, name, None) for name in ("out", "removed", "bits", "llr", "payloads")
    )
    return [path for path in named if path]


def check_files(arguments: Namespace, *inputs: Capture | Separator | Recording | Waveform) -> None:
    samples = getattr(arguments, "out", None), getattr(arguments, "removed", None)
    outputs = [
        file
        for path in outputs_of(arguments)
        for file in (output_files(path) if any(path is one for one in samples) else [path])
    ]
    opened = (one.source if isinstance(one, Capture) else one for one in inputs)
    check_outputs(outputs, [file for one in opened for file in getattr(one, "files", ())])


def open_inputs(arguments: Namespace) -> tuple[Capture, Separator]:
    capture, reading = Capture(arguments), reading_options(arguments)
    soi = open_soi(arguments.soi, **reading)
    separator = open_separator(arguments.method, soi, arguments.device, **reading)
    check_files(arguments, capture, soi, separator)
    return capture, separator


def say(arguments: Namespace, message: str) -> None:
    """On standard output, unless that carries data."""
    print(message, file=sys.stderr if any(map(is_stdout, outputs_of(arguments))) else sys.stdout)


def samples_writer(
    path: Path, capture: Capture, aligned: bool = True
) -> AbstractContextManager[Callable[[Samples], object]]:
    """An `aligned` output has a sample for each of the input's, so it keeps the input's retunes."""
    recording = capture.recording
    captures = recording.captures if aligned and recording and not recording.is_stack else None
    tuning = capture.sample_rate, capture.source.frequency_hz
    return sample_writer(path, *tuning, capture.frame_length, captures)


@contextmanager
def open_outputs(
    arguments: Namespace, capture: Capture, aligned: bool, frame_bits: int | None = None
) -> Iterator[Callable[[Samples, Floats], None]]:
    with ExitStack() as stack:
        samples = arguments.out and stack.enter_context(
            samples_writer(arguments.out, capture, aligned)
        )
        bits, llrs = (
            path and stack.enter_context(array_writer(path, dtype, frame_bits))
            for path, dtype in ((arguments.bits, np.uint8), (arguments.llr, np.float32))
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


def announce(interferer: str, announced: set[str]) -> None:
    """Log each new finding, up to a screenful."""
    if interferer and interferer not in announced and len(announced) < 20:
        announced.add(interferer)
        log.info("Found %s", interferer)
