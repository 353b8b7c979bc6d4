"""Records an interferer for training."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pmt

from rfsep.arrays import Array
from rfsep.errors import RfsepError, check_range
from rfsep.files import check_output
from rfsep.recordings import output_files, sample_writer

from . import failures
from .block import BUFFER, Block


class sigmf_sink(Block):
    """Writes a SigMF pair (or raw floats or .npy, by extension), which appears when it stops.

    A radio's `rx_rate` and `rx_freq` tags overrule the parameters. Each `rx_time` or `rx_freq`
    tag, which marks an overflow or a retune, starts a new SigMF capture. A recording cannot be made
    again, so an existing file is replaced only with `overwrite`. A restart, an unlock() or a new
    rate goes on in NAME-2, and a flowgraph that fails leaves NAME.incomplete.
    """

    def __init__(
        self,
        path: str | Path,
        sample_rate: float,
        frequency_hz: float | None = None,
        overwrite: bool = False,
    ) -> None:
        check_range("sample_rate", sample_rate, 1e-9, 1e12)
        super().__init__(np.complex64, [])
        self._path, self._overwrite = output_files(Path(path).expanduser())[-1], overwrite
        self._sample_rate, self._frequency_hz = sample_rate, frequency_hz
        self._file: ExitStack | None = None
        self._runs = 0
        self._failed_before = failures.pending()
        self._check(self._path)

    def _check(self, path: Path) -> None:
        for file in (*output_files(path), *output_files(_incomplete(path))):
            check_output(file)
            if file.exists() and not self._overwrite:
                raise RfsepError(f"{file} exists; choose another name, or set overwrite")

    def _room(self) -> int:
        return BUFFER

    def _open(self, first: int) -> ExitStack:
        self._runs += 1
        self._target = self._path.with_stem(self._path.stem + f"-{self._runs}" * (self._runs > 1))
        self._check(self._target)
        self._first, self._captures = first, {0: self._frequency_hz}
        file = ExitStack()
        writer = sample_writer(
            _incomplete(self._target), self._sample_rate, captures=self._captures
        )
        self._append = file.enter_context(writer)
        return file

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        at = self.nitems_read(0)
        for tag in sorted(tags, key=lambda tag: tag.offset):
            self._record(items[: tag.offset - at], at)
            items, at, key = items[tag.offset - at :], tag.offset, str(tag.key)
            if key == "rx_rate" and pmt.to_double(tag.value) != self._sample_rate:
                self._close()
                self._sample_rate = pmt.to_double(tag.value)
            if key == "rx_freq":
                self._frequency_hz = pmt.to_double(tag.value)
            if key in ("rx_time", "rx_freq") and self._file:
                self._captures[at - self._first] = self._frequency_hz
        self._record(items, at)

    def _record(self, items: Array, at: int) -> None:
        if len(items):
            file, self._file = self._file or self._open(at), None
            with file:  # an error in writing discards it
                self._append(items)
                self._file = file.pop_all()

    def _close(self) -> None:
        file, self._file = self._file, None
        if not file:
            return
        file.close()
        if failures.pending() <= self._failed_before:
            for working, target in zip(
                *map(output_files, (_incomplete(self._target), self._target)), strict=True
            ):
                working.replace(target)

    def stop(self) -> bool:
        self._guarded(self._close)
        return super().stop()


def _incomplete(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.incomplete")
