"""Samples and bits to files, piece by piece, in the format that the name asks for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rfsep.arrays import Array
from rfsep.errors import RfsepError
from rfsep.files import atomic_write
from rfsep.recordings.raw import EXTENSIONS
from rfsep.recordings.reader import SIGMF_PAIR, UNTYPED

Write: TypeAlias = Callable[[Array], object]


@contextmanager
def array_writer(path: Path, dtype: DTypeLike, width: int | None = None) -> Iterator[Write]:
    """Raw values, or a `.npy` by that extension, in rows of `width` if that is given."""
    descr, count = np.dtype(dtype).str, 0
    with atomic_write(path) as file:

        def write_header() -> None:  # NumPy leaves room in it for the first axis to grow
            if path.suffix.lower() == ".npy":
                shape = (count // width, width) if width else (count,)
                file.seek(0)
                header = {"descr": descr, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)

        def write(values: Array) -> None:
            nonlocal count
            file.write(np.ascontiguousarray(values, dtype).data)
            count += values.size

        write_header()
        yield write
        write_header()


def output_files(path: Path) -> list[Path]:
    """The files that `sample_writer` makes for this name."""
    suffix = path.suffix.lower()
    if suffix in SIGMF_PAIR or not suffix:
        return [path.with_suffix(part) for part in SIGMF_PAIR]
    if suffix in (".npy", *UNTYPED) or EXTENSIONS.get(suffix) in ("cf32", "cf64"):
        return [path]
    raise RfsepError(
        f"{path}: samples are written as floats; use .sigmf-data, .cf32, .cf64 or .npy"
    )


@contextmanager
def sample_writer(
    path: Path,
    sample_rate: float | None = None,
    frequency_hz: float | None = None,
    width: int | None = None,
    captures: Mapping[int, float | None] | None = None,
) -> Iterator[Write]:
    """`captures` is read at the end: the first sample and the frequency of each SigMF capture."""
    *meta, data = output_files(path)
    dtype = "<c16" if EXTENSIONS.get(data.suffix.lower()) == "cf64" else "<c8"
    with ExitStack() as stack:
        description = stack.enter_context(atomic_write(meta[0])) if meta else None
        yield stack.enter_context(array_writer(data, dtype, width))
        if description:
            from rfsep.recordings.sigmf_files import metadata_text

            description.write(metadata_text(sample_rate, captures or {0: frequency_hz}).encode())
            description.flush()  # so that a full disk shows before either file appears
