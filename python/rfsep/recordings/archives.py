"""SigMF archives. A plain tar is read in place, and a compressed one through a temporary file."""

import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from rfsep.arrays import Samples
from rfsep.errors import RfsepError
from rfsep.recordings.recording import Recording
from rfsep.recordings.sigmf_files import MAX_METADATA_BYTES, described, parse_metadata
from rfsep.recordings.signatures import refusal

ARCHIVES = ("tar", "gzip", "xz", "bzip2", "zip")


def read_archive(path: Path, container: str) -> list[Recording]:
    with ExitStack() as stack:
        # Each member's size, and its offset where it lies there uncompressed.
        members: dict[str, tuple[int, int | None]]
        extract: Callable[[str], IO[bytes] | None]
        if container == "zip":
            zipped = stack.enter_context(zipfile.ZipFile(path))
            members = {i.filename: (i.file_size, None) for i in zipped.infolist()}
            extract = zipped.open
        elif tarfile.is_tarfile(path):
            tar, plain = stack.enter_context(tarfile.open(path)), container == "tar"
            members = {
                m.name: (m.size, m.offset_data if plain else None) for m in tar if m.isfile()
            }
            extract = tar.extractfile
        else:
            raise refusal(path, container)
        metas = sorted(n for n in members if n.endswith(".sigmf-meta") and Path(n).name[0] != ".")
        if any(".complex." in name for name in members):
            raise RfsepError(
                f"{path} is a Rohde & Schwarz iq-tar, which is not read; unpack it, and give "
                "its .complex file with --format (cf32 for float32) and --rate"
            )
        if not metas:
            raise refusal(path, container)
        return [_recording(path, name, members, extract) for name in metas]


def _recording(
    path: Path,
    meta: str,
    members: dict[str, tuple[int, int | None]],
    extract: Callable[[str], IO[bytes] | None],
) -> Recording:
    data = meta.removesuffix("meta") + "data"
    if data not in members or not (text := extract(meta)):
        raise RfsepError(f"{path} holds {meta} but not its .sigmf-data")
    describe = partial(described, path, parse_metadata(path, text.read(MAX_METADATA_BYTES)))
    size, offset = members[data]
    if offset is not None:
        return describe(path, offset, size)
    if size > shutil.disk_usage(tempfile.gettempdir()).free:
        raise RfsepError(f"{path} unpacks to {size:,} bytes, more than TMPDIR has room for")
    unpacked = _Unpacked()
    with unpacked.path.open("wb") as file:
        shutil.copyfileobj(extract(data), file)  # type: ignore[arg-type]
    recording = describe(unpacked.path, 0, size)
    parts = [replace(part, read=partial(unpacked.read, part.read)) for part in recording.parts]
    return replace(recording, parts=parts, files=(path,))


class _Unpacked:
    """A temporary file that lasts as long as any part that reads through this."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="rfsep-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder) / "samples"

    def read(self, read: Callable[[int, int], Samples], start: int, count: int) -> Samples:
        return read(start, count)
