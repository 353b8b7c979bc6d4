"""The networks' layers.

Our own hold features as images one pixel high, `[batch, channels, 1, steps]`, because ONNX Runtime
has its fastest kernels, with bias, activation and residual sum fused, for 2-D convolutions alone.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def to_image(rows: Tensor) -> Tensor:
    """From `[batch, steps, channels]`."""
    return rows[:, None].permute(0, 3, 1, 2)


def to_rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).flatten(1, 2)


def stacked(images: list[Tensor]) -> Tensor:
    """Their features as one image, laid out as PyTorch trains fastest. The export is the same."""
    return torch.cat(images, 1).contiguous(memory_format=torch.channels_last)


def pooled(image: Tensor, factor: int) -> Tensor:
    return functional.avg_pool2d(image, (1, factor)) if factor > 1 else image


def stretched(image: Tensor, factor: int) -> Tensor:
    if factor == 1:
        return image
    return Tensor.to(functional.interpolate(image, scale_factor=(1.0, float(factor))), image.dtype)


def convolution(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Conv2d:
    padding = (0, dilation * (kernel // 2))
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=padding, dilation=(1, dilation))


def starting_at(value: float, layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """The layer, made to output this value until it has been trained."""
    assert layer.bias is not None
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, value)
    return layer


class Gated(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.value = convolution(channels, channels, 3, dilation)
        self.gate = convolution(channels, channels, 3, dilation)
        self.output = convolution(channels, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden.add(self.output(self.value(hidden) * self.gate(hidden).sigmoid()))


class Summary(nn.Module):
    """Two layers on averages of `factor` steps: a long memory that costs almost nothing."""

    def __init__(self, channels: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.layers = nn.Sequential(
            Gated(channels, 1), Gated(channels, 2), convolution(channels, channels)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + stretched(self.layers(pooled(hidden, self.factor)), self.factor)


def for_convolution(x: Tensor, training: bool) -> Tensor:
    """`[batch, channels, steps]`, as an image with the channels last while training.

    A CPU trains twice as fast so. Inference keeps the paper's 1-D form, which speed is measured by.
    """
    return x.unsqueeze(2).contiguous(memory_format=torch.channels_last) if training else x


class Conv1d(nn.Conv1d):
    """Takes either form that `for_convolution` gives."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if input.ndim == 3:
            return functional.conv1d(input, weight, bias, self.stride, self.padding, self.dilation)
        steps = (1, self.stride[0]), (0, int(self.padding[0])), (1, self.dilation[0])
        return functional.conv2d(input, weight.unsqueeze(2), bias, *steps)


class ConvTranspose1d(nn.ConvTranspose1d):
    """Takes either form that `for_convolution` gives."""

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if input.ndim == 3:
            out: Tensor = super().forward(input)
            return out
        steps = (1, self.stride[0]), (0, int(self.padding[0]))
        return functional.conv_transpose2d(input, self.weight.unsqueeze(2), self.bias, *steps)
