"""Training batches, mixed on the training device as they are needed."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from rfsep.arrays import Samples
from rfsep.networks.backend import torch_backend
from rfsep.separators.extrapolation import extended
from rfsep.waveforms import Modem, Waveform

Draw: TypeAlias = Callable[[Generator, int], Samples]
"""(rng, count) to a random piece of a signal."""

POOL_BATCHES = 12
SHARE_EASY = 0.1  # above the paper's SINRs, so that a clean SOI is left alone
SHARE_NOISY = 0.35  # with thermal noise
SHARE_OFFSET = 0.2  # with thermal noise, and what a receiver's loops leave uncorrected
SHARE_LOST = 0.012  # with the SOI out of step or at the wrong level, where LLRs must be zero
SHARE_EDGE = 0.3  # with the end of a frame, for networks whose frames are extrapolated


class Batch(NamedTuple):
    mixture: Tensor
    soi: Tensor
    bits: Tensor | None
    """The probability that each is 1."""


class _Pieces(Dataset[Tensor]):
    def __init__(self, draw: Draw, shape: tuple[int, int], seed: list[int]) -> None:
        self._draw, self._shape, self._seed = draw, shape, seed

    def __getitem__(self, index: int) -> Tensor:
        rng = np.random.default_rng([*self._seed, index])
        rows, length = self._shape
        return torch.from_numpy(np.stack([self._draw(rng, length) for _ in range(rows)]))


def _pooled(
    draw: Draw, shape: tuple[int, int], seed: list[int], device: torch.device, workers: int
) -> Iterator[Tensor]:
    """Batches from a pool of pieces, each piece reused a few times at a new phase.

    Drawing pieces takes longer than a GPU takes to train on them.
    """
    rows, length = shape
    fresh = max(2, rows // 8)
    loader = DataLoader(
        _Pieces(draw, (fresh, length), seed),
        batch_size=None,
        sampler=itertools.count(),
        num_workers=workers,
        pin_memory=device.type == "cuda",
    )
    pool = torch.empty(
        POOL_BATCHES * rows // fresh * fresh, length, dtype=torch.cfloat, device=device
    )
    for filled, pieces in zip(itertools.count(fresh, fresh), loader):
        start = (filled - fresh) % len(pool)
        pool[start : start + fresh].copy_(pieces, non_blocking=True)
        chosen = torch.randint(min(filled, len(pool)), (rows,), device=device)
        yield pool[chosen] * torch.exp(2j * math.pi * torch.rand(rows, 1, device=device))


class Mixtures:
    """Endless batches of `shape` (rows, samples). Seed torch too: it draws bits and levels.

    With a `margin`, some rows begin or end with that many samples from beyond a frame's end.
    """

    def __init__(
        self,
        soi: Waveform | Draw,
        interference: Draw,
        shape: tuple[int, int],
        seed: list[int],
        device: torch.device,
        workers: int = 0,
        margin: int = 0,
    ) -> None:
        self._shape, self._device, self._margin = shape, device, margin
        self._interference = _pooled(interference, shape, [*seed, 0], device, workers)
        self._waveform = soi if isinstance(soi, Waveform) else None
        if isinstance(soi, Waveform):
            self._modem = Modem(soi, torch_backend(device))
        else:
            self._recorded = _pooled(soi, shape, [*seed, 1], device, workers)

    def __next__(self) -> Batch:
        rows, length = self._shape
        edges = int(SHARE_EDGE * rows + torch.rand(())) if self._margin else 0
        at_start = bool(torch.randint(2, ()))
        if waveform := self._waveform:
            bits = torch.randint(2, (rows, waveform.bit_count(length)), device=self._device).float()
            beyond = waveform.bit_count(self._margin)
            bits[:edges, slice(beyond) if at_start else slice(-beyond, None)] = 0.5
            pairs = self._modem.modulate(waveform.constellation.map(1 - 2 * bits))
            soi = torch.view_as_complex(pairs.reshape(rows, length, 2))
            lost = self._uniform(0, 1) < SHARE_LOST
            received = torch.where(lost, self._lost(soi, waveform), self._received(soi, waveform))
            bits, soi = torch.where(lost, 0.5, bits), soi * ~lost
        else:
            bits, soi = None, next(self._recorded)
            received = soi
        easy = self._uniform(0, 1) < SHARE_EASY
        sinr_db = torch.where(easy, 3 + 42 * self._uniform(0, 1) ** 2, self._uniform(-33, 3))
        mixture = received + next(self._interference) * 10 ** (-sinr_db / 20)
        if edges:
            mixture[:edges] = self._extrapolated(mixture[:edges], at_start)
        return Batch(torch.view_as_real(mixture), torch.view_as_real(soi), bits)

    def _extrapolated(self, rows: Tensor, at_start: bool) -> Tensor:
        samples, margin, length = rows.cpu().numpy(), self._margin, self._shape[1]
        wide = extended(samples[:, margin:] if at_start else samples[:, :-margin], margin)
        return torch.from_numpy(wide[:, :length] if at_start else wide[:, -length:]).to(rows.device)

    def _received(self, soi: Tensor, waveform: Waveform) -> Tensor:
        kind = self._uniform(0, 1)
        size = self._uniform(0, 1) * (kind < SHARE_OFFSET)
        # Timing matters in proportion to bandwidth: a sample for qpsk, a tenth of one for ofdm.
        symbol = waveform.period / waveform.carriers
        delay = size * self._uniform(-1, 1) * symbol / 16
        echo = 0.1 * size * self._uniform(-1, 1) * torch.exp(1j * self._uniform(0, math.pi))
        omega = 2j * math.pi * torch.fft.fftfreq(soi.shape[1], device=self._device)
        response = torch.exp(-omega * delay) + echo * torch.exp(-omega * self._uniform(0, 16))
        gain = 10 ** (size * self._uniform(-2, 2) / 20)
        turn = torch.exp(1j * size * self._uniform(-1, 1) * math.radians(10))
        offset = torch.fft.ifft(torch.fft.fft(soi) * response) * (gain * turn)
        noise = (kind < SHARE_NOISY) * 10 ** (self._uniform(-35, -12) / 20)
        return torch.where(kind < SHARE_OFFSET, offset, soi) + noise * torch.randn_like(soi)

    def _lost(self, soi: Tensor, waveform: Waveform) -> Tensor:
        time = torch.arange(soi.shape[1], device=self._device)
        late = (time + (self._uniform(0.2, 0.8) * waveform.period).long()) % len(time)
        turn = torch.exp(2j * math.pi * self._uniform(-0.005, 0.005) * time)
        kind = self._uniform(0, 1)
        moved = torch.where(kind < 0.5, soi.gather(1, late), soi * turn)
        level_db = torch.where(kind < 0.8, self._uniform(-6, 15), self._uniform(-40, -6))
        return moved * 10 ** (level_db / 20)

    def _uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self._shape[0], 1, device=self._device).uniform_(low, high)
