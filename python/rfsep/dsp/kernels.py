"""Calls into the C++ of kernels/. They release the GIL."""

import ctypes
from pathlib import Path

import numpy as np

from rfsep.arrays import Array


def load(bits: int) -> ctypes.CDLL:
    """The build for vectors of that width."""
    return np.ctypeslib.load_library(f"libkernels{bits}", Path(__file__).parent)


VECTOR_BITS: int = load(128).vector_bits()
_library = load(VECTOR_BITS)


def call(name: str, *arguments: Array | int | float) -> None:
    """Arrays go as pointers, and must be contiguous; integers as int64_t and floats as double."""
    getattr(_library, name)(*map(_converted, arguments))


def _converted(value: Array | int | float) -> object:
    if isinstance(value, np.ndarray):
        if value.flags.writeable and value.size:  # a third of the time, and checks contiguity
            return ctypes.byref(ctypes.c_char.from_buffer(value))  # type: ignore[arg-type, unused-ignore]
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    return (
        ctypes.c_double(value) if isinstance(value, float | np.floating) else ctypes.c_int64(value)
    )
