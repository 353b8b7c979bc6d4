"""What the network is shown of the residual: the mixture less the present estimate of the SOI."""

import torch
from torch import Tensor
from torch.nn import functional

ENVELOPE_SPAN = 320  # samples over which an interferer's envelope is taken to be constant


class Residual:
    """Two views of it, each scaled to about unit power in each step, and their levels.

    The plain view serves against bursts. The radial view is the residual's departure from a
    constant envelope. Under FM or FSK that holds half of the SOI's error and none of the
    interferer, which a small network could not compute to 40 dB by itself.

    All are images, `[batch, features, 1, steps]`. ONNX Runtime is several times faster at
    scaling long rows than short ones, so steps run along the last axis throughout.
    """

    def __init__(self, samples: Tensor, fold: int) -> None:
        """`samples` is `[batch, 2 N]`, interleaved."""
        batch = samples.shape[0]
        # Flattened, or ONNX Runtime would move the transposition to after the sums.
        columns = samples.reshape(batch, -1, 2 * fold).transpose(1, 2).reshape(batch, -1)
        self._pairs = columns.reshape(batch, fold, 2, -1)
        squared = (columns * columns).reshape(batch * fold, 2, -1).sum(1).reshape(batch, fold, -1)
        magnitude = torch.sqrt(squared + 1e-3)
        mean = samples.new_full((1, fold), 1 / fold)
        power, amplitude = ((mean @ one)[:, None] for one in (squared, magnitude))
        self._magnitude = magnitude[:, :, None]
        span = ENVELOPE_SPAN // fold | 1
        self._envelope = functional.avg_pool2d(
            amplitude, (1, span), 1, (0, span // 2), False, False
        )
        radial_power = torch.relu(power + self._envelope * (self._envelope - 2 * amplitude))
        self._plain_gain, self._radial_gain = torch.rsqrt(power + 1), torch.rsqrt(radial_power + 1)
        logs = 0.4 * torch.log(torch.cat([power, radial_power, self._envelope], 1) + 0.03)
        excess = (amplitude - self._envelope) * self._radial_gain
        self.levels = [logs, excess]

    def plain(self) -> Tensor:
        return self._scaled(self._plain_gain)

    def radial(self) -> Tensor:
        return self._combined(self._radial_gain, self._radial_gain)

    def image(self, cell: int) -> Tensor:
        """The squared phasor's mean in each `cell` samples, `[batch, fold / cell, 2, steps]`.

        It says in which direction of the complex plane the radial view looks.
        """
        real, imag = (self._pairs / self._magnitude).split(1, 2)
        squares = torch.cat([real * real - imag * imag, 2 * real * imag], 2)
        return torch.unflatten(squares, 1, (-1, cell)).mean(2)

    def mixed(self, plain: Tensor, radial: Tensor) -> Tensor:
        """The sum of the views with these weights, which are images of one feature."""
        radial = radial * self._radial_gain
        return self._combined(plain * self._plain_gain + radial, radial)

    def _combined(self, whole: Tensor, envelope: Tensor) -> Tensor:
        return self._scaled(whole - envelope * self._envelope / self._magnitude)

    def _scaled(self, gain: Tensor) -> Tensor:
        return (self._pairs * gain).flatten(1, 2)[:, :, None]
