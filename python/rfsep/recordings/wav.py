"""Stereo WAV and RF64, I on the left.

Audio libraries stop at the first data chunk, and a KiwiSDR writes one for every 512 samples, so
the chunks are walked here.
"""

import logging
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rfsep.arrays import Samples, as_complex
from rfsep.errors import RfsepError
from rfsep.recordings.names import rate_and_frequency
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording

log = logging.getLogger(__name__)

KNOWN_CHUNKS = (b"data", b"kiwi", b"LIST", b"auxi", b"id3 ", b"JUNK")
MAX_PADDING = 1 << 20  # bytes of zeros after the samples, which some recorders leave
PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
TYPES = {(PCM, 8): "u1", (PCM, 16): "<i2", (PCM, 32): "<i4", (FLOAT, 32): "<f4", (FLOAT, 64): "<f8"}


def _part(path: Path, offset: int, size: int, encoding: tuple[int, int]) -> Part:
    if encoding in TYPES:
        return file_part(path, offset, size, np.dtype(TYPES[encoding]))
    if encoding != (PCM, 24):
        raise RfsepError(f"{path} is compressed or damaged; save it as PCM or float WAV")

    def read(start: int, count: int) -> Samples:
        wide = np.zeros((2 * count, 4), np.uint8)
        wide[:, 1:] = np.fromfile(path, np.uint8, 6 * count, offset=offset + 6 * start).reshape(
            -1, 3
        )
        return as_complex(wide.view("<i4").ravel() / 2**31)

    return Part(size // 6, read)


def _chunk_at(file: BinaryIO, offset: int, end: int, depth: int = 2) -> bool:
    """Whether a chunk begins here, as opposed to more samples."""
    file.seek(offset)
    header = file.read(8)
    if len(header) < 8 or not header[:4].strip().isalnum():
        return offset in (end, end + 1)
    size = int.from_bytes(header[4:], "little")
    after = offset + 8 + size + size % 2
    return header[:4] in KNOWN_CHUNKS or not depth or _chunk_at(file, after, end, depth - 1)


def _data_size(file: BinaryIO, offset: int, claimed: int, end: int) -> int:
    """Recorders that were killed, or passed 4 GiB, leave a wrong length in the header."""
    for size in range(claimed, end - offset + 1, 1 << 32):
        if _chunk_at(file, offset + size + size % 2, end):
            return size
    file.seek(min(offset + claimed, end))
    rest = file.read(MAX_PADDING + 1)
    is_padding = 0 < len(rest) <= MAX_PADDING and not any(rest)
    is_id3_tag = len(rest) == 128 and rest.startswith(b"TAG")
    return claimed if claimed and (is_padding or is_id3_tag) else end - offset


def read_wav(path: Path) -> Recording:
    parts: list[Part] = []
    encoding, rate, long_size, misstated = (0, 0), None, 0, False
    offset, end, frequency = 12, path.stat().st_size, rate_and_frequency(path)[1]
    with path.open("rb") as file:
        while offset + 8 <= end:
            file.seek(offset)
            name, size = struct.unpack("<4sI", file.read(8))
            offset, body = offset + 8, file.read(min(size, 40))
            if name == b"data":
                if encoding == (0, 0):
                    raise RfsepError(f"{path} is truncated or damaged: it has no format chunk")
                claimed = long_size if size == 0xFFFF_FFFF else size  # RF64
                size = _data_size(file, offset, claimed, end)
                misstated |= size != claimed
                parts.append(_part(path, offset, size - size % max(encoding[1] // 4, 1), encoding))
            elif offset + size > end or not name.strip().isalnum():
                if not parts:
                    raise RfsepError(f"{path} is truncated or damaged at byte {offset - 8:,}")
                misstated = True
                break
            elif name == b"ds64":
                long_size = struct.unpack_from("<Q", body, 8)[0]
            elif name == b"fmt ":
                tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", body)
                if channels != 2:
                    raise RfsepError(f"{path} has {channels} channel(s), but I and Q take two")
                encoding = (body[24] if tag == EXTENSIBLE else tag, bits)
            elif name == b"auxi" and size >= 36 and body[:1] != b"<":  # SpectraVue's, not XML
                frequency = struct.unpack_from("<I", body, 32)[0]
            offset += size + size % 2
    recording = Recording(str(path), parts and [Part.joined(parts)], rate, frequency, (path,))
    if misstated:
        log.warning(
            "%s: its header misstates its length; the %s samples that it holds are read",
            path,
            f"{len(recording):,}",
        )
    return recording
