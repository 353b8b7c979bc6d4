"""The network of the unrolled detector, which serves any waveform."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfsep.errors import check_range
from rfsep.networks.backend import torch_backend
from rfsep.networks.modems import differentiable
from rfsep.networks.residual import Residual
from rfsep.separators.native.folded import LEVELS
from rfsep.separators.unrolled import (
    DILATIONS,
    FEATURES,
    FOLD,
    GAINS,
    IMAGE_FOLD,
    SCALE,
    START,
    Gains,
    Network,
    detect,
)
from rfsep.waveforms import Waveform


class PerPass(nn.Module):
    """A 1x1 convolution with weights of its own in each pass, so that one graph runs them all."""

    def __init__(self, passes: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            torch.randn(outputs, inputs) * gain / (3 * inputs) ** 0.5 for _ in range(passes)
        )
        self.biases = nn.Parameter(torch.zeros(passes, outputs, 1))

    def forward(self, x: Tensor, index: int | Tensor) -> Tensor:
        if isinstance(index, int):  # the same, in the form that trains fastest
            return torch.baddbmm(self.biases[index], self.weights[index].expand(len(x), -1, -1), x)
        return torch.stack([*self.weights])[index] @ x + self.biases[index]


class GatedPerPass(nn.Module):
    def __init__(self, passes: int, channels: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.value = dilation, PerPass(passes, 3 * channels, channels)
        self.gate, self.output = (PerPass(passes, channels, channels) for _ in range(2))

    def forward(self, hidden: Tensor, index: int | Tensor) -> Tensor:
        reach = self.dilation
        wide = functional.pad(hidden, (reach, reach))
        value = self.value(
            torch.cat([wide[..., : -2 * reach], hidden, wide[..., 2 * reach :]], 1), index
        )
        return hidden.add(self.output(value * self.gate(hidden, index).sigmoid(), index))


class Pass(nn.Module):
    """Any one pass, on real tensors. This is what a model file holds."""

    def __init__(self, channels: int, passes: int, start: Gains, scale: Gains) -> None:
        super().__init__()
        self._start, self._scale = start, scale
        self.stem = PerPass(passes, 4 * FOLD + LEVELS + FEATURES + 1, channels)
        self.layers = nn.ModuleList(GatedPerPass(passes, channels, d) for d in DILATIONS)
        self.head = PerPass(passes, channels, 2 * FOLD + 2 + GAINS, gain=0)

    def forward(
        self, index: int | Tensor, samples: Tensor, features: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        batch, kind = samples.shape[0], samples.device.type
        # Only the learnt layers may run in bfloat16: the signals span 90 dB.
        low = torch.autocast(kind, torch.bfloat16, enabled=torch.is_autocast_enabled(kind))
        with torch.autocast(kind, enabled=False):
            residual = Residual(samples, FOLD)
            plain, radial = residual.plain()[:, :, 0], residual.radial()[:, :, 0]
            with torch.no_grad():
                image = residual.image(IMAGE_FOLD)
                coherence = image.mean(1).square().sum(1, keepdim=True)
            seen = [plain, radial, *(one[:, :, 0] for one in residual.levels), coherence, features]
            with low:
                stem = self.stem(torch.cat(seen, 1), index)
                hidden = stem + hidden.to(stem.dtype)
                for layer in self.layers:
                    hidden = layer(hidden, index)
                own, weights, gains = (
                    self.head(hidden, index).float().split([2 * FOLD, 2, GAINS], 1)
                )
            wave = 2 * own + (4 * weights[:, :1]) * plain + (4 * weights[:, 1:]) * radial
            start, scale = (
                torch.tensor(one, dtype=gains.dtype)[:, None].to(gains.device, non_blocking=True)
                for one in (self._start, self._scale)
            )
            gains = gains * scale + start
        image = image.flatten(1, 2).transpose(1, 2).reshape(batch, -1)
        return wave.transpose(1, 2).reshape(batch, -1), image, gains, hidden


class Passes(nn.Module):
    """The weights of every pass. A subclass's `forward` runs the loop around them."""

    alignment, granule, context = 1, FOLD, 1280

    def __init__(self, channels: int, passes: int, start: Gains, scale: Gains) -> None:
        super().__init__()
        check_range("channels", channels, 4, 512)
        check_range("passes", passes, 1, 16)
        self.options: dict[str, Any] = {"channels": channels, "passes": passes}
        self.passes, self.one_pass = passes, Pass(channels, passes, start, scale)

    def as_function(self, kind: str) -> Network:
        """It runs at the precision that holds now for that kind of device."""
        low = torch.autocast(kind, torch.bfloat16, enabled=torch.is_autocast_enabled(kind))

        def network(index: int, residual: Tensor, features: Tensor, hidden: Tensor | None) -> Any:
            hidden = features.new_zeros(()) if hidden is None else hidden
            pairs = torch.view_as_real(residual).flatten(1)
            with low:
                *signals, gains, hidden = self.one_pass(index, pairs, features, hidden)
            wave, image = (torch.view_as_complex(one.unflatten(1, (-1, 2))) for one in signals)
            return wave, image, gains, hidden

        return network


class UnrolledNetwork(Passes):
    """Mixture, `[batch, N, 2]`, to the SOI estimate in that shape and its LLRs, `[batch, bits]`."""

    def __init__(self, channels: int = 48, passes: int = 5) -> None:
        super().__init__(channels, passes, START, SCALE)

    def forward(self, mixture: Tensor, waveform: Waveform, start: int = 0) -> tuple[Tensor, Tensor]:
        """The mixture begins at sample `start` of the SOI."""
        network = self.as_function(mixture.device.type)
        modem = waveform.modem(start, mixture.shape[1], tapered=True)
        with torch.autocast(mixture.device.type, enabled=False):
            estimate, llr = detect(
                torch.view_as_complex(mixture),
                waveform,
                differentiable(modem, waveform, mixture.device),
                network,
                self.passes,
                torch_backend(mixture.device),
            )
        return torch.view_as_real(estimate), llr
