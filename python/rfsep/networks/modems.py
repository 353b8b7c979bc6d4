"""Any waveform's modem in a form that torch can differentiate."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rfsep.arrays import Array
from rfsep.networks.backend import on_device
from rfsep.waveforms import Modem, Waveform

LARGEST_MATRIX = 1 << 25  # entries, or 256 MB


class _Linear(torch.autograd.Function):
    """A linear map that the library's kernels compute, along with its adjoint."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *maps: Callable[[Array], Array]) -> Tensor:
        ctx.adjoint = maps[1]
        return _through_numpy(maps[0], x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _through_numpy(ctx.adjoint, gradients[0]), None, None


_linear: Callable[..., Tensor] = _Linear.apply


def _through_numpy(function: Callable[[Array], Array], x: Tensor) -> Tensor:
    return torch.from_numpy(function(x.numpy(force=True))).to(x.device)


class KernelModem:
    """It runs on the CPU, wherever its tensors are."""

    def __init__(self, modem: Modem) -> None:
        self._modem = modem

    def __getattr__(self, name: str) -> Any:
        return getattr(self._modem, name)

    def modulate(self, symbols: Tensor) -> Tensor:
        return _linear(symbols, self._modem.modulate, self._modem.correlate)

    def demodulate(self, samples: Tensor) -> Tensor:
        modem = self._modem
        return _linear(samples, modem.demodulate, lambda x: modem.modulate(x) * modem.weights)


class DenseModem(KernelModem):
    """A matrix with a row for each symbol's pulse. A GPU then never waits for the CPU."""

    def __init__(self, modem: Modem, waveform: Waveform, device: torch.device) -> None:
        super().__init__(modem)
        # Pulses that do not overlap are modulated together, and then cut apart.
        near, symbols = math.ceil(waveform.reach / waveform.duration), np.arange(modem.symbol_count)
        combs = symbols % ((2 * near + 1) * waveform.carriers)
        trains = modem.modulate(np.complex64(1) * (combs == np.unique(combs)[:, None]))
        middles = modem.edges[symbols // waveform.carriers] + (waveform.duration - 1) / 2
        distance = torch.arange(modem.count, device=device) - on_device(middles[:, None], device)
        is_own = distance.abs() < (near + 0.5) * waveform.duration
        self._pulses = on_device(trains, device)[on_device(combs, device)] * is_own
        self._weights = on_device(np.float32(modem.weights), device)

    def modulate(self, symbols: Tensor) -> Tensor:
        return symbols @ self._pulses

    def demodulate(self, samples: Tensor) -> Tensor:
        return (samples * self._weights) @ self._pulses.mH


def differentiable(modem: Modem, waveform: Waveform, device: torch.device) -> KernelModem:
    if device.type == "cuda" and modem.symbol_count * modem.count <= LARGEST_MATRIX:
        return DenseModem(modem, waveform, device)
    return KernelModem(modem)
