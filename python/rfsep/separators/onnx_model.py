"""Any ONNX model as a separator: ours, which describe themselves, or a bare foreign one."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import Array, Samples, as_complex, interleaved
from rfsep.errors import RfsepError, check_range
from rfsep.separators.base import Separation, Separator
from rfsep.separators.model_info import METADATA_KEY, ModelInfo
from rfsep.separators.native.folded import folded_tape
from rfsep.separators.native.linear import run
from rfsep.separators.native.loading import in_kernels, trial_window
from rfsep.separators.placement import OnnxBased
from rfsep.separators.runtime import is_out_of_memory, one_line, open_session
from rfsep.separators.scheduler import MAX_BATCH, MAX_WINDOW
from rfsep.separators.unrolled_model import BandSeparator, UnrolledSeparator
from rfsep.waveforms import Waveform

log = logging.getLogger(__name__)

# For models without metadata: enough for the paper's WaveNet, and what its UNet needs.
FOREIGN_CONTEXT, FOREIGN_STRIDE = 3200, 32


def read_info(path: Path, session: Any = None) -> ModelInfo | None:
    text = (session or open_session(path)).get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    return None if text is None else ModelInfo.from_json(text, path)


def open_model(path: Path, waveform: Waveform | None, device: str = "auto") -> Separator:
    probe = open_session(path)
    if info := read_info(path, probe):
        info.check_soi(waveform, path)
    if info and waveform and info.architecture == "unrolled":
        return UnrolledSeparator(path, info, probe, waveform, device)
    if info and info.architecture == "band":
        return BandSeparator(path, info, probe, None, device)
    return OnnxSeparator(path, probe, waveform, device)


class OnnxSeparator(OnnxBased):
    """Input and first output are float32, `[batch, N, 2]` or `[batch, 2, N]`."""

    def __init__(self, path: Path, probe: Any, waveform: Waveform | None, device: str) -> None:
        """`probe` is any session of that file."""
        super().__init__(waveform)
        self.path, self.files = path, (path,)
        self._read_layout(probe)
        self.info = info = read_info(path, probe)
        if info:
            self.context, self.alignment, self.granule = info.context, info.alignment, info.granule
            self.trained_on, self.extrapolates = info.trained_on, info.extrapolates
        else:
            self.alignment = self.granule = FOREIGN_STRIDE
            self.context = min(FOREIGN_CONTEXT, (self.fixed_length or MAX_WINDOW) // 8)
        names = [output.name for output in probe.get_outputs()]
        self._outputs = names[:1] + ["llr"] * (info is not None and "llr" in names[1:])

        self.remodulates = info is not None and info.remodulates
        self._kernels = self._in_kernels(probe)
        self._start(path, device)

    def _in_kernels(self, probe: Any) -> Callable[[Samples], Separation] | None:
        info, waveform = self.info, self.waveform
        if not (info and waveform and info.architecture == "folded"):
            return None

        def build(weights: dict[str, Array]) -> Callable[[Samples], Separation]:
            model = folded_tape(weights, info.options, waveform, info.granule)
            return lambda rows: run("folded", waveform, rows, [[model]] * len(rows), info.granule)

        window = trial_window(info.granule)
        return in_kernels(
            self.path, build, lambda rows: Separation(*self._run(probe, rows)), lambda f: f(window)
        )

    def _use(self, gpu: int | None) -> None:
        super()._use(gpu)
        # Our networks are so quick that handing them single windows costs a tenth of the time.
        cpu_batch = 6 if self.info and self.info.architecture == "folded" else 1
        self.batch = self._fixed_batch or (cpu_batch if gpu is None else self._gpu_rows)
        self.one_by_one = gpu is None and (self._fixed_batch or 1) == 1  # one window stays in cache

    def _read_layout(self, session: Any) -> None:
        inputs = session.get_inputs()
        shape = inputs[0].shape if inputs else []
        if (
            len(inputs) != 1
            or len(shape) != 3
            or 2 not in shape[1:]
            or inputs[0].type != "tensor(float)"
        ):
            found = ", ".join(f"{one.type} {one.shape}" for one in inputs)
            raise RfsepError(
                f"{self.path} must take one float tensor, [batch, N, 2] or [batch, 2, N], "
                f"not {found}"
            )
        self._input, self._planar = inputs[0].name, shape[2] != 2
        self._dimensions = rows, length = shape[0], shape[2 if self._planar else 1]
        self._fixed_batch = rows if isinstance(rows, int) else None
        self.fixed_length = length if isinstance(length, int) else None
        check_range(f"the batch of {self.path}", self._fixed_batch or 1, 1, MAX_BATCH)
        check_range(f"the window of {self.path}", self.fixed_length or 1, 1, MAX_WINDOW)

    def _session(self, rows: int, length: int) -> Any:
        sizes = zip(self._dimensions, (rows, length), strict=True)
        return self._sessions.open(**{name: n for name, n in sizes if isinstance(name, str)})

    def prepare(self, length: int, batch: int) -> None:
        if self._gpu is not None or not self._kernels:
            self._session(self._fixed_batch or 1, length)

    def separate(self, windows: Samples) -> Separation:
        if self._gpu is None and self._kernels:
            return self._kernels(windows)
        groups: list[list[Array]] = []
        while len(windows):
            rows = self._fixed_batch or (
                1 if self._gpu is None else min(self._gpu_rows, len(windows))
            )
            try:
                groups.append(self._run(self._session(rows, windows.shape[1]), windows[:rows]))
                windows = windows[rows:]
            except RfsepError as error:
                if self._fixed_batch or rows == 1 or not is_out_of_memory(error):
                    raise
                self._gpu_rows = self.batch = rows // 2
                log.info("The GPU ran out of memory, so the batch is now %d", self.batch)
        outputs = groups[0] if len(groups) == 1 else map(np.concatenate, zip(*groups, strict=True))
        return Separation(*outputs)

    def _run(self, session: Any, windows: Samples) -> list[Array]:
        count, length = windows.shape
        x = interleaved(windows).reshape(count, length, 2)
        if count < (self._fixed_batch or 0):
            x = x.take(range(self._fixed_batch or 0), 0, mode="wrap")
        if self._planar:
            x = np.ascontiguousarray(x.swapaxes(1, 2))
        try:
            estimate, *llr = session.run(self._outputs, {self._input: x})
        except Exception as error:
            raise RfsepError(
                f"{self.path} failed on {length} samples: {one_line(error)}"
            ) from error
        if estimate.shape != x.shape:
            raise RfsepError(f"{self.path} returned shape {estimate.shape} for input {x.shape}")
        pairs = estimate.swapaxes(1, 2) if self._planar else estimate
        return [as_complex(pairs[:count])[..., 0], *(one[:count] for one in llr)]
