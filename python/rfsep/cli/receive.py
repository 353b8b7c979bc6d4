"""Synchronise to a radio's capture, clean it and decode it.

Only stretches in lock are written. Unless the data is in packets or is PRBS-15, each lock's
bits have the constellation's phase ambiguity: 90 degrees for QPSK. With packets, the exit status
is 1 if any were lost or damaged.
"""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from rfsep.cli import files, options
from rfsep.errors import RfsepError
from rfsep.files import atomic_write
from rfsep.receiver import Receiver, Reception
from rfsep.receiver.baseband import Tuning
from rfsep.separators import Separator
from rfsep.waveforms.packets import Packet

log = logging.getLogger(__name__)

MOST_LINES = 20  # that announce a lock, and most gaps that are listed


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    files.add_input(parser)
    options.add_soi(parser, recordings=False)
    add(
        "--out", type=Path, metavar="FILE", help="write the cleaned SOI: .sigmf-data, .cf32 or .npy"
    )
    files.add_arguments(parser)
    add(
        "--offset",
        type=float,
        default=0,
        metavar="HZ",
        help="the expected carrier offset (default: 0)",
    )
    add(
        "--search",
        type=float,
        default=0,
        metavar="HZ",
        help="how far to each side of that to look (default: 4%% of the SOI's sample rate)",
    )
    add(
        "--invert",
        action="store_true",
        help="the spectrum is inverted; packets and PRBS-15 show that by themselves",
    )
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


class _Tally:
    """Of the packets, and of the gaps in their numbers."""

    def __init__(self) -> None:
        self.intact = self.damaged = 0
        self.gaps: list[str] = []
        self._next: int | None = None

    def add(self, packet: Packet) -> None:
        if packet.number is None:
            self.damaged += 1
            return
        if self._next is not None and packet.number > self._next:
            last = packet.number - 1
            self.gaps += [f"{self._next} to {last}" if last > self._next else f"{last}"]
            self.gaps[MOST_LINES:] = ["others"][: len(self.gaps[MOST_LINES:])]
        self.intact, self._next = self.intact + 1, packet.number + 1

    @property
    def fault(self) -> str:
        faults = [f"{self.damaged:,} failed their CRC"] if self.damaged else []
        faults += [f"numbers {', '.join(self.gaps)} are missing"] if self.gaps else []
        return "; ".join(faults)


def _receiver(arguments: Namespace, capture: files.Capture, separator: Separator) -> Receiver:
    if capture.frame_length:
        raise RfsepError(f"{capture.name} is a stack of frames, not a stream; use rfsep separate")
    if (arguments.offset or arguments.search) and not capture.sample_rate:
        raise RfsepError(
            f"{capture.name} states no sample rate, so --offset and --search need --rate"
        )
    rate = capture.sample_rate or 0
    tuning = Tuning.in_hertz(rate, rate, arguments.offset, arguments.search, arguments.invert)
    receiver = Receiver(
        separator, arguments.window, packets=arguments.packets or bool(arguments.payloads)
    )
    receiver.tune(tuning)
    return receiver


def run(arguments: Namespace) -> None:
    capture, separator = files.open_inputs(arguments)
    receiver, tally, announced = _receiver(arguments, capture, separator), _Tally(), set[str]()
    samples = bits = locks = 0
    with (
        files.open_outputs(arguments, capture, aligned=False) as write,
        atomic_write(arguments.payloads) if arguments.payloads else nullcontext() as payloads,
    ):
        for reception in receiver.run(capture.chunks()):
            locks += reception.acquired
            if reception.acquired and locks <= MOST_LINES:
                _announce(reception, capture.sample_rate)
            files.announce(reception.interferer, announced)
            files.announce(
                "that the spectrum is inverted, and undid that" * reception.inverted, announced
            )
            write(reception.estimate, reception.llr)
            for packet in reception.packets:
                tally.add(packet)
            if payloads:
                payloads.writelines(
                    one.payload for one in reception.packets if one.number is not None
                )
                payloads.flush()
            samples, bits = samples + len(reception.estimate), bits + len(reception.llr)
        if not bits:
            cause = receiver.diagnosis(capture.sample_rate or 0)
            raise RfsepError(
                f"unlocked: no {arguments.soi} was received from {capture.name}: {cause}"
            )
    files.report_bad_samples(receiver.load)
    share = f"{min(samples / capture.count, 1):.1%} of the capture"
    files.say(
        arguments, f"In lock for {share}{f', in {locks:,} locks' * (locks > 1)}: {bits:,} bits"
    )
    if total := tally.intact + tally.damaged:
        files.say(arguments, f"{tally.intact:,} of {total:,} packets passed their CRC")
    for path in files.outputs_of(arguments):
        files.say(arguments, f"Wrote {path}")
    if tally.fault:
        raise RfsepError(
            f"packets were lost: {tally.fault}. Uncoded ones need a BER under 1e-5 or so"
        )
