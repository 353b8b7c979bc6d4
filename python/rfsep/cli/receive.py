"""Synchronise to a radio's capture, clean it and decode it.

Only stretches in lock are written. Without --packets, they may be a quarter turn out.
"""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from rfsep.cli import files, options
from rfsep.errors import RfsepError
from rfsep.files import atomic_write
from rfsep.receiver import Receiver, Reception

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    files.add_input(parser)
    options.add_soi(parser, recordings=False)
    add(
        "--out", type=Path, metavar="FILE", help="write the cleaned SOI: .sigmf-data, .cf32 or .npy"
    )
    files.add_arguments(parser)
    add("--packets", action="store_true", help="the SOI carries packets; bits are then payloads")
    add("--payloads", type=Path, metavar="FILE", help="write the payloads whose CRC holds")


def _announce(reception: Reception, sample_rate: float | None) -> None:
    offset = (
        f"{reception.cfo * sample_rate:+.1f} Hz"
        if sample_rate
        else f"{reception.cfo:+.6f} cycles a sample"
    )
    log.info(
        "Locked at sample %d: offset %s, SINR %.0f dB", reception.offset, offset, reception.sinr_db
    )


def run(arguments: Namespace) -> None:
    capture, separator = files.open_inputs(arguments)
    if capture.frame_length:
        raise RfsepError(f"{capture.name} is a stack of frames, not a stream; use rfsep separate")
    receiver = Receiver(
        separator, arguments.window, packets=arguments.packets or bool(arguments.payloads)
    )
    samples = bits = packets = intact = 0
    with (
        files.open_outputs(arguments, capture, aligned=False) as write,
        atomic_write(arguments.payloads) if arguments.payloads else nullcontext() as payloads,
    ):
        for reception in receiver.run(capture.chunks()):
            if reception.acquired:
                _announce(reception, capture.sample_rate)
            write(reception.estimate, reception.llr)
            good = [packet.payload for packet in reception.packets if packet.number is not None]
            if payloads:
                payloads.writelines(good)
                payloads.flush()
            samples, bits = samples + len(reception.estimate), bits + len(reception.llr)
            packets, intact = packets + len(reception.packets), intact + len(good)
        if not samples:
            raise RfsepError(
                f"unlocked: no {arguments.soi} signal was found in {capture.name}; check --soi, "
                "and give --resample if the capture's rate is not the waveform's"
            )
        if not packets and (arguments.packets or arguments.payloads):
            raise RfsepError(
                f"the signal in {capture.name} carries no packets; for its bare bits, "
                "leave out --packets and --payloads"
            )
    files.report_bad_samples(receiver.load)
    files.say(arguments, f"In lock for {samples / capture.count:.1%} of the capture: {bits:,} bits")
    if packets:
        files.say(arguments, f"{intact:,} of {packets:,} packets passed their CRC")
    for path in files.outputs_of(arguments):
        files.say(arguments, f"Wrote {path}")
