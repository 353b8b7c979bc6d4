"""Our separator: the blind linear stage, then a network that folds time into channels.

Each pass remodulates the present LLRs, looks at what that leaves of the mixture, and corrects
the LLRs. For the same cost, several small passes do much better than one large one.
"""

from functools import cache

import torch
from torch import Tensor, nn

from rfsep.errors import RfsepError, check_range
from rfsep.networks.backend import torch_backend
from rfsep.networks.layers import (
    Gated,
    Summary,
    convolution,
    pooled,
    stacked,
    starting_at,
    stretched,
    to_image,
    to_rows,
)
from rfsep.networks.residual import Residual
from rfsep.separators.equaliser import SEGMENT
from rfsep.separators.linear import LinearStage
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import MAX_LLR

SUMMARY_SPAN = 640  # samples
LLR_UNIT = 4.0  # so that outputs near 1 are enough


@cache
def _linear_stage(waveform: Waveform, device: torch.device) -> LinearStage:
    return LinearStage(waveform, torch_backend(device))


class SingleCarrierPass(nn.Module):
    """A step holds whole symbols, so the network reads and writes their LLRs directly."""

    def __init__(self, waveform: Waveform, fold: int, channels: int, body: nn.Module) -> None:
        super().__init__()
        self.bits, self.symbols = waveform.bit_count(fold), 2 * fold // waveform.period
        width = 4 * fold + Residual.LEVELS + self.symbols + self.bits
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
    With `samples` it also reads the views themselves, and adds a waveform of its own.
    """

    def __init__(
        self, waveform: Waveform, fold: int, channels: int, body: nn.Module, samples: bool
    ) -> None:
        super().__init__()
        self.steps, self.bits = waveform.period // fold, waveform.bits_per_period
        self.body, self.levels = body, convolution(Residual.LEVELS, channels)
        self.confidence = nn.Linear(self.bits, channels)
        self.weights = starting_at(0, convolution(channels, 2))
        self.keep, self.add, self.feed_back = (
            starting_at(value, nn.Linear(channels, self.bits)) for value in (1, 1, 0)
        )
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
        batch, channels = llr.shape[0], self.confidence.out_features
        views = stacked([residual.plain(), residual.radial()]) if self.stem else None
        with low:
            confidence = self.confidence((soft * soft).reshape(-1, self.bits))
            seen = stretched(to_image(confidence.reshape(batch, -1, channels)), self.steps)
            seen = seen + self.levels(stacked(residual.levels))
            if self.stem and views is not None:
                seen = seen + self.stem(views)
            hidden = self.body(seen if hidden is None else hidden + seen)
            weights = LLR_UNIT * self.weights(hidden).float()
            own = (
                self.head((LLR_UNIT * to_rows(hidden)).reshape(-1, channels)) if self.head else None
            )
            symbols = to_rows(pooled(hidden, self.steps)).reshape(-1, channels)
            keep, add, feed_back = (
                one.float().reshape(batch, -1)
                for one in (
                    self.keep(symbols),
                    self.add(symbols),
                    self.feed_back(LLR_UNIT * symbols),
                )
            )
        wave = to_rows(residual.mixed(*weights.split(1, 1))).reshape(batch, -1)
        if own is not None:
            wave = wave + own.float().reshape(batch, -1)
        return hidden, llr * keep + stage.modem.demodulate(wave) * add + soft * feed_back


class FoldedNetwork(nn.Module):
    """Mixture, `[batch, N, 2]`, to the SOI estimate in that shape and its LLRs, `[batch, bits]`.

    `fold` samples make one step of `channels` features. `layers` are shared out among `passes`.
    For several carriers, only the first `sample_passes` read single samples. Before any training,
    the output is the linear stage's.
    """

    alignment, granule, context = 1, SEGMENT, 1280

    def __init__(
        self,
        waveform: Waveform,
        fold: int = 16,
        channels: int = 32,
        passes: int = 4,
        layers: int = 6,
        sample_passes: int = 1,
    ) -> None:
        super().__init__()
        check_range("fold", fold, 4, SUMMARY_SPAN)
        check_range("channels", channels, 4, 512)
        check_range("passes", passes, 1, 16)
        check_range("layers", layers, passes, 6 * passes)
        single = waveform.carriers == 1
        if SUMMARY_SPAN % fold or (fold % waveform.period if single else waveform.period % fold):
            raise RfsepError(
                f"fold must divide {SUMMARY_SPAN} and fit the period, {waveform.period}"
            )
        if not single and waveform.bits_per_symbol > 2:
            raise RfsepError("with several carriers, the folded network handles QPSK only")
        self.options = {"fold": fold, "channels": channels, "passes": passes, "layers": layers}
        self.options |= {} if single else {"sample_passes": sample_passes}
        self._waveform, self._fold, self.extrapolates = waveform, fold, single
        self.passes = nn.ModuleList()
        for index in range(passes):
            depth = len(range(index, layers, passes))
            body = nn.Sequential(*(Gated(channels, 2**layer) for layer in range(depth)))
            if index == 0 and passes > 1:
                body.append(Summary(channels, SUMMARY_SPAN // fold))
            shape = waveform, fold, channels, body
            self.passes.append(
                SingleCarrierPass(*shape)
                if single
                else MulticarrierPass(*shape, index < sample_passes)
            )

    def forward(self, mixture: Tensor) -> tuple[Tensor, Tensor]:
        batch, kind = mixture.shape[0], mixture.device.type
        stage = _linear_stage(self._waveform, mixture.device)
        # Only the learnt layers may run in bfloat16: the signals span 90 dB.
        low = torch.autocast(kind, torch.bfloat16, enabled=torch.is_autocast_enabled(kind))
        with torch.autocast(kind, enabled=False):
            samples = mixture.reshape(batch, -1)
            hidden, llr = None, stage.detect(samples)
            for one in self.passes:
                soft = stage.soft_symbols(llr)
                residual = Residual(samples - stage.modem.modulate(soft), self._fold)
                hidden, llr = one(hidden, llr, soft, residual, stage, low)
                llr = llr.clamp(-MAX_LLR, MAX_LLR)
            return stage.remodulate(llr).reshape(batch, -1, 2), llr
