"""A live capture on disk. It cannot be made again, so its files are valid at every moment."""

import json
import os
from pathlib import Path

import numpy as np

from rfsep.arrays import Array
from rfsep.files import write_text
from rfsep.recordings.writer import (
    capture_fields,
    npy_header,
    output_files,
    sample_type,
    sigmf_metadata,
)

PADDING = 4096  # bytes by which the metadata grows


def incomplete(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.incomplete")


class Recorder:
    """Writes to NAME.incomplete, unbuffered, and renames that to NAME if it ends well."""

    def __init__(self, path: Path, sample_rate: float, frequency_hz: float | None) -> None:
        self._targets, self._working = output_files(path), output_files(incomplete(path))
        *meta, data = self._working
        self._dtype, self._count = np.dtype(sample_type(data)), 0
        self._is_npy = data.suffix.lower() == ".npy"
        self._meta = meta[0].open("wb", buffering=0) if meta else None
        text = json.dumps(sigmf_metadata(sample_rate, {0: frequency_hz}), indent=1).encode()
        # The captures come last, so that another overwrites only the closing brackets.
        self._meta_end, self._meta_size = text.rindex(b"}", 0, -1) + 1, 0
        self._closing = text[self._meta_end :] + b"\n"
        self._write_meta(0, text)
        self._data = data.open("wb", buffering=0)
        self._header_size = self._data.write(npy_header(self._dtype, (0,)) * self._is_npy)

    def new_capture(self, frequency_hz: float | None) -> None:
        """The next sample follows a gap or a retune."""
        entry = b",\n  " + json.dumps(capture_fields(self._count, frequency_hz)).encode()
        self._write_meta(self._meta_end, entry + self._closing)
        self._meta_end += len(entry)

    def append(self, samples: Array) -> None:
        """If the disk fills, the whole samples that fitted are kept, and the error is raised."""
        rest = np.ascontiguousarray(samples, self._dtype).view(np.uint8).data
        try:
            while rest:
                rest = rest[self._data.write(rest) :]
        finally:
            self._count, odd = divmod(self._data.tell() - self._header_size, self._dtype.itemsize)
            if odd:
                self._data.truncate(self._data.tell() - odd)
            if self._is_npy:
                os.pwrite(self._data.fileno(), npy_header(self._dtype, (self._count,)), 0)

    def close(self, complete: bool) -> None:
        self._data.close()
        if self._meta:
            self._meta.truncate(self._meta_end + len(self._closing))
            self._meta.close()
        if complete:
            self._rename()

    def _rename(self) -> None:
        # The metadata has both names until the samples have moved, so they are never without it.
        *metas, (data, target) = zip(self._working, self._targets, strict=True)
        for working, final in metas:
            write_text(final, working.read_text())
        data.replace(target)
        for working, _ in metas:
            working.unlink()

    def _write_meta(self, at: int, text: bytes) -> None:
        if not self._meta:
            return
        # Spaces claim the room first: a full disk then fails where the JSON stays valid.
        while self._meta_size < at + len(text) + 1:
            self._meta_size += os.pwrite(self._meta.fileno(), b" " * PADDING, self._meta_size)
        os.pwrite(self._meta.fileno(), text, at)
