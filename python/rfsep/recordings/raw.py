"""Interleaved I and Q at a known place in a file, and files that hold nothing else."""

from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import LARGEST_SAMPLE, Array, Samples, as_complex
from rfsep.errors import RfsepError
from rfsep.recordings.names import rate_and_frequency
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


def as_samples(values: Array) -> Samples:
    """From interleaved I and Q. Integers are scaled to [-1, 1), as SigMF's own reader does."""
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return as_complex(values)
    scaled = np.multiply(values, 2.0 ** (1 - 8 * values.itemsize), dtype=np.float32)
    return as_complex(scaled - 1 if values.dtype.kind == "u" else scaled)


def file_part(path: Path, offset: int, size: int, component: np.dtype[Any]) -> Part:
    """`size` bytes from `offset`."""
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
        return as_samples(values)

    return Part(size // sample_size, read)


def _looks_like_floats(head: bytes, kind: str) -> bool:
    """Integers read as floats have exponents all over the range."""
    values = abs(np.frombuffer(head[: len(head) // 8 * 8], FORMATS[kind]))
    values = values[np.isfinite(values) & (values > 0)]
    return bool(np.sum((values > LARGEST_SAMPLE) | (values < 1e-30)) <= 0.1 * len(values) + 8)


def named_type(path: Path, format: str | None) -> tuple[str | None, str]:
    """What the file's name says, and what is asked for."""
    named, given = EXTENSIONS.get(path.suffix.lower()), EXTENSIONS.get(f".{format}".lower())
    kind = given if format else named
    if kind is None:
        cause = f"{format!r} is no format" if format else "the name does not say the sample type"
        raise RfsepError(
            f"{path}: {cause}; give --format (format= in Python), one of {', '.join(FORMATS)}"
        )
    return named, kind


def sample_type(path: Path, format: str | None, head: bytes) -> str:
    named, kind = named_type(path, format)
    if named and named != kind:  # the option may be meant for another file of the command
        if not named.startswith("cf"):
            raise RfsepError(f"{path}: its name says {named} but --format says {kind}; rename it")
        kind = named if _looks_like_floats(head, named) else kind
    if kind.startswith("cf") and not _looks_like_floats(head, kind):
        raise RfsepError(f"{path} does not hold {kind} samples; give its type with --format")
    return kind


def read_raw(path: Path, format: str | None, sample_rate: float | None) -> Recording:
    with path.open("rb") as file:
        kind = sample_type(path, format, file.read(1 << 19))
    part = file_part(path, 0, path.stat().st_size, np.dtype(FORMATS[kind]))
    named_rate, frequency = rate_and_frequency(path)
    return Recording(str(path), [part], sample_rate or named_rate, frequency, (path,))
