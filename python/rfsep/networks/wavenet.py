"""The RF Challenge's WaveNet. Parameter names match its checkpoints."""

import torch
from torch import Tensor, nn

from rfsep.errors import check_range


class ResidualLayer(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.dilated_conv = nn.Conv1d(
            channels, 2 * channels, 3, padding=dilation, dilation=dilation
        )
        self.output_projection = nn.Conv1d(channels, 2 * channels, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        gate, signal = self.dilated_conv(x).chunk(2, dim=1)
        residual, skip = self.output_projection(gate.sigmoid() * signal.tanh()).chunk(2, dim=1)
        return (x + residual) / 2**0.5, skip


class WaveNet(nn.Module):
    """Mixture to SOI estimate, both `[batch, N, 2]`. The defaults are the paper's size."""

    alignment = granule = 1

    def __init__(self, channels: int = 128, layers: int = 30, dilation_cycle: int = 10) -> None:
        super().__init__()
        check_range("channels", channels, 2, 512)
        check_range("layers", layers, 1, 100)
        check_range("dilation_cycle", dilation_cycle, 1, 12)
        self.options = {"channels": channels, "layers": layers, "dilation_cycle": dilation_cycle}
        dilations = [2 ** (i % dilation_cycle) for i in range(layers)]
        self.context = sum(dilations)
        self.input_projection = nn.Conv1d(2, channels, 1)
        self.residual_layers = nn.ModuleList(ResidualLayer(channels, d) for d in dilations)
        self.skip_projection = nn.Conv1d(channels, channels, 1)
        self.output_projection = nn.Conv1d(channels, 2, 1)
        nn.init.zeros_(self.output_projection.weight)

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        x = self.input_projection(mixture.transpose(1, 2)).relu()
        x, skips = self.residual_layers[0](x)
        for layer in self.residual_layers[1:]:
            x, skip = layer(x)
            skips = skips + skip
        x = torch.relu(self.skip_projection(skips / len(self.residual_layers) ** 0.5))
        return (self.output_projection(x).transpose(1, 2),)
