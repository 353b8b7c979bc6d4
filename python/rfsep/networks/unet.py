"""The RF Challenge's UNet."""

import torch
from torch import Tensor, nn

from rfsep.errors import check_range

LEVELS = 5


def _two_convolutions(inputs: int, channels: int, first_kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(inputs, channels, first_kernel, padding=first_kernel // 2),
        nn.ReLU(),
        nn.Conv1d(channels, channels, 3, padding=1),
        nn.ReLU(),
    )


class UNet(nn.Module):
    """Mixture to SOI estimate, both `[batch, N, 2]`. The defaults are the paper's size.

    `channels` is the width on the way down; the way up narrows to an eighth of it. `dropout`
    applies at every level but the first, which has half of it.
    """

    alignment = granule = 2**LEVELS
    context = 320  # 50 from the first kernel and under 8 strides from the rest

    def __init__(self, channels: int = 256, dropout: float = 0.5) -> None:
        super().__init__()
        check_range("channels", channels, 8, 1024)
        check_range("dropout", dropout, 0, 0.9)
        self.options = {"channels": channels, "dropout": dropout}
        self.norm = nn.BatchNorm1d(2, eps=1e-3, momentum=0.01)  # as Keras has them
        self.down = nn.ModuleList([_two_convolutions(2, channels, first_kernel=101)])
        self.down.extend(_two_convolutions(channels, channels) for _ in range(LEVELS - 1))
        self.middle = _two_convolutions(channels, channels)
        widths = [channels, channels, channels // 2, channels // 4, channels // 8]
        self.widen = nn.ModuleList(
            nn.ConvTranspose1d(below, width, 3, stride=2)
            for below, width in zip([channels, *widths], widths, strict=False)
        )
        self.up = nn.ModuleList(_two_convolutions(width + channels, width) for width in widths)
        self.output = nn.Conv1d(widths[-1], 2, 1)
        self.first_dropout, self.dropout = nn.Dropout(dropout / 2), nn.Dropout(dropout)

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        x = self.norm(mixture.transpose(1, 2))
        skips = []
        for level, down in enumerate(self.down):
            skips.append(down(x))
            x = (self.dropout if level else self.first_dropout)(torch.max_pool1d(skips[-1], 2))
        x = self.middle(x)
        for widen, up in zip(self.widen, self.up, strict=True):
            # Keras's "same" padding drops the last sample of a transposed convolution.
            x = up(self.dropout(torch.cat([widen(x)[:, :, :-1], skips.pop()], 1)))
        return (self.output(x).transpose(1, 2),)
