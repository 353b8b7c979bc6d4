"""Stereo WAV and RF64, I on the left.

Audio libraries stop at the first data chunk, and a KiwiSDR writes one for every 512 samples, so
the chunks are walked here.
"""

import struct
from pathlib import Path

import numpy as np

from rfsep.arrays import Samples, as_complex
from rfsep.errors import RfsepError
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording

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


def read_wav(path: Path) -> Recording:
    parts: list[Part] = []
    encoding, rate, frequency, long_size = (0, 0), None, None, 0
    offset, end = 12, path.stat().st_size
    with path.open("rb") as file:
        while offset + 8 <= end:
            file.seek(offset)
            name, size = struct.unpack("<4sI", file.read(8))
            offset += 8
            if name == b"data" and size in (0, 0xFFFF_FFFF) and not parts:
                size = long_size or end - offset  # RF64, or a recorder that never went back
            if offset + size > end or not name.strip().isalnum():
                raise RfsepError(f"{path} is truncated or damaged at byte {offset - 8:,}")
            body = file.read(min(size, 40))
            if name == b"ds64":
                long_size = struct.unpack_from("<Q", body, 8)[0]
            elif name == b"fmt ":
                tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", body)
                if channels != 2:
                    raise RfsepError(f"{path} has {channels} channel(s), but I and Q take two")
                encoding = (body[24] if tag == EXTENSIBLE else tag, bits)
            elif name == b"auxi" and size >= 36 and body[:1] != b"<":  # SpectraVue's, not XML
                frequency = struct.unpack_from("<I", body, 32)[0]
            elif name == b"data":
                parts.append(_part(path, offset, size, encoding))
            offset += size + size % 2
    return Recording(str(path), parts and [Part.joined(parts)], rate, frequency, (path,))
