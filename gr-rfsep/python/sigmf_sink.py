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

from .block import BUFFER, Block


class sigmf_sink(Block):
    """Writes a SigMF pair (or raw floats or .npy, by extension), which appears when it stops.

    A capture cannot be made again, so an existing file is replaced only with `overwrite`.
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
        self._path, self._overwrite = Path(path).expanduser(), overwrite
        self._description = sample_rate, frequency_hz
        self._file: ExitStack | None = None
        self._check()

    def _check(self) -> None:
        for file in output_files(self._path):
            check_output(file)
            if file.exists() and not self._overwrite:
                raise RfsepError(f"{file} exists; choose another name, or set overwrite")

    def _room(self) -> int:
        return BUFFER

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        if self._file is None:
            self._check()
            self._file = ExitStack()
            self._append = self._file.enter_context(sample_writer(self._path, *self._description))
        with self._file:  # an error discards the file
            self._append(items)
            self._file = self._file.pop_all()

    def stop(self) -> bool:
        if self._file:
            self._guarded(self._file.close)
            self._file = None
        return super().stop()
