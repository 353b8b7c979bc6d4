"""Output files that appear only when they are complete."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rfsep.errors import RfsepError


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if not path.parent.is_dir():
        raise RfsepError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise RfsepError(f"{path} is a folder or a device; name a file to write")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise RfsepError(f"{path} is also an input; choose another name for the output")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    check_output(path)
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
