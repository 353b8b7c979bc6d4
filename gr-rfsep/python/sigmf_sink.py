"""Records an interferer for training."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import Array
from rfsep.errors import RfsepError, check_range
from rfsep.files import check_output
from rfsep.recordings import output_files, sample_writer

from . import failures
from .block import BUFFER, Block


class sigmf_sink(Block):
    """Writes a SigMF pair (or raw floats or .npy, by extension), which appears when it stops.

    Each `rx_time` tag, which marks an overflow or a retune, starts a new SigMF capture. A capture
    cannot be made again, so an existing file is replaced only with `overwrite`; a restart or an
    unlock() goes on in NAME-2, and a flowgraph that fails leaves NAME.incomplete.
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
        self._description = sample_rate, frequency_hz
        self._file: ExitStack | None = None
        self._runs = 0
        self._check(self._path)

    def _check(self, path: Path) -> None:
        for file in output_files(path):
            check_output(file)
            if file.exists() and not self._overwrite:
                raise RfsepError(f"{file} exists; choose another name, or set overwrite")

    def _room(self) -> int:
        return BUFFER

    def _open(self) -> ExitStack:
        self._runs += 1
        self._target = self._path.with_stem(self._path.stem + f"-{self._runs}" * (self._runs > 1))
        self._check(self._target)
        self._working = self._target.with_stem(f"{self._target.stem}.incomplete")
        self._first = self.nitems_read(0)
        self._breaks: list[int] = []
        file = ExitStack()
        writer = sample_writer(self._working, *self._description, breaks=self._breaks)
        self._append = file.enter_context(writer)
        return file

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        file, self._file = self._file or self._open(), None
        self._breaks += [tag.offset - self._first for tag in tags if str(tag.key) == "rx_time"]
        with file:  # an error in writing discards it
            self._append(items)
            self._file = file.pop_all()

    def _close(self, file: ExitStack) -> None:
        file.close()
        if not failures.pending():
            for working, target in zip(
                *map(output_files, (self._working, self._target)), strict=True
            ):
                working.replace(target)

    def stop(self) -> bool:
        if self._file:
            self._guarded(self._close, self._file)
            self._file = None
        return super().stop()
