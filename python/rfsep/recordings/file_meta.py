"""Files from GNU Radio's File Meta Sink, with inline or detached headers.

A header is a serialised PMT dictionary of fixed length, which is read here because the library
does not depend on GNU Radio.
"""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.errors import RfsepError
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording

HEADER_LENGTH = 149
COMPONENTS = {0: "i1", 1: "<i2", 2: "<i4", 5: "<f4", 6: "<f8"}  # gr_file_types
PMT_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}


def _symbol(key: str) -> bytes:
    return struct.pack(">BH", 0x02, len(key)) + key.encode()


def _value(header: bytes, key: str) -> Any:
    at = header.index(_symbol(key)) + len(_symbol(key))
    if header[at] in PMT_NUMBERS:
        return struct.unpack_from(PMT_NUMBERS[header[at]], header, at + 1)[0]
    return header[at] == 0x00  # PMT's true


def is_header(head: bytes) -> bool:
    return all(_symbol(key) in head[:HEADER_LENGTH] for key in ("strt", "bytes", "rx_rate"))


def read_file_meta(path: Path, headers: Path) -> Recording:
    """`headers` is `path` itself where they are inline."""
    parts, at, offset, rate, frequency = [], 0, 0, None, None
    with headers.open("rb") as file:
        while header := file.read(HEADER_LENGTH):
            length, size = _value(header, "strt"), _value(header, "bytes")
            if not HEADER_LENGTH <= length < 1 << 20:
                raise RfsepError(f"{headers} has a damaged header at byte {at:,}")
            if not _value(header, "cplx"):
                raise RfsepError(f"{path} holds real samples, but I and Q are needed")
            extras = file.read(length - HEADER_LENGTH)
            if frequency is None and _symbol("rx_freq") in extras:
                frequency = _value(extras, "rx_freq")
            rate = _value(header, "rx_rate")
            offset += length if headers == path else 0
            parts.append(
                file_part(path, offset, size, np.dtype(COMPONENTS[_value(header, "type")]))
            )
            offset += size
            at = file.seek(offset if headers == path else at + length)
    if offset != path.stat().st_size:
        raise RfsepError(f"{path} holds more than its headers describe: was the recorder killed?")
    return Recording(str(path), [Part.joined(parts)], rate, frequency, (path, headers))
