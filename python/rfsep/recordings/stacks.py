"""NumPy files and the challenge's HDF5 sets. A two-dimensional array is a stack of frames."""

from pathlib import Path
from typing import Any

import numpy as np

from rfsep.errors import RfsepError, check_range
from rfsep.recordings.raw import file_part
from rfsep.recordings.recording import Part, Recording

MAX_ROWS = 1_000_000


def load_npy(path: Path) -> Any:
    """Mapped, not read, and never unpickled."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise RfsepError(f"{path} is truncated, or no .npy file of numbers: {error}") from error


def _check(path: Path, array: Any) -> None:
    if array.dtype.kind != "c" or array.dtype.itemsize > 16:
        raise RfsepError(f"{path} holds {array.dtype} values, but complex samples are needed")
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] == 1):
        raise RfsepError(
            f"{path} has shape {array.shape}; save it as [samples] or [frames, samples]"
        )
    if array.ndim == 2:
        check_range(f"the number of frames in {path}", len(array), 1, MAX_ROWS)


def read_npy(path: Path) -> Recording:
    array = load_npy(path)
    _check(path, array)
    if not array.flags.c_contiguous:
        parts = [Part.of(row) for row in array]
    else:
        whole = file_part(path, array.offset, array.nbytes, array.real.dtype)
        width = max(array.shape[-1], 1)
        parts = [whole.cut(start, start + width) for start in range(0, array.size, width)]
    return Recording(str(path), parts, files=(path,), is_stack=array.ndim == 2)


def read_hdf5(path: Path) -> Recording:
    import h5py

    dataset = h5py.File(path, "r").get("dataset")
    if not isinstance(dataset, h5py.Dataset):
        raise RfsepError(f"{path} has no array named 'dataset', as the challenge's files do")
    _check(path, dataset)
    if dataset.id.get_storage_size() * 10_000 < dataset.nbytes:
        raise RfsepError(f"{path} claims {dataset.size:,} samples, but they were never written")

    def row(index: int) -> Part:
        return Part(dataset.shape[1], lambda at, n: np.asarray(dataset[index, at : at + n], "F"))

    parts = [Part.of(dataset)] if dataset.ndim == 1 else [row(i) for i in range(len(dataset))]
    return Recording(str(path), parts, files=(path,), is_stack=dataset.ndim == 2)
