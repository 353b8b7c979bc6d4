"""Samples and bits to files, piece by piece, in the format that the name asks for."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rfsep.arrays import Array
from rfsep.errors import RfsepError
from rfsep.files import atomic_write, is_stream
from rfsep.recordings.raw import EXTENSIONS
from rfsep.recordings.reader import SIGMF_PAIR, UNTYPED

Write: TypeAlias = Callable[[Array], object]


def npy_header(dtype: DTypeLike, shape: tuple[int, ...]) -> bytes:
    """Its length does not depend on the first axis: NumPy leaves room for that to grow."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(text := io.BytesIO(), header)
    return text.getvalue()


@contextmanager
def array_writer(path: Path, dtype: DTypeLike, width: int | None = None) -> Iterator[Write]:
    """Raw values, or a `.npy` by that extension, in rows of `width` if that is given."""
    count, is_npy, flows = 0, path.suffix.lower() == ".npy", is_stream(path)
    if is_npy and flows:
        raise RfsepError(f"{path} is a pipe, which carries raw values; .npy needs a file")
    with atomic_write(path) as file:

        def write_header() -> None:
            if is_npy:
                file.seek(0)
                file.write(npy_header(dtype, (count // width, width) if width else (count,)))

        def write(values: Array) -> None:
            nonlocal count
            file.write(np.ascontiguousarray(values, dtype).data)
            count += values.size
            if flows:
                file.flush()

        write_header()
        yield write
        write_header()


def output_files(path: Path) -> list[Path]:
    """The files that `sample_writer` makes for this name."""
    suffix = path.suffix.lower()
    if is_stream(path) and suffix not in EXTENSIONS:
        return [path]
    if suffix in SIGMF_PAIR or not suffix:
        return [path.with_suffix(part) for part in SIGMF_PAIR]
    if suffix in (".npy", *UNTYPED) or EXTENSIONS.get(suffix) in ("cf32", "cf64"):
        return [path]
    raise RfsepError(
        f"{path}: samples are written as floats; use .sigmf-data, .cf32, .cf64 or .npy"
    )


def sample_type(path: Path) -> str:
    return "<c16" if EXTENSIONS.get(path.suffix.lower()) == "cf64" else "<c8"


def capture_fields(start: int, frequency_hz: float | None) -> dict[str, float]:
    tuning = {} if frequency_hz is None else {"core:frequency": frequency_hz}
    return {"core:sample_start": start, **tuning}


def sigmf_metadata(rate: float | None, captures: Mapping[int, float | None]) -> dict[str, object]:
    """For complex floats. `captures` has the first sample and the frequency of each."""
    fields = {"core:datatype": "cf32_le", "core:version": "1.2.0", "core:recorder": "gr-rfsep"}
    return {
        "global": fields | ({"core:sample_rate": rate} if rate else {}),
        "annotations": [],
        "captures": [capture_fields(*capture) for capture in sorted(captures.items())],
    }


@contextmanager
def sample_writer(
    path: Path,
    sample_rate: float | None = None,
    frequency_hz: float | None = None,
    width: int | None = None,
    captures: Mapping[int, float | None] | None = None,
) -> Iterator[Write]:
    """`captures` has the first sample and the frequency of each, where there are several."""
    *meta, data = output_files(path)
    with ExitStack() as stack:
        if meta:
            description = stack.enter_context(atomic_write(meta[0]))
            metadata = sigmf_metadata(sample_rate, captures or {0: frequency_hz})
            description.write(json.dumps(metadata, indent=1).encode())
            description.flush()  # so that a full disk shows before either file appears
        yield stack.enter_context(array_writer(data, sample_type(data), width))
