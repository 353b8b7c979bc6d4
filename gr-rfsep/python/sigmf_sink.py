"""Records an interferer for training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import Array
from rfsep.errors import RfsepError, check_range
from rfsep.files import check_outputs, is_stream
from rfsep.recordings import output_files
from rfsep.recordings.recorder import Recorder, incomplete

from . import host, radio_tags
from .block import BUFFER, Block


class sigmf_sink(Block):
    """Writes a SigMF pair (or raw floats or .npy, by extension).

    The samples go straight to NAME.incomplete, which is valid however the program ends. That
    becomes NAME when the flowgraph finishes or is stopped, unless one of its blocks has failed.

    A radio's `rx_rate` and `rx_freq` tags overrule the parameters. Each `rx_time` or `rx_freq`
    tag, which marks an overflow or a retune, starts a new SigMF capture. A recording cannot be made
    again, so an existing file is replaced only with `overwrite`. A restart, an unlock() or a new
    rate goes on in NAME-2, or the next number that is free.
    """

    def __init__(
        self,
        path: str | Path,
        sample_rate: float,
        frequency_hz: float | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(np.complex64, [])
        self._path, self._overwrite = output_files(Path(path).expanduser())[-1], overwrite
        if is_stream(self._path):
            raise RfsepError(f"{path} is a pipe or a device; use a File Sink for those")
        self.set_sample_rate(sample_rate)
        self.set_frequency_hz(frequency_hz)
        self._recorder: Recorder | None = None
        self._recorded: tuple[float, float | None] = sample_rate, frequency_hz
        self._runs, self._gap = 0, False
        check_outputs(_files(self._path))
        if taken := self._taken(self._path):
            raise RfsepError(f"{taken} exists; choose another name, or set overwrite")

    def set_sample_rate(self, sample_rate: float) -> None:
        check_range("sample_rate", sample_rate, 1e-9, 1e12)
        self._sample_rate = float(sample_rate)

    def set_frequency_hz(self, frequency_hz: float | None) -> None:
        """Holds from the next samples that reach this block. A radio's own tag is more exact."""
        check_range("frequency_hz", frequency_hz or 0, -1e15, 1e15)
        self._frequency_hz = None if frequency_hz is None else float(frequency_hz)

    def _taken(self, path: Path) -> Path | None:
        return next((file for file in _files(path) if file.exists() and not self._overwrite), None)

    def _room(self) -> int:
        return BUFFER

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        at = self.nitems_read(0)
        for tag in sorted(tags, key=lambda tag: tag.offset):
            self._record(items[: tag.offset - at])
            items, at, key = items[tag.offset - at :], tag.offset, str(tag.key)
            if key == "rx_rate":
                self._sample_rate = radio_tags.hertz(tag) or self._sample_rate
            if key == "rx_freq" and (frequency_hz := radio_tags.hertz(tag)) is not None:
                self._frequency_hz = frequency_hz
            self._gap |= key in ("rx_time", "rx_freq")
        self._record(items)

    def _record(self, items: Array) -> None:
        if not len(items):
            return
        rate, frequency_hz = self._sample_rate, self._frequency_hz
        if rate != self._recorded[0]:
            self._close()
        if not self._recorder:
            self._recorder = Recorder(self._next_path(), rate, frequency_hz)
        elif self._gap or frequency_hz != self._recorded[1]:
            self._recorder.new_capture(frequency_hz)
        self._recorded, self._gap = (rate, frequency_hz), False
        self._recorder.append(items)

    def _next_path(self) -> Path:
        while True:
            self._runs += 1
            path = self._path.with_stem(self._path.stem + f"-{self._runs}" * (self._runs > 1))
            if not self._taken(path):
                return path

    def _close(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close(complete=not host.ended_badly(self))

    def stop(self) -> bool:
        self._guarded(self._close)
        return super().stop()


def _files(path: Path) -> list[Path]:
    return [*output_files(path), *output_files(incomplete(path))]
