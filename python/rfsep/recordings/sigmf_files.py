"""SigMF pairs and archives. Each capture is a part of its own."""

import json
import logging
import tarfile
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from sigmf import SigMFFile
from sigmf.error import SigMFError
from sigmf.sigmffile import dtype_info, get_dataset_filename_from_metadata

from rfsep.errors import RfsepError, check_range
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Recording

log = logging.getLogger(__name__)

MAX_METADATA_BYTES = 1 << 28
NUMBERS = {
    f"core:{name}"
    for name in (
        "sample_rate",
        "frequency",
        "sample_start",
        "offset",
        "header_bytes",
        "trailing_bytes",
    )
}


def _metadata(path: Path, text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise RfsepError(f"{path}: the metadata is not valid JSON: {error}") from error


def read_pair(meta: Path) -> Recording:
    if not meta.is_file():
        raise RfsepError(
            f"{meta} is missing: it is the other half of the SigMF pair. If it is lost, "
            "rename the data after its sample type, such as .cf32 or .cs16"
        )
    check_range(f"the size of {meta}", meta.stat().st_size, 0, MAX_METADATA_BYTES)
    metadata = _metadata(meta, meta.read_bytes())
    try:
        data = get_dataset_filename_from_metadata(meta, metadata)
    except SigMFError as error:
        raise RfsepError(f"{meta}: {error}") from error
    if data is None:
        missing = meta.with_suffix(".sigmf-data")
        raise RfsepError(f"{missing} is missing: it is the other half of the SigMF pair")
    return _recording(meta, metadata, data, 0, data.stat().st_size)


def read_archive(path: Path) -> list[Recording]:
    """The samples are read in place, so the archive must not be compressed."""
    recordings = []
    with tarfile.open(path, "r:") as archive:
        members = {member.name: member for member in archive if member.isfile()}
        for name in sorted(name for name in members if name.endswith(".sigmf-meta")):
            data = members.get(name.removesuffix("meta") + "data")
            file = archive.extractfile(name)
            if data is None or file is None:
                raise RfsepError(f"{path} holds {name} but not its .sigmf-data")
            metadata = _metadata(path, file.read(MAX_METADATA_BYTES))
            recordings.append(_recording(path, metadata, path, data.offset_data, data.size))
    return recordings


def _check_numbers(meta: Path, metadata: Any) -> None:
    for section in (metadata["global"], *(metadata.get("captures") or ())):
        for key in NUMBERS & section.keys():
            value = section[key]
            if value is not None and not (isinstance(value, int | float) and abs(value) < 1e19):
                raise RfsepError(f"{meta}: {key} must be a finite number, not {value!r}")


def _recording(meta: Path, metadata: Any, data: Path, offset: int, size: int) -> Recording:
    _check_numbers(meta, metadata)
    try:
        handle = SigMFFile(metadata)
        datatype = handle.get_global_field("core:datatype")
        kind = dtype_info(datatype)
    except SigMFError as error:
        raise RfsepError(f"{meta}: core:datatype: {error}") from error
    if not kind["is_complex"]:
        raise RfsepError(f"{meta} holds real samples ({datatype}), but I and Q are needed")
    if handle.get_global_field("core:num_channels", 1) != 1:
        raise RfsepError(f"{meta} holds several channels; save one of them alone")

    # The package's own reader takes header bytes between captures for samples.
    captures = metadata.get("captures") or [{}]
    starts = [capture.get("core:sample_start", 0) for capture in captures]
    first = handle.get_global_field("core:offset", 0)
    if starts[0] >= first:  # writers differ on whether indices include the offset
        starts = [start - first for start in starts]
    frequencies = [one["core:frequency"] for one in captures if "core:frequency" in one] or [None]
    if len(set(frequencies)) > 1:
        log.warning("%s was retuned between captures; the first frequency is kept", meta)
    if starts[0]:
        captures, starts = [{}, *captures], [0, *starts]
    sizes = [(stop - start) * kind["sample_size"] for start, stop in pairwise(starts)]
    end = offset + size - handle.get_global_field("core:trailing_bytes", 0)
    parts = []
    for capture, known in zip(captures, [*sizes, None], strict=True):
        offset += capture.get("core:header_bytes", 0)
        size = end - offset if known is None else known
        parts.append(file_part(data, offset, size, kind["component_dtype"]))
        offset += size
    rate, frequency = handle.get_global_field("core:sample_rate"), frequencies[0]
    return Recording(
        str(meta), parts, rate and float(rate), frequency and float(frequency), (meta, data)
    )


def metadata_text(sample_rate: float | None, captures: Mapping[int, float | None]) -> str:
    """Metadata for complex floats. `captures` has the first sample and frequency of each."""
    handle = SigMFFile(global_info={"core:datatype": "cf32_le", "core:recorder": "gr-rfsep"})
    if sample_rate:
        handle.set_global_field("core:sample_rate", sample_rate)
    for start, frequency_hz in sorted(captures.items()):
        handle.add_capture(start, {} if frequency_hz is None else {"core:frequency": frequency_hz})
    return str(handle.dumps())
