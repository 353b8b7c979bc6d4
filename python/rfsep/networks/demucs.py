"""DEMUCS, the audio separator that one of the RF Challenge's entries adapted.

Written here from the published description; it is not that entry's code.
"""

from itertools import pairwise

from torch import Tensor, nn

from rfsep.errors import check_range

KERNEL, STRIDE = 8, 4
INPUT_GAIN = 0.2  # mixtures reach 30 times the SOI's amplitude


class Demucs(nn.Module):
    """A strided encoder and decoder with gated linear units and skips, around a two-way LSTM.

    Mixture to SOI estimate, both `[batch, N, 2]`. The width doubles at each of `levels`.
    """

    def __init__(self, channels: int = 64, levels: int = 3) -> None:
        super().__init__()
        check_range("channels", channels, 2, 256)
        check_range("levels", levels, 1, 4)
        self.options = {"channels": channels, "levels": levels}
        self.alignment = self.granule = STRIDE**levels
        self.context = 1280  # the LSTM has no end to its memory, but a crop teaches it no more
        widths, padding = [2, *(channels << level for level in range(levels))], KERNEL // 4
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for outer, inner in pairwise(widths):
            encoder = nn.Sequential(
                nn.Conv1d(outer, inner, KERNEL, STRIDE, padding),
                nn.ReLU(),
                nn.Conv1d(inner, 2 * inner, 1),
                nn.GLU(1),
            )
            decoder = nn.Sequential(
                nn.Conv1d(inner, 2 * inner, 3, padding=1),
                nn.GLU(1),
                nn.ConvTranspose1d(inner, outer, KERNEL, STRIDE, padding),
                nn.ReLU() if self.down else nn.Identity(),
            )
            self.down.append(encoder)
            self.up.insert(0, decoder)
        self.lstm = nn.LSTM(widths[-1], widths[-1], bidirectional=True)
        self.merge = nn.Linear(2 * widths[-1], widths[-1])

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        x, skips = INPUT_GAIN * mixture.transpose(1, 2), []
        for encoder in self.down:
            skips.append(x := encoder(x))
        x = self.merge(self.lstm(x.permute(2, 0, 1))[0]).permute(1, 2, 0)
        for decoder in self.up:
            x = decoder(x + skips.pop())
        return (x.transpose(1, 2),)
