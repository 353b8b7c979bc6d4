"""Where an ONNX model runs. A GPU is trusted only once it has run a window, and run it faster."""

import logging
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

from rfsep.errors import RfsepError
from rfsep.separators.base import Separator
from rfsep.separators.runtime import CPU, CUDA, Sessions, onnxruntime, parse_device
from rfsep.threads import core_count
from rfsep.waveforms import FRAME

log = logging.getLogger(__name__)

GPU_BATCH = 32  # windows, at most
UNKNOWN_MEMORY_BATCH = 4
MEMORY_SHARE = 0.35  # of what is free, for each of the two batches that are in flight
LEAST_BYTES = 1000  # for each sample of a window: what `general` takes
CPU_TRIAL = 5120  # samples; a large model takes seconds over a whole window


def free_memory(gpu: int) -> float | None:
    """In bytes; None if the driver does not say."""
    if not shutil.which("nvidia-smi"):
        return None
    query = "nvidia-smi", f"--id={gpu}", "--query-gpu=memory.free", "--format=csv,noheader,nounits"
    answer = subprocess.run(query, capture_output=True, text=True).stdout.strip()
    return int(answer) * 2.0**20 if answer.isdigit() else None


def windows_that_fit(free: float, each: float) -> int:
    """A power of two. Both figures are in bytes."""
    return 1 << min(max(int(MEMORY_SHARE * free / each), 1), GPU_BATCH).bit_length() - 1


class OnnxBased(Separator):
    """A subclass calls `_start` last in its constructor."""

    thread_safe, provider = True, CPU
    _gpu_rows = 1
    """Windows to a call on a GPU."""

    def _start(self, path: Path, device: str) -> None:
        kind, index = parse_device(device)
        self._path, self._may_leave = path, kind == "auto"
        is_built = CUDA in onnxruntime().get_available_providers()
        if kind == "cuda" and not is_built:
            raise RfsepError(
                "device cuda is not available: pip uninstall onnxruntime, "
                "then pip install onnxruntime-gpu; or put torch: before the model's name to run it "
                "in PyTorch; or use device cpu"
            )
        try:
            if is_built and kind != "cpu":
                self._try_gpu(index)
            else:
                self._use(None)
        except RfsepError as error:
            remedy = f"check that nvidia-smi lists GPU {index}, and see docs/install.md"
            if kind == "cuda":
                raise RfsepError(f"device cuda is not available: {error}; {remedy}") from error
            log.warning("CUDA did not start, so the CPU is used: %s; %s", error, remedy)
            self._use(None)
        log.info("%s runs on %s", path.name, self.provider)

    def _use(self, gpu: int | None) -> None:
        self._gpu, self._sessions = gpu, Sessions(self._path, gpu)
        self.device, self.provider = ("cpu", CPU) if gpu is None else (f"cuda:{gpu}", CUDA)

    def _try_gpu(self, gpu: int) -> None:
        """cuDNN loads only at the first run, which also shows how much memory a window takes."""
        self._use(gpu)
        self._sessions.open()
        length, before = self.padded_length(FRAME), free_memory(gpu)
        self._seconds(1, length, runs=1)
        self._gpu_rows, after = UNKNOWN_MEMORY_BATCH, free_memory(gpu)
        if before and after:
            self._gpu_rows = windows_that_fit(before, max(before - after, LEAST_BYTES * length))
        self._use(gpu)

    def _seconds(self, rows: int, length: int, runs: int = 2) -> float:
        """For each sample, in the last run."""
        windows = np.ones((rows, length), np.complex64)
        for _ in range(runs):
            began = time.perf_counter()
            self.separate(windows)
        return (time.perf_counter() - began) / windows.size

    def suit(self, length: int, lone: bool) -> None:
        if (gpu := self._gpu) is None:
            return
        on_gpu = self._seconds(1 if lone else self.batch, length)  # which also warms it up
        if self._may_leave:
            self._use(None)
            on_cpu = self._seconds(1, self.padded_length(min(length, CPU_TRIAL))) / core_count()
            if on_gpu < on_cpu:
                self._use(gpu)
            else:
                use = "one window at a time" if lone else "these windows"
                log.info(
                    "The CPU is %.1f times as fast as the GPU on %s, so it is used",
                    on_gpu / on_cpu,
                    use,
                )

    def thread_count(self, wanted: int = 0) -> int:
        """Where memory holds only one window, a second thread would need a second."""
        return wanted or (
            1 if self._gpu is not None and self._gpu_rows == 1 else super().thread_count()
        )
