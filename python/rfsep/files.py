"""Outputs: the one rule for what may be written, and files that appear only when complete."""

import fcntl
import glob
import json
import os
import runpy
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rfsep.errors import RfsepError

STANDARD_STREAM = Path("-")


def is_stream(path: Path) -> bool:
    """Standard input or output, a FIFO, or a device such as /dev/null."""
    named = str(path) in ("-", "/dev/stdin", "/dev/stdout")
    return named or path.is_fifo() or path.is_char_device()


def is_stdout(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdout")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, outputs that clash, are inputs or cannot be written."""
    outputs = [Path("/dev/stdout") if is_stdout(p) else p for p in outputs if str(p) != os.devnull]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise RfsepError("two outputs have the same name")
    inputs = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in inputs]
    inputs = [path for path in inputs if path.is_file() or path.is_fifo()]
    for path in outputs:
        for file in (path, described_dataset(path)):
            if file and file.exists() and any(file.samefile(other) for other in inputs):
                relation = "is also" if file is path else "describes"
                raise RfsepError(f"{path} {relation} an input; choose another name for the output")
        if not is_stream(path):
            _check_writable(path)


def described_dataset(meta: Path) -> Path | None:
    """The file that SigMF metadata names in core:dataset, if that is what this is."""
    if meta.suffix == ".sigmf-meta" and meta.is_file():
        with suppress(ValueError, LookupError, TypeError):
            return Path(meta.parent / json.loads(meta.read_bytes())["global"]["core:dataset"])
    return None


def _check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise RfsepError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise RfsepError(f"{path} is a folder or a device; name a file to write")
    if path.exists() and not os.access(path, os.W_OK):
        raise RfsepError(f"{path} is read-only; choose another name for the output")
    try:
        with _partial(path.resolve()):
            pass
    except OSError as error:
        raise RfsepError(f"{path} cannot be written: {error.strerror}") from error


@contextmanager
def _partial(path: Path) -> Iterator[BinaryIO]:
    """A hidden file beside `path`, locked while in use. Unlocked ones were left by a kill."""
    prefix = f".{path.name[:60]}."
    for stale in path.parent.glob(f"{glob.escape(prefix)}[0-9]*.partial"):
        with suppress(OSError), stale.open("rb") as old:
            fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stale.unlink()
    partial = path.with_name(f"{prefix}{int.from_bytes(os.urandom(4), 'big')}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A stream is written as it goes."""
    if is_stdout(path):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with path.open("wb") as file:
            yield file
    else:
        _check_writable(path)
        with _partial(path := path.resolve()) as file:
            yield file
            file.flush()
            Path(file.name).replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def class_in_file(file: Path, name: str, base: type) -> type:
    """Runs a Python file that the user has named, for a subclass of `base` that it defines."""
    if not file.is_file():
        raise RfsepError(f"{file}: no such file")
    found = runpy.run_path(str(file)).get(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise RfsepError(f"{file} has no subclass of {base.__name__} named {name!r}")
    return found
