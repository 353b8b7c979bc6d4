"""The RF Challenge's WaveNet. Parameter names match its checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfsep.errors import check_range
from rfsep.networks.layers import Conv1d, for_convolution

SHIFT_UNIT = 8.0  # samples; an optimiser moves a parameter by about 1 in a thousand steps


class LearntDilation(Conv1d):
    """Three taps at a real-valued spacing, from half to twice the one that it starts with.

    The outer taps read between two samples, which gives the spacing a gradient. This is written
    from the idea that the RF Challenge's winning entry published.
    """

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__(inputs, outputs, 3)
        self._start, self.shift = dilation, nn.Parameter(torch.zeros(1))

    @property
    def spacing(self) -> Tensor:
        return (self._start + SHIFT_UNIT * self.shift).clamp(self._start / 2, 2 * self._start)

    def forward(self, x: Tensor) -> Tensor:
        spacing = self.spacing
        near = int(spacing.detach())
        share, wide = (spacing - near).to(x.dtype), functional.pad(x, (near + 1, near + 1))
        early = torch.lerp(wide[..., 1 : -2 * near - 1], wide[..., : -2 * near - 2], share)
        late = torch.lerp(wide[..., 2 * near + 1 : -1], wide[..., 2 * near + 2 :], share)
        taps = self.weight.transpose(1, 2).reshape(self.out_channels, -1, 1)
        return self._conv_forward(torch.cat([early, x, late], 1), taps, self.bias)


class ResidualLayer(nn.Module):
    def __init__(self, channels: int, dilation: int, learn_dilation: bool) -> None:
        super().__init__()
        self.dilated_conv = (
            LearntDilation(channels, 2 * channels, dilation)
            if learn_dilation
            else Conv1d(channels, 2 * channels, 3, padding=dilation, dilation=dilation)
        )
        self.output_projection = Conv1d(channels, 2 * channels, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        gate, signal = self.dilated_conv(x).chunk(2, dim=1)
        residual, skip = self.output_projection(gate.sigmoid() * signal.tanh()).chunk(2, dim=1)
        return (x + residual) / 2**0.5, skip


class WaveNet(nn.Module):
    """Mixture to SOI estimate, both `[batch, N, 2]`. The defaults are the paper's size."""

    alignment = granule = 1

    def __init__(
        self,
        channels: int = 128,
        layers: int = 30,
        dilation_cycle: int = 10,
        learn_dilation: int = 0,
    ) -> None:
        super().__init__()
        check_range("channels", channels, 2, 512)
        check_range("layers", layers, 1, 100)
        check_range("dilation_cycle", dilation_cycle, 1, 12)
        check_range("learn_dilation", learn_dilation, 0, 1)
        self.options = {"channels": channels, "layers": layers, "dilation_cycle": dilation_cycle}
        self.options |= {"learn_dilation": 1} if learn_dilation else {}
        dilations = [2 ** (i % dilation_cycle) for i in range(layers)]
        self.context = sum(2 * d + 1 if learn_dilation else d for d in dilations)
        self.input_projection = Conv1d(2, channels, 1)
        self.residual_layers = nn.ModuleList(
            ResidualLayer(channels, d, bool(learn_dilation)) for d in dilations
        )
        self.skip_projection = Conv1d(channels, channels, 1)
        self.output_projection = Conv1d(channels, 2, 1)
        nn.init.zeros_(self.output_projection.weight)

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        x = self.input_projection(for_convolution(mixture.transpose(1, 2), self.training)).relu()
        x, skips = self.residual_layers[0](x)
        for layer in self.residual_layers[1:]:
            x, skip = layer(x)
            skips = skips + skip
        x = torch.relu(self.skip_projection(skips / len(self.residual_layers) ** 0.5))
        return (self.output_projection(x).flatten(2).transpose(1, 2),)
