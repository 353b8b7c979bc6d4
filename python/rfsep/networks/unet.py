"""The RF Challenge's UNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfsep.errors import RfsepError, check_range
from rfsep.networks.attention import BLOCK, HEADS, LocalAttention
from rfsep.networks.layers import Conv1d, ConvTranspose1d, for_convolution

LEVELS, FIRST_KERNEL = 5, 101


class TaperedConvolution(Conv1d):
    """Its weights are multiplied by a fixed taper, of a width of its own for each filter.

    It can hold the same filters as a plain one, but the narrow ones start as short filters and
    stay short unless there is reason to grow. An envelope can be read only from single samples.
    """

    def forward(self, x: Tensor) -> Tensor:
        time = torch.arange(FIRST_KERNEL, device=x.device) - FIRST_KERNEL // 2
        widths = 0.05 * 400 ** torch.linspace(0, 1, self.out_channels, device=x.device) ** 3
        taper = 1 / (1 + (time / widths[:, None, None]) ** 2)
        taper = taper * 10 / taper.square().sum(-1, keepdim=True).sqrt()
        return self._conv_forward(x, self.weight * taper, self.bias)


def _two_convolutions(
    inputs: int, channels: int, kernel: int = 3, first: type[Conv1d] = Conv1d
) -> nn.Sequential:
    return nn.Sequential(
        first(inputs, channels, kernel, padding=kernel // 2),
        nn.ReLU(),
        Conv1d(channels, channels, 3, padding=1),
        nn.ReLU(),
    )


def _halved(x: Tensor) -> Tensor:
    return functional.max_pool1d(x, 2) if x.ndim == 3 else functional.max_pool2d(x, (1, 2))


class UNet(nn.Module):
    """Mixture to SOI estimate, both `[batch, N, 2]`. The defaults are the paper's size.

    `channels` is the width on the way down; the way up narrows to an eighth of it. `dropout`
    applies at every level but the first, which has half of it.
    """

    def __init__(
        self, channels: int = 256, dropout: float = 0.5, attention: int = 0, taper: int = 0
    ) -> None:
        super().__init__()
        check_range("channels", channels, 8, 1024)
        check_range("dropout", dropout, 0, 0.9)
        check_range("attention", attention, 0, 1)
        check_range("taper", taper, 0, 1)
        if attention and channels % HEADS:
            raise RfsepError(f"with attention, channels must be a multiple of {HEADS}")
        self.options = {"channels": channels, "dropout": dropout}
        self.options |= {name: 1 for name, on in (("attention", attention), ("taper", taper)) if on}
        self.alignment = self.granule = 2**LEVELS * (BLOCK if attention else 1)
        # 50 from the first kernel, under 8 strides from the rest, and two blocks of attention.
        self.context = 320 + (2 * self.granule if attention else 0)
        self.norm = nn.BatchNorm1d(2, eps=1e-3, momentum=0.01)  # as Keras has them
        first = TaperedConvolution if taper else Conv1d
        self.down = nn.ModuleList([_two_convolutions(2, channels, FIRST_KERNEL, first)])
        self.down.extend(_two_convolutions(channels, channels) for _ in range(LEVELS - 1))
        self.middle = _two_convolutions(channels, channels)
        self.attention = LocalAttention(channels) if attention else nn.Identity()
        widths = [channels, channels, channels // 2, channels // 4, channels // 8]
        self.widen = nn.ModuleList(
            ConvTranspose1d(below, width, 3, stride=2)
            for below, width in zip([channels, *widths], widths, strict=False)
        )
        self.up = nn.ModuleList(_two_convolutions(width + channels, width) for width in widths)
        self.output = Conv1d(widths[-1], 2, 1)
        self.first_dropout, self.dropout = nn.Dropout(dropout / 2), nn.Dropout(dropout)

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        x = for_convolution(self.norm(mixture.transpose(1, 2)), self.training)
        skips = []
        for level, down in enumerate(self.down):
            skips.append(down(x))
            x = (self.dropout if level else self.first_dropout)(_halved(skips[-1]))
        x = for_convolution(self.attention(self.middle(x).flatten(2)), self.training)
        for widen, up in zip(self.widen, self.up, strict=True):
            # Keras's "same" padding drops the last sample of a transposed convolution.
            x = up(self.dropout(torch.cat([functional.pad(widen(x), (0, -1)), skips.pop()], 1)))
        return (self.output(x).flatten(2).transpose(1, 2),)
