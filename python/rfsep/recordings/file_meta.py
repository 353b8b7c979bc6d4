"""Files from GNU Radio's File Meta Sink, with inline or detached headers.

A header is a serialised PMT dictionary of fixed length, which is read here because the library
does not depend on GNU Radio.
"""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rfsep.errors import RfsepError
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording

HEADER_LENGTH = 149
COMPONENTS = {0: "i1", 1: "<i2", 2: "<i4", 5: "<f4", 6: "<f8"}  # gr_file_types
PMT_TUPLE = 0x0C
PMT_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}


def _symbol(key: str) -> bytes:
    return struct.pack(">BH", 0x02, len(key)) + key.encode()


def _value(header: bytes, key: str) -> Any:
    at = header.index(_symbol(key)) + len(_symbol(key))
    if header[at] == PMT_TUPLE:  # of whole seconds and their fraction
        return struct.unpack_from(">xQxd", header, at + 5)
    if header[at] in PMT_NUMBERS:
        return struct.unpack_from(PMT_NUMBERS[header[at]], header, at + 1)[0]
    return header[at] == 0x00  # PMT's true


def is_header(head: bytes) -> bool:
    return all(_symbol(key) in head[:HEADER_LENGTH] for key in ("strt", "bytes", "rx_rate"))


class _Segment(NamedTuple):
    part: Part
    rate: float
    frequency_hz: float | None
    time: tuple[int, float]

    def is_continued_by(self, other: "_Segment") -> bool:
        if (self.rate, self.frequency_hz) != (other.rate, other.frequency_hz):
            return False
        # A header that another tag caused may repeat the time, which says nothing.
        elapsed = other.time[0] - self.time[0] + (other.time[1] - self.time[1])
        return not elapsed or abs(elapsed * self.rate - self.part.length) < 0.5


def _segments(path: Path, headers: Path) -> Iterator[_Segment]:
    at = offset = 0
    with headers.open("rb") as file:
        while header := file.read(HEADER_LENGTH):
            length, size = _value(header, "strt"), _value(header, "bytes")
            if not HEADER_LENGTH <= length < 1 << 20:
                raise RfsepError(f"{headers} has a damaged header at byte {at:,}")
            if not _value(header, "cplx"):
                raise RfsepError(f"{path} holds real samples, but I and Q are needed")
            extras = file.read(length - HEADER_LENGTH)
            frequency = float(_value(extras, "rx_freq")) if _symbol("rx_freq") in extras else None
            offset += length if headers == path else 0
            if size:
                part = file_part(path, offset, size, np.dtype(COMPONENTS[_value(header, "type")]))
                yield _Segment(
                    part, _value(header, "rx_rate"), frequency, _value(header, "rx_time")
                )
            offset += size
            at = file.seek(offset if headers == path else at + length)
    if offset != path.stat().st_size:
        raise RfsepError(f"{path} holds more than its headers describe: was the recorder killed?")


def read_file_meta(path: Path, headers: Path) -> list[Recording]:
    """One for each sample rate in turn, with a part for each stretch between retunes and overflows.

    `headers` is `path` itself where they are inline.
    """
    runs: list[list[_Segment]] = []
    for segment in _segments(path, headers):
        if not (runs and runs[-1][-1].is_continued_by(segment)):
            runs.append([])
        runs[-1].append(segment)
    recordings = []
    for rate, group in groupby(runs, lambda run: run[0].rate):
        parts = [
            replace(Part.joined([one.part for one in run]), frequency_hz=run[0].frequency_hz)
            for run in group
        ]
        recordings.append(Recording(str(path), parts, rate, parts[0].frequency_hz, (path, headers)))
    return recordings
