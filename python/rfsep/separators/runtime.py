"""ONNX Runtime sessions, on the device that was asked for or not at all."""

import logging
import re
import threading
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from rfsep.errors import RfsepError

log = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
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
    # TF32 keeps 10 bits, and the linear stage needs 90 dB.
    providers = [CPU] if gpu is None else [(CUDA, {"device_id": gpu, "use_tf32": 0}), CPU]
    try:
        return ort.InferenceSession(str(path), options, providers, enable_fallback=0)
    except Exception as error:  # its exceptions share no other base
        raise RfsepError(f"{path} is not a usable ONNX model: {one_line(error)}") from error


def choose_gpu(path: Path, device: str) -> int | None:
    """The GPU that will really run this model, or None for the CPU.

    ONNX Runtime lists CUDA whenever it was built with it, and then falls back without raising.
    """
    kind, index = parse_device(device)
    if kind == "cpu":
        return None
    if CUDA not in onnxruntime().get_available_providers():
        if kind == "auto":
            return None
        remedy = "pip uninstall onnxruntime, then pip install onnxruntime-gpu"
    else:
        onnxruntime().preload_dlls()  # CUDA and cuDNN, where pip installed them
        try:
            if CUDA in open_session(path, index).get_providers():
                return index
        except RfsepError as error:
            log.debug("%s", error)
        remedy = f"check that nvidia-smi lists GPU {index}, and that CUDA and cuDNN are installed"
    if kind == "cuda":
        raise RfsepError(f"device cuda is not available: {remedy}; or use device cpu")
    log.warning("CUDA did not start, so the CPU is used: %s", remedy)
    return None


@lru_cache(8)
def _shared_session(
    path: Path, _version: object, gpu: int | None, dimensions: tuple[tuple[str, int], ...]
) -> Any:
    return open_session(path, gpu, dict(dimensions))


class Sessions:
    """A model on its device. Each shape of input gets a session that is optimised for it.

    Separators of the same model share their sessions, each of which holds megabytes.
    """

    def __init__(self, path: Path, device: str) -> None:
        self.gpu = gpu = choose_gpu(path, device)
        self.device, self.provider = ("cpu", CPU) if gpu is None else (f"cuda:{gpu}", CUDA)
        status = path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns
        self._recent = lru_cache(4)(partial(_shared_session, path.resolve(), version, gpu))
        log.info("%s runs on %s", path.name, self.provider)

    def open(self, **dimensions: int) -> Any:
        with _opening:
            return self._recent(tuple(dimensions.items()))


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
