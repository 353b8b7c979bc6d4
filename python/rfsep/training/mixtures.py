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
from rfsep.networks.backend import on_device
from rfsep.separators.extrapolation import extended
from rfsep.training.wanted import random_band, wanted
from rfsep.training.waveforms import random_waveform
from rfsep.waveforms import Waveform
from rfsep.waveforms.band import Band

Draw: TypeAlias = Callable[[Generator, int], Samples]
"""(rng, count) to a random piece of a signal."""

POOL_BATCHES = 12
SHARE_EASY = 0.1  # above the paper's SINRs, so that a clean SOI is left alone
SHARE_NOISY = 0.6  # with thermal noise
SHARE_OFFSET = 0.2  # with thermal noise, and what a receiver's loops leave uncorrected
SHARE_LOST = 0.012  # with the SOI out of step or at the wrong level, where LLRs must be zero
SHARE_EDGE = 0.3  # with the end of a frame, for networks whose frames are extrapolated


class Batch(NamedTuple):
    mixture: Tensor
    soi: Tensor
    bits: Tensor | None
    """The probability that each is 1."""
    waveform: Waveform | Band | None
    start: int
    """The SOI's sample at which the rows begin."""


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
        # Python 3.14's default would pickle the recordings, which are readers of open files.
        multiprocessing_context="fork" if workers else None,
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

    With a `margin`, some rows begin or end with that many samples from beyond a frame's end. With
    no `soi`, each batch has a waveform of its own, and with a band, a band of its own.
    """

    def __init__(
        self,
        soi: Waveform | Band | Draw | None,
        interference: Draw,
        shape: tuple[int, int],
        seed: list[int],
        device: torch.device,
        workers: int = 0,
        margin: int = 0,
    ) -> None:
        self._shape, self._device, self._margin = shape, device, margin
        self._interference = _pooled(interference, shape, [*seed, 0], device, workers)
        self._rng = np.random.default_rng([*seed, 2])
        self._waveform = soi.coherent if isinstance(soi, Waveform) else None
        self._any_band = isinstance(soi, Band)
        self._recorded = _pooled(soi, shape, [*seed, 1], device, workers) if callable(soi) else None

    def __next__(self) -> Batch:
        if self._any_band:
            return self._in_a_band()
        edges = int(SHARE_EDGE * self._shape[0] + torch.rand(())) if self._margin else 0
        at_start, start, easier_db = bool(torch.randint(2, ())), 0, 0.0
        if self._recorded:
            waveform, bits = None, None
            received = soi = next(self._recorded)
        else:
            waveform = self._waveform or random_waveform(self._rng)
            if not (self._waveform and waveform.is_periodic):  # windows will begin anywhere
                start = int(self._rng.integers(1 << 16))
            if not self._waveform:  # wide or dense waveforms are hopeless at the paper's SINRs
                easier_db = 5 * math.log10(16 / waveform.symbol_length) + 2 * (
                    waveform.bits_per_symbol - 2
                )
            bits, soi = self._sent(waveform, start, edges, at_start)
            lost = self._uniform(0, 1) < SHARE_LOST
            received = torch.where(lost, self._lost(soi, waveform), self._received(soi, waveform))
            bits, soi = torch.where(lost, 0.5, bits), soi * ~lost
        easy = self._uniform(0, 1) < SHARE_EASY
        sinr_db = torch.where(easy, 3 + 42 * self._uniform(0, 1) ** 2, self._uniform(-33, 3))
        mixture = received + next(self._interference) * 10 ** (-(sinr_db + easier_db) / 20)
        if edges:
            mixture[:edges] = self._extrapolated(mixture[:edges], at_start)
        return Batch(torch.view_as_real(mixture), torch.view_as_real(soi), bits, waveform, start)

    def _in_a_band(self) -> Batch:
        band, (rows, length) = random_band(self._rng), self._shape
        drawn = np.stack([wanted(band, self._rng, length) for _ in range(rows)])
        soi, interference = on_device(drawn, self._device), next(self._interference)
        time = torch.arange(length, device=self._device)
        interference = interference * torch.exp(2j * math.pi * self._uniform(-0.03, 0.03) * time)
        # An interferer that fits the band can be told from the SOI only as the stronger.
        spectra = torch.fft.fft(interference).abs().square()
        inside = spectra * on_device(band.holds(np.fft.fftfreq(length)), self._device)
        fits = inside.sum(1, keepdim=True) > 0.85 * spectra.sum(1, keepdim=True)
        sinr_db = torch.where(fits, self._uniform(-27, -5), self._uniform(-27, 9))
        noise = 10 ** (self._uniform(-32, -14) / 20) * torch.randn_like(soi)
        mixture = soi + noise + interference * 10 ** (-sinr_db / 20)
        return Batch(torch.view_as_real(mixture), torch.view_as_real(soi), None, band, 0)

    def _sent(
        self, waveform: Waveform, start: int, edges: int, at_start: bool
    ) -> tuple[Tensor, Tensor]:
        """Bits and samples. The first `edges` rows are silent beyond the end of their frame."""
        (rows, length), each = self._shape, waveform.bits_per_symbol
        modem = waveform.modem(start, length)
        bits = self._rng.integers(2, size=(rows, modem.symbol_count * each), dtype=np.uint8)
        symbols = waveform.constellation.values[waveform.labels(bits)]
        beyond = waveform.periods(self._margin)
        symbols[:edges, slice(beyond) if at_start else slice(-beyond, None)] = 0
        ones = np.where(symbols.repeat(each, 1) == 0, np.float32(0.5), bits)[
            :, : modem.whole * each
        ]
        return on_device(ones, self._device), on_device(modem.modulate(symbols), self._device)

    def _extrapolated(self, rows: Tensor, at_start: bool) -> Tensor:
        samples, margin, length = rows.cpu().numpy(), self._margin, self._shape[1]
        wide = extended(samples[:, margin:] if at_start else samples[:, :-margin], margin)
        return on_device(wide[:, :length] if at_start else wide[:, -length:], rows.device)

    def _received(self, soi: Tensor, waveform: Waveform) -> Tensor:
        kind = self._uniform(0, 1)
        size = self._uniform(0, 1) * (kind < SHARE_OFFSET)
        # Timing matters in proportion to bandwidth: a sample for qpsk, a tenth of one for ofdm.
        delay = size * self._uniform(-1, 1) * waveform.symbol_length / 16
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
        late = (time + (self._uniform(0.2, 0.8) * waveform.duration).long()) % len(time)
        turn = torch.exp(2j * math.pi * self._uniform(-0.005, 0.005) * time)
        kind = self._uniform(0, 1)
        moved = torch.where(kind < 0.5, soi.gather(1, late), soi * turn)
        level_db = torch.where(kind < 0.8, self._uniform(-6, 15), self._uniform(-40, -6))
        return moved * 10 ** (level_db / 20)

    def _uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self._shape[0], 1, device=self._device).uniform_(low, high)
