"""Self-attention for the UNet's bottleneck, as one of the RF Challenge's entries added it.

Written here from the published idea. It is local, so that a stream can be cut into windows.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK, HEADS = 10, 4  # steps; each attends to its own block and the two beside it


class LocalAttention(nn.Module):
    """A residual layer on `[batch, channels, steps]`, with a learnt bias for each distance."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.query = nn.Linear(channels, channels)
        self.key_value = nn.Linear(channels, 2 * channels)
        self.output = nn.Linear(channels, channels)
        self.bias = nn.Parameter(torch.zeros(HEADS, 4 * BLOCK))
        nn.init.zeros_(self.output.weight)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels = x.shape[0], self.output.in_features
        width, blocks = channels // HEADS, self.norm(x.transpose(1, 2))
        blocks = blocks.reshape(batch, -1, BLOCK, channels)
        wide = functional.pad(self.key_value(blocks), (0, 0, 0, 0, 1, 1))
        near = torch.cat([wide[:, :-2], wide[:, 1:-1], wide[:, 2:]], 2)
        keys, values = near.reshape(-1, 3 * BLOCK, 2 * HEADS, width).transpose(1, 2).chunk(2, 1)
        queries = self.query(blocks).reshape(-1, BLOCK, HEADS, width).transpose(1, 2)
        distance = torch.arange(3 * BLOCK) - torch.arange(BLOCK)[:, None] + BLOCK
        scores = queries @ keys.transpose(2, 3) * width**-0.5 + self.bias[:, distance]
        mixed = (scores.softmax(-1) @ values).transpose(1, 2).reshape(batch, -1, channels)
        return x.add(self.output(mixed).transpose(1, 2))
