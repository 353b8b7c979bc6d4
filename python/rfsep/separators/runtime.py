"""ONNX Runtime sessions, on the device that was asked for or not at all."""

import re
import threading
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from rfsep.errors import RfsepError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "use_tf32": 0,  # that keeps 10 bits, and the linear stage needs 90 dB
    "arena_extend_strategy": "kSameAsRequested",  # and not the next power of two
    "cudnn_conv_algo_search": "HEURISTIC",  # a search would stall at each new shape
    "cudnn_conv_use_max_workspace": 0,
}
_opening = threading.Lock()


def parse_device(device: str) -> tuple[str, int]:
    """`auto`, `cpu` or `cuda`, and which GPU."""
    match = re.fullmatch(r"(auto|cpu|cuda)(?::(\d{1,2}))?", device)
    if not match:
        raise RfsepError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    return match[1], int(match[2] or 0)


@cache
def onnxruntime() -> Any:
    try:
        import onnxruntime as ort
    except ImportError as error:
        raise RfsepError(
            "ONNX Runtime is missing: pip install onnxruntime (or onnxruntime-gpu, but never both)"
        ) from error
    ort.set_default_logger_severity(4)  # its errors reach us as exceptions
    return ort


def open_session(
    path: Path,
    gpu: int | None = None,
    dimensions: dict[str, int] | None = None,
    threads: int = 1,
) -> Any:
    """With `dimensions`, optimised for that one shape; without, quick to open and slow to run."""
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if dimensions is None:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, size in (dimensions or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    try:
        if gpu is None:
            return ort.InferenceSession(str(path), options, [CPU], enable_fallback=0)
        ort.preload_dlls()  # CUDA and cuDNN, where pip installed them
        ort.set_default_logger_severity(2)  # only its log says why a provider did not load
        providers = [(CUDA, CUDA_OPTIONS | {"device_id": gpu}), CPU]
        session = ort.InferenceSession(str(path), options, providers, enable_fallback=0)
    except Exception as error:  # its exceptions share no other base
        fault = f"{path} is not a usable ONNX model" if gpu is None else "ONNX Runtime says"
        raise RfsepError(f"{fault}: {one_line(error)}") from error
    finally:
        ort.set_default_logger_severity(4)
    if CUDA not in session.get_providers():  # it falls back without raising
        raise RfsepError(
            "ONNX Runtime did not load its CUDA provider, for the reason that it logged"
        )
    return session


@lru_cache(8)
def _shared_session(
    path: Path, _version: object, gpu: int | None, dimensions: tuple[tuple[str, int], ...]
) -> Any:
    return open_session(path, gpu, dict(dimensions))


class Sessions:
    """A model on its device. Separators of the same model share them, as each holds megabytes.

    On a CPU, each shape of input gets a session that is optimised for it. On a GPU there is one,
    since each would keep memory of its own.
    """

    def __init__(self, path: Path, gpu: int | None) -> None:
        status, self._is_shaped = path.stat(), gpu is None
        version = status.st_ino, status.st_size, status.st_mtime_ns
        self._recent = lru_cache(4)(partial(_shared_session, path.resolve(), version, gpu))

    def open(self, **dimensions: int) -> Any:
        with _opening:
            return self._recent(tuple(dimensions.items()) if self._is_shaped else ())


def is_out_of_memory(error: Exception) -> bool:
    return bool(re.search("Failed to allocate|out of memory|ALLOC_FAILED", str(error)))


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
