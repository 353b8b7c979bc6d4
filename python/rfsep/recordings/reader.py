"""The one reader: it decides what a path holds, and never guesses a sample type."""

import struct
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rfsep.errors import RfsepError
from rfsep.recordings import file_meta
from rfsep.recordings.raw import EXTENSIONS, read_raw
from rfsep.recordings.recording import Recording
from rfsep.recordings.stacks import read_hdf5, read_npy
from rfsep.recordings.wav import read_wav

SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")
CONTAINERS = (".sigmf", ".wav", ".rf64", ".npy", ".h5", ".hdf5")
UNTYPED = (".dat", ".bin", ".iq")


def open_recording(
    path: str | Path | Sequence[str | Path],
    format: str | None = None,
    sample_rate: float | None = None,
    resample_to: float | None = None,
) -> Recording:
    """Open a file, a folder of files, or several of either, as one recording.

    `format` is the sample type of raw files, and `sample_rate` that of files which state none.
    """
    paths = [Path(p).expanduser() for p in ([path] if isinstance(path, str | Path) else path)]
    files = [file for p in paths for file in (_in_folder(p) if _is_folder(p) else [p])]
    found: list[Recording] = []
    seen: set[Path] = set()
    # SigMF first, since its metadata may describe a file that has another extension.
    for file in sorted(files, key=lambda file: file.suffix not in SIGMF_PAIR):
        if file not in seen:
            found += (read := _read(file, format))
            seen.update(file for recording in read for file in recording.files)
    if not found:
        raise RfsepError(f"{', '.join(map(str, paths))} holds no recordings")
    found = [replace(one, sample_rate=one.sample_rate or sample_rate) for one in found]
    if resample_to:
        from rfsep.recordings.resample import resampled

        found = [resampled(one, resample_to) for one in found]
    if len({one.sample_rate for one in found} - {None}) > 1:
        raise RfsepError("the recordings have different sample rates; give --resample")
    return replace(
        found[0],
        name=", ".join(map(str, paths)),
        parts=[part for one in found for part in one.parts],
        files=tuple(file for one in found for file in one.files),
        is_stack=len(found) == 1 and found[0].is_stack,
    )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not Path(f"{path}.sigmf-meta").exists()


def _in_folder(folder: Path) -> list[Path]:
    known = {*EXTENSIONS, *CONTAINERS, *UNTYPED, *SIGMF_PAIR}
    files = {f for f in folder.iterdir() if f.suffix.lower() in known and f.name[0] != "."}
    return sorted({f.with_suffix(SIGMF_PAIR[0]) if f.suffix in SIGMF_PAIR else f for f in files})


def _read(path: Path, format: str | None) -> list[Recording]:
    try:
        return _dispatch(path, format)
    except RfsepError:
        raise
    except OSError as error:
        raise RfsepError(f"{path}: {error.strerror or error}") from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        struct.error,
        tarfile.TarError,
    ) as error:
        raise RfsepError(f"{path} has a damaged or incomplete header: {error!r}") from error


def _dispatch(path: Path, format: str | None) -> list[Recording]:
    if not path.is_file():  # SigMF's bare name
        candidates = (Path(f"{path}{suffix}") for suffix in (*SIGMF_PAIR, ".sigmf"))
        path = next((file for file in candidates if file.is_file()), path)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise RfsepError(f"{path}: no such file")
    if suffix in (*SIGMF_PAIR, ".sigmf"):
        from rfsep.recordings.sigmf_files import read_archive, read_pair

        return (
            read_archive(path)
            if suffix == ".sigmf"
            else [read_pair(path.with_suffix(SIGMF_PAIR[0]))]
        )
    if suffix in (".gz", ".xz", ".zip", ".zst", ".npz"):
        raise RfsepError(f"{path} is compressed; unpack it first")
    if suffix in (".pkl", ".pickle"):
        raise RfsepError(
            f"{path} is a pickle, which can run code and is never opened; save it as .npy"
        )

    # Contents before names: a header must never be read as samples.
    with path.open("rb") as file:
        head = file.read(file_meta.HEADER_LENGTH)
    if not head:
        raise RfsepError(f"{path} is empty")
    if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE":
        return [read_wav(path)]
    if head.startswith(b"\x93NUMPY"):
        return [read_npy(path)]
    if head.startswith(b"\x89HDF"):
        return [read_hdf5(path)]
    if file_meta.is_header(head):
        return [file_meta.read_file_meta(path.with_suffix("") if suffix == ".hdr" else path, path)]
    if (detached := Path(f"{path}.hdr")).is_file():
        return [file_meta.read_file_meta(path, detached)]
    if suffix in CONTAINERS:
        raise RfsepError(f"{path} does not begin as a {suffix} file does")
    return [read_raw(path, format)]
