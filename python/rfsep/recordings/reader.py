"""The one reader: it decides what a path holds, and never guesses a sample type."""

import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rfsep.dsp.resampling import Resampler
from rfsep.errors import RfsepError
from rfsep.files import described_dataset, is_stream
from rfsep.recordings import file_meta
from rfsep.recordings.raw import EXTENSIONS, read_raw
from rfsep.recordings.recording import Part, Recording
from rfsep.recordings.sdrangel import read_sdriq
from rfsep.recordings.signatures import HEAD, container_of, refusal
from rfsep.recordings.stacks import read_hdf5, read_npy
from rfsep.recordings.wav import read_wav

SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")
CONTAINERS = (".sigmf", ".wav", ".rf64", ".npy", ".h5", ".hdf5", ".mat", ".sdriq")
UNTYPED = (".dat", ".bin", ".iq")


def open_recording(
    path: str | Path | Sequence[str | Path],
    format: str | None = None,
    sample_rate: float | None = None,
    resample_to: float | None = None,
    overrule_rate: bool = False,
) -> Recording:
    """Open a file, a folder of files, or several of either, as one recording.

    `format` is the sample type of raw files, and `sample_rate` that of files which state none.
    With `overrule_rate` it is that of the others too.
    """
    paths = [Path(p).expanduser() for p in ([path] if isinstance(path, str | Path) else path)]
    files = [file for p in paths for file in (_in_folder(p) if _is_folder(p) else [p])]
    found: list[Recording] = []
    seen: set[Path] = set()
    # SigMF first, since its metadata may describe a file that has another extension.
    for file in sorted(files, key=lambda file: file.suffix not in SIGMF_PAIR):
        if file not in seen:
            found += (read := _read(file, format, sample_rate))
            seen.update(file for recording in read for file in recording.files)
    if not found:
        raise RfsepError(f"{', '.join(map(str, paths))} holds no recordings")
    if sample_rate:
        found = [
            replace(one, sample_rate=sample_rate) if overrule_rate or not one.sample_rate else one
            for one in found
        ]
    if resample_to:
        found = [_resampled(one, resample_to) for one in found]
    name, rates = ", ".join(map(str, paths)), {one.sample_rate for one in found if one.sample_rate}
    if len(rates) > 1:
        listed = " and ".join(f"{rate:,.10g}" for rate in sorted(rates)[:3])
        raise RfsepError(f"{name} holds different sample rates, {listed} Hz; give --resample")
    return replace(
        found[0],
        name=name,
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


def _read(path: Path, format: str | None, sample_rate: float | None) -> list[Recording]:
    try:
        return _dispatch(path, format, sample_rate)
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
        EOFError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise RfsepError(f"{path} has a damaged or incomplete header: {error!r}") from error


def _dispatch(path: Path, format: str | None, sample_rate: float | None) -> list[Recording]:
    if not path.is_file():  # SigMF's bare name
        candidates = (Path(f"{path}{suffix}") for suffix in (*SIGMF_PAIR, ".sigmf"))
        path = next((file for file in candidates if file.is_file()), path)
    suffix = path.suffix.lower()
    if is_stream(path):
        raise RfsepError(f"{path} is a pipe or a device, but this needs a file, to read it twice")
    if not path.is_file():
        raise RfsepError(f"{path}: no such file")
    meta = path.with_suffix(SIGMF_PAIR[0])
    if suffix in SIGMF_PAIR or described_dataset(meta) == path:
        from rfsep.recordings.sigmf_files import read_pair

        return [read_pair(meta)]
    if suffix == ".sigmf-collection":
        raise RfsepError(
            f"{path} is a SigMF collection, which only lists recordings; "
            "name one of their .sigmf-meta files, or their folder"
        )
    if suffix in (".pkl", ".pickle"):
        raise RfsepError(
            f"{path} is a pickle, which can run code and is never opened; save it as .npy"
        )
    with path.open("rb") as file:
        head = file.read(HEAD)
    if not head:
        raise RfsepError(f"{path} is empty")
    if container := container_of(head):  # contents before names
        return _read_container(path, container, head)
    if (detached := Path(f"{path}.hdr")).is_file():
        return file_meta.read_file_meta(path, detached)
    if suffix in CONTAINERS:
        raise RfsepError(f"{path} does not begin as a {suffix} file does")
    return [read_raw(path, format, sample_rate)]


def _read_container(path: Path, container: str, head: bytes) -> list[Recording]:
    if container == "File Meta Sink":
        return file_meta.read_file_meta(
            path.with_suffix("") if path.suffix == ".hdr" else path, path
        )
    if container == "SDRangel":
        return [read_sdriq(path, head)]
    if container == "MATLAB":
        from rfsep.recordings.matlab import read_matlab

        return [read_matlab(path)]
    if reader := {"WAV": read_wav, "NumPy": read_npy, "HDF5": read_hdf5}.get(container):
        return [reader(path)]
    from rfsep.recordings.archives import ARCHIVES, read_archive

    if container not in ARCHIVES:
        raise refusal(path, container)
    return read_archive(path, container)


def _resampled(recording: Recording, sample_rate: float) -> Recording:
    if not recording.sample_rate:
        raise RfsepError(f"{recording.name} does not state its sample rate; give --rate")
    if recording.sample_rate == sample_rate:
        return recording
    resampler = Resampler(recording.sample_rate, sample_rate)
    parts = [
        Part(
            resampler.output_count(part.length),
            partial(resampler.read, part.read, part.length),
            part.frequency_hz,
        )
        for part in recording.parts
    ]
    return replace(recording, parts=parts, sample_rate=sample_rate)
