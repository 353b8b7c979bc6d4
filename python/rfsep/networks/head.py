"""A demodulating head, as two of the RF Challenge's entries trained on bits and not on samples.

Written here from the published idea.
"""

from functools import cache
from math import lcm
from typing import Any

import torch
from torch import Tensor, nn

from rfsep.errors import RfsepError
from rfsep.networks.backend import torch_backend
from rfsep.separators.linear import has_linear_stage
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import MAX_LLR
from rfsep.waveforms.matrices import MatrixModem

CHANNELS, KERNEL = 32, 9  # features, and the symbols that each is drawn from
FIRST_VARIANCE = 0.5  # of a symbol, which the LLRs assume until the head has learnt better


@cache
def _modem(waveform: Waveform, device: torch.device) -> MatrixModem:
    return MatrixModem(waveform, torch_backend(device))


class Demodulating(nn.Module):
    """The matched filter reads `body`'s estimate, and two layers turn its symbols into LLRs.

    The estimate that it returns is those LLRs remodulated.
    """

    def __init__(self, body: Any, waveform: Waveform | None) -> None:
        super().__init__()
        if not (waveform and has_linear_stage(waveform)):
            raise RfsepError(
                "head=1 needs QPSK or 16-QAM, at a power of two of samples a symbol "
                "or in OFDM symbols of at most 160 samples"
            )
        self.body, self._waveform = body, waveform
        modem = _modem(waveform, torch.device("cpu"))
        self.options = body.options | {"head": 1}
        self.alignment, self.granule = body.alignment, lcm(body.granule, modem.step)
        self.context = body.context + waveform.context
        self.features = nn.Conv1d(4, CHANNELS, KERNEL, padding=KERNEL // 2)
        self.output = nn.Conv1d(CHANNELS, 3, 1)
        nn.init.zeros_(self.output.weight)

    def forward(self, mixture: Tensor) -> tuple[Tensor, Tensor]:
        batch, (estimate,) = mixture.shape[0], self.body(mixture)
        modem, backend = _modem(self._waveform, mixture.device), torch_backend(mixture.device)
        with torch.autocast(mixture.device.type, enabled=False):
            symbols, rest = (
                modem.demodulate(one.float().reshape(batch, -1)).reshape(batch, -1, 2)
                for one in (estimate, mixture - estimate)
            )
            levels = [
                torch.log(0.1 + one.square().sum(-1, keepdim=True)) for one in (symbols, rest)
            ]
            seen = torch.cat([symbols, *levels], -1).transpose(1, 2)
            learnt = self.output(self.features(seen).relu()).transpose(1, 2)
            variance = FIRST_VARIANCE * learnt[..., 2:].clamp(-6, 6).exp()
            pairs = (symbols + learnt[..., :2]).reshape(batch, -1)
            constellation = self._waveform.constellation
            variance = torch.cat([variance, variance], -1).reshape(batch, -1)
            llr = constellation.llr(pairs, variance, backend).clamp(-MAX_LLR, MAX_LLR)
            soft = constellation.soft_symbols(llr, backend)
            return modem.modulate(soft).reshape(batch, -1, 2), llr
