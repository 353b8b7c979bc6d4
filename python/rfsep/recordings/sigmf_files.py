"""SigMF pairs. Each capture is a part of its own."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from sigmf import SigMFFile
from sigmf.error import SigMFError
from sigmf.sigmffile import dtype_info, get_dataset_filename_from_metadata

from rfsep.errors import RfsepError, check_range
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Recording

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


def parse_metadata(path: Path, text: bytes) -> Any:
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
    metadata = parse_metadata(meta, meta.read_bytes())
    try:
        data = get_dataset_filename_from_metadata(meta, metadata)
    except SigMFError as error:
        raise RfsepError(f"{meta}: {error}") from error
    if data is None:
        missing = meta.with_suffix(".sigmf-data")
        raise RfsepError(f"{missing} is missing: it is the other half of the SigMF pair")
    return described(meta, metadata, data, 0, data.stat().st_size)


def _check_numbers(meta: Path, metadata: Any) -> None:
    for section in (metadata["global"], *(metadata.get("captures") or ())):
        for key in NUMBERS & section.keys():
            value = section[key]
            if value is not None and not (isinstance(value, int | float) and abs(value) < 1e19):
                raise RfsepError(f"{meta}: {key} must be a finite number, not {value!r}")


def described(meta: Path, metadata: Any, data: Path, offset: int, size: int) -> Recording:
    """The samples that lie in `size` bytes of `data`, from `offset`."""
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
    if starts[0]:
        captures, starts = [{}, *captures], [0, *starts]
    sizes = [(stop - start) * kind["sample_size"] for start, stop in pairwise(starts)]
    end = offset + size - handle.get_global_field("core:trailing_bytes", 0)
    parts, frequency = [], None
    for capture, known in zip(captures, [*sizes, None], strict=True):
        offset += capture.get("core:header_bytes", 0)
        size = end - offset if known is None else known
        part = file_part(data, offset, size, kind["component_dtype"])
        frequency = capture.get("core:frequency", frequency)
        parts.append(replace(part, frequency_hz=frequency and float(frequency)))
        offset += size
    rate = handle.get_global_field("core:sample_rate")
    frequency = next((one.frequency_hz for one in parts if one.frequency_hz is not None), None)
    return Recording(str(meta), parts, rate and float(rate), frequency, (meta, data))
