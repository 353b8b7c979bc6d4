"""One pass of the folded network: from the residual to better LLRs, for each kind of SOI."""

import torch
from torch import Tensor, nn

from rfsep.networks.layers import (
    convolution,
    pooled,
    stacked,
    starting_at,
    stretched,
    to_image,
    to_rows,
)
from rfsep.networks.residual import Residual
from rfsep.separators.linear import LinearStage
from rfsep.separators.native.folded import LEVELS, LLR_UNIT
from rfsep.waveforms import Waveform


class SingleCarrierPass(nn.Module):
    """A step holds whole symbols, so the network reads and writes their LLRs directly."""

    subtracts = True

    def __init__(self, waveform: Waveform, fold: int, channels: int, body: nn.Module) -> None:
        super().__init__()
        self.bits, self.symbols = waveform.bit_count(fold), 2 * fold // waveform.period
        width = 4 * fold + LEVELS + self.symbols + self.bits
        self.stem, self.body = convolution(width, channels), body
        self.head = starting_at(0, convolution(channels, 2 * self.bits))

    def forward(
        self,
        hidden: Tensor | None,
        llr: Tensor,
        soft: Tensor,
        residual: Residual,
        _stage: LinearStage,
        low: torch.autocast,
    ) -> tuple[Tensor, Tensor]:
        batch = llr.shape[0]
        decisions = [
            soft.reshape(batch, -1, self.symbols),
            (0.1 * llr).reshape(batch, -1, self.bits),
        ]
        features = [
            residual.plain(),
            residual.radial(),
            *residual.levels,
            *map(to_image, decisions),
        ]
        with low:
            seen = self.stem(stacked(features))
            hidden = self.body(seen if hidden is None else hidden + seen)
            out = to_rows(self.head(hidden)).float()
        scale, shift = (half.reshape(batch, -1) for half in out.split(self.bits, -1))
        return hidden, llr * (1 + scale) + LLR_UNIT * shift


class MulticarrierPass(nn.Module):
    """The network shapes a waveform, which the fixed FFT turns into corrections to the LLRs.

    It sets the weights of the residual's views in each step, and of each carrier in each symbol.
    With `samples` it also reads the views themselves, and adds a waveform of its own. Without,
    it is pared down for speed: the `first` pass takes the mixture itself as its residual, and is
    the only one shown each carrier's confidence.
    """

    def __init__(
        self,
        waveform: Waveform,
        fold: int,
        channels: int,
        body: nn.Module,
        samples: bool,
        first: bool,
    ) -> None:
        super().__init__()
        self.steps, self.bits = waveform.period // fold, waveform.bits_per_period
        self.subtracts = samples or not first
        self.body, self.levels = body, convolution(LEVELS, channels)
        self.confidence = nn.Linear(self.bits, channels) if samples or first else None
        self.weights = starting_at(0, convolution(channels, 2))
        self.keep, self.add = (starting_at(1, nn.Linear(channels, self.bits)) for _ in range(2))
        self.feed_back = starting_at(0, nn.Linear(channels, self.bits)) if self.subtracts else None
        self.stem = convolution(4 * fold, channels) if samples else None
        self.head = starting_at(0, nn.Linear(channels, 2 * fold)) if samples else None

    def forward(
        self,
        hidden: Tensor | None,
        llr: Tensor,
        soft: Tensor,
        residual: Residual,
        stage: LinearStage,
        low: torch.autocast,
    ) -> tuple[Tensor, Tensor]:
        batch, channels = llr.shape[0], self.levels.out_channels
        with low:
            seen = self.levels(stacked(residual.levels))
            if self.confidence:
                sure = self.confidence((soft * soft).reshape(-1, self.bits))
                seen = stretched(to_image(sure.reshape(batch, -1, channels)), self.steps) + seen
            if self.stem:
                seen = seen + self.stem(stacked([residual.plain(), residual.radial()]))
            hidden = self.body(seen if hidden is None else hidden + seen)
            weights = LLR_UNIT * self.weights(hidden).float()
            symbols = to_rows(pooled(hidden, self.steps)).reshape(-1, channels)

        def read_out(layer: nn.Module, features: Tensor) -> Tensor:
            with low:
                out: Tensor = layer(features.reshape(-1, channels))
            return out.float().reshape(batch, -1)

        wave = to_rows(residual.mixed(*weights.split(1, 1))).reshape(batch, -1)
        if self.head:
            wave = wave + read_out(self.head, LLR_UNIT * to_rows(hidden))
        llr = llr * read_out(self.keep, symbols)
        llr = llr + stage.modem.demodulate(wave) * read_out(self.add, symbols)
        if self.feed_back:
            llr = llr + soft * read_out(self.feed_back, LLR_UNIT * symbols)
        return hidden, llr
