"""Interleaved I and Q at a known place in a file, and files that hold nothing else."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import LARGEST_SAMPLE, Samples, as_complex
from rfsep.errors import RfsepError
from rfsep.recordings.recording import Part, Recording

FORMATS = {"cf32": "<f4", "cf64": "<f8", "cs16": "<i2", "cu16": "<u2", "cs8": "i1", "cu8": "u1"}

# URH's .complex16s and the like count the bits of I and Q together.
_NAMES = {
    "cf32": "cf32 fc32 cfile complex raw",
    "cf64": "cf64 fc64",
    "cs16": "cs16 sc16 ci16 c16 complex32s",
    "cu16": "cu16 complex32u",
    "cs8": "cs8 sc8 ci8 c8 complex16s",
    "cu8": "cu8 uc8 complex16u",
}
EXTENSIONS = {f".{name}": kind for kind, names in _NAMES.items() for name in names.split()}


def file_part(path: Path, offset: int, size: int, component: np.dtype[Any]) -> Part:
    """`size` bytes from `offset`. Integers are scaled to [-1, 1), as SigMF's own reader does."""
    sample_size = 2 * component.itemsize
    if size < 0 or offset < 0 or offset + size > path.stat().st_size:
        raise RfsepError(f"{path} is truncated: its header promises more samples than it holds")
    if size % sample_size:
        raise RfsepError(
            f"{path} is truncated or of another type: "
            f"{size:,} bytes is not a whole number of {sample_size}-byte samples"
        )

    def read(start: int, count: int) -> Samples:
        values = np.fromfile(path, component, 2 * count, offset=offset + start * sample_size)
        if len(values) < 2 * count:
            raise RfsepError(f"{path} became shorter while it was being read")
        if component.kind == "f":
            with np.errstate(over="ignore"):
                return as_complex(values)
        scaled = np.multiply(values, 2.0 ** (1 - 8 * component.itemsize), dtype=np.float32)
        return as_complex(scaled - 1 if component.kind == "u" else scaled)

    return Part(size // sample_size, read)


def _looks_like_floats(path: Path, kind: str) -> bool:
    """Integers read as floats have exponents all over the range."""
    values = abs(np.fromfile(path, FORMATS[kind], 1 << 17))
    values = values[np.isfinite(values) & (values > 0)]
    return bool(np.sum((values > LARGEST_SAMPLE) | (values < 1e-30)) <= 0.1 * len(values) + 8)


def _sample_type(path: Path, format: str | None) -> str:
    named, given = EXTENSIONS.get(path.suffix.lower()), EXTENSIONS.get(f".{format}".lower())
    kind = given if format else named
    if kind is None:
        cause = f"{format!r} is no format" if format else "the name does not say the sample type"
        raise RfsepError(
            f"{path}: {cause}; give --format (format= in Python), one of {', '.join(FORMATS)}"
        )
    if named and named != kind:  # the option may be meant for another file of the command
        if not named.startswith("cf"):
            raise RfsepError(f"{path}: its name says {named} but --format says {kind}; rename it")
        kind = named if _looks_like_floats(path, named) else kind
    if kind.startswith("cf") and not _looks_like_floats(path, kind):
        raise RfsepError(f"{path} does not hold {kind} samples; give its type with --format")
    return kind


def read_raw(path: Path, format: str | None) -> Recording:
    part = file_part(path, 0, path.stat().st_size, np.dtype(FORMATS[_sample_type(path, format)]))
    gqrx = re.fullmatch(r"gqrx_\d+_\d+_(\d+)_(\d+)_fc", path.stem)
    frequency, rate = map(float, gqrx.groups()) if gqrx else (None, None)
    return Recording(str(path), [part], rate, frequency, (path,))
