"""A network run by PyTorch, so that a checkpoint can be compared before it is exported."""

import logging
from pathlib import Path

import torch

from rfsep.arrays import Samples, as_complex, interleaved
from rfsep.errors import RfsepError
from rfsep.networks.model import Model, load_model
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.runtime import parse_device
from rfsep.separators.stream import GPU_BATCH
from rfsep.waveforms import Waveform

log = logging.getLogger(__name__)


def torch_device(device: str) -> torch.device:
    kind, index = parse_device(device)
    if kind != "cpu" and index < torch.cuda.device_count():
        return torch.device("cuda", index)
    if kind == "cuda":
        raise RfsepError(
            f"PyTorch sees no GPU {index}: install its CUDA build and check nvidia-smi; "
            "or use device cpu"
        )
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
        self._model, self.one_by_one = model, info.architecture == "unrolled"
        model.network.to(self._device).eval()
        # On a CPU, PyTorch brings its own threads. On a GPU, two callers overlap their copies.
        self.thread_safe = self._device.type == "cuda"
        self.batch = GPU_BATCH if self.thread_safe else 1

    def prepare(self, length: int, batch: int) -> None:
        if self._device.type == "cuda":
            self.separate(torch.ones(batch, length, dtype=torch.cfloat).numpy())

    def separate(self, windows: Samples) -> Separation:
        return self.separate_at(windows, Place())

    def separate_at(self, windows: Samples, place: Place) -> Separation:
        on_gpu = self._device.type == "cuda"
        mixture = torch.empty(*windows.shape, 2, pin_memory=on_gpu)
        mixture.numpy().reshape(len(windows), -1)[:] = interleaved(windows)
        with torch.no_grad():
            mixture = mixture.to(self._device, non_blocking=True)
            outputs = self._model.network(*self._model.inputs(mixture, self.waveform, place.start))
            estimate, *llr = (one.contiguous().to("cpu", non_blocking=True) for one in outputs)
        if on_gpu:
            torch.cuda.current_stream(self._device).record_event().synchronize()
        return Separation(as_complex(estimate.numpy())[..., 0], *(one.numpy() for one in llr))
