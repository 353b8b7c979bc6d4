"""SDRangel's .sdriq files: a short header, then 16-bit pairs or 24-bit ones in 32 bits."""

from pathlib import Path

import numpy as np

from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording
from rfsep.recordings.signatures import SDRIQ_HEADER


def read_sdriq(path: Path, head: bytes) -> Recording:
    rate, frequency, _, bits, *_ = SDRIQ_HEADER.unpack_from(head)
    component = np.dtype("<i2" if bits == 16 else "<i4")
    size = path.stat().st_size - SDRIQ_HEADER.size
    stored = file_part(path, SDRIQ_HEADER.size, size - size % (2 * component.itemsize), component)
    scale = np.float32(2 ** (8 * component.itemsize - bits))
    part = Part(stored.length, lambda start, count: stored.read(start, count) * scale)
    return Recording(str(path), [part], float(rate), float(frequency), (path,))
