"""A network run by PyTorch, so that a checkpoint can be compared before it is exported."""

import logging
from pathlib import Path

import numpy as np
import torch

from rfsep.arrays import Samples, as_complex, interleaved
from rfsep.errors import RfsepError
from rfsep.networks.model import Model, load_model
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.placement import windows_that_fit
from rfsep.separators.runtime import one_line, parse_device
from rfsep.waveforms import Waveform

log = logging.getLogger(__name__)


def torch_device(device: str) -> torch.device:
    kind, index = parse_device(device)
    if kind == "cpu" or (kind == "auto" and not torch.cuda.device_count()):
        return torch.device("cpu")
    try:  # a GPU may be counted though its driver is too old, or PyTorch has no kernels for it
        ones = torch.ones(1, 1, 8, device=(gpu := torch.device("cuda", index)))
        torch.nn.functional.conv1d(ones, ones).item()
        return gpu
    except (AssertionError, RuntimeError) as error:
        fault = f"PyTorch cannot use GPU {index}: {one_line(error)}"
        if kind == "cuda":
            raise RfsepError(f"{fault}; see docs/install.md, or use device cpu") from error
        log.warning("%s. The CPU is used", fault)
        return torch.device("cpu")


class TorchSeparator(Separator):
    def __init__(
        self, model: Path | Model, waveform: Waveform | None, device: str = "auto"
    ) -> None:
        super().__init__(waveform)
        self._device = torch_device(device)
        self.device = str(self._device)
        if isinstance(model, Path):
            path, self.files = model, (model,)
            model = load_model(path, waveform)
            model.info.check_soi(waveform, path)
            log.info("%s runs in PyTorch on %s", path.name, self.device)
        info = model.info
        self.context, self.alignment, self.granule = info.context, info.alignment, info.granule
        self.trained_on, self.extrapolates = info.trained_on, info.extrapolates
        self._model = model
        model.network.to(self._device).eval()
        # On a CPU, PyTorch brings its own threads. On a GPU, two callers overlap their copies.
        self.thread_safe = self._device.type == "cuda"

    def suit(self, length: int, lone: bool) -> None:
        if (gpu := self._device).type == "cuda":
            torch.cuda.reset_peak_memory_stats(gpu)
            before = torch.cuda.memory_allocated(gpu)
            self.separate(np.ones((1, length), np.complex64))
            each = torch.cuda.max_memory_allocated(gpu) - before
            free = torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - before
            self.batch = windows_that_fit(free, each)

    def prepare(self, length: int, batch: int) -> None:
        if self._device.type == "cuda":
            self.separate(np.ones((batch, length), np.complex64))

    def separate(self, windows: Samples) -> Separation:
        return self.separate_at(windows, Place())

    def separate_at(self, windows: Samples, place: Place) -> Separation:
        try:
            return self._run(windows, place.start)
        except torch.OutOfMemoryError as error:
            if len(windows) == 1:
                raise RfsepError(
                    f"one window is too much for the GPU: {one_line(error)}"
                ) from error
        self.batch = min(self.batch, len(windows) // 2)
        halves = [self.separate_at(half, place) for half in np.array_split(windows, 2)]
        parts = (one for one in zip(*halves, strict=True) if one[0] is not None)
        return Separation(*map(np.concatenate, parts))

    def _run(self, windows: Samples, start: int) -> Separation:
        on_gpu = self._device.type == "cuda"
        mixture = torch.empty(*windows.shape, 2, pin_memory=on_gpu)
        mixture.numpy().reshape(len(windows), -1)[:] = interleaved(windows)
        with torch.no_grad():
            mixture = mixture.to(self._device, non_blocking=True)
            outputs = self._model.network(*self._model.inputs(mixture, self.waveform, start))
            estimate, *llr = (one.contiguous().to("cpu", non_blocking=True) for one in outputs)
        if on_gpu:
            torch.cuda.current_stream(self._device).record_event().synchronize()
        return Separation(as_complex(estimate.numpy())[..., 0], *(one.numpy() for one in llr))
