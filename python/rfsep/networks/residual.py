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
    """

    LEVELS = 4

    def __init__(self, rows: Tensor, pair_sum: Tensor, mean: Tensor) -> None:
        """`rows` is `[batch, steps, 2 fold]`. Sums are products, which keeps memory contiguous."""
        self.rows = rows
        squared = (rows * rows).reshape(-1, len(pair_sum)) @ pair_sum
        squared = squared.reshape(rows.shape[0], -1, len(mean))
        self._magnitude = torch.sqrt(squared + 1e-3)
        # Per-step values run along the last axis: ONNX Runtime is slow where that has length 1.
        power, amplitude = (
            (one @ mean).reshape(rows.shape[0], 1, -1) for one in (squared, self._magnitude)
        )
        span = 2 * ENVELOPE_SPAN // len(mean) | 1
        self._envelope = functional.avg_pool1d(amplitude, span, 1, span // 2, False, False)
        radial_power = torch.relu(power + self._envelope * (self._envelope - 2 * amplitude))
        self._plain_gain, self._radial_gain = torch.rsqrt(power + 1), torch.rsqrt(radial_power + 1)
        logs = 0.4 * torch.log(torch.cat([power, radial_power, self._envelope], 1) + 0.03)
        excess = (amplitude - self._envelope) * self._radial_gain
        self.levels = torch.cat([logs, excess], 1).transpose(1, 2)
        """`[batch, steps, LEVELS]`."""

    def plain(self) -> Tensor:
        return self.rows * _column(self._plain_gain)

    def radial(self) -> Tensor:
        return self._combined(self._radial_gain, self._radial_gain)

    def mixed(self, plain: Tensor, radial: Tensor) -> Tensor:
        """The sum of the views with these weights, each `[batch, 1, steps]`."""
        radial = radial * self._radial_gain
        return self._combined(plain * self._plain_gain + radial, radial)

    def _combined(self, whole: Tensor, envelope: Tensor) -> Tensor:
        return self.rows * (_column(whole) - _column(envelope * self._envelope) / self._magnitude)


def _column(values: Tensor) -> Tensor:
    return values.reshape(values.shape[0], -1, 1)
