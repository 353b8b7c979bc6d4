"""Our separator: the blind linear stage, then a network that folds time into channels.

Each pass remodulates the present LLRs, looks at what that leaves of the mixture, and corrects
the LLRs. For the same cost, several small passes do much better than one large one.
"""

from functools import cache

import torch
from torch import Tensor, nn

from rfsep.errors import RfsepError, check_range
from rfsep.networks.backend import torch_backend
from rfsep.networks.layers import Gated, Summary
from rfsep.networks.passes import MulticarrierPass, SingleCarrierPass
from rfsep.networks.residual import Residual
from rfsep.separators.equaliser import SEGMENT
from rfsep.separators.linear import LinearStage, has_linear_stage
from rfsep.separators.native.folded import SUMMARY_SPAN
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import MAX_LLR


@cache
def _linear_stage(waveform: Waveform, segment: int, device: torch.device) -> LinearStage:
    return LinearStage(waveform, torch_backend(device), segment)


class FoldedNetwork(nn.Module):
    """Mixture, `[batch, N, 2]`, to the SOI estimate in that shape and its LLRs, `[batch, bits]`.

    `fold` samples make one step of `channels` features. `layers` are shared out among `passes`.
    For several carriers, only the first `sample_passes` read single samples. For one, the linear
    stage keeps each filter for `segments` segments. Before any training, the output is that
    stage's.
    """

    alignment, context = 1, 1280

    def __init__(
        self,
        waveform: Waveform,
        fold: int = 16,
        channels: int = 32,
        passes: int = 4,
        layers: int = 6,
        sample_passes: int = 1,
        segments: int = 1,
    ) -> None:
        super().__init__()
        check_range("fold", fold, 4, SUMMARY_SPAN)
        check_range("channels", channels, 4, 512)
        check_range("passes", passes, 1, 16)
        check_range("layers", layers, passes, 6 * passes)
        check_range("segments", segments, 1, 2)
        if not has_linear_stage(waveform):
            raise RfsepError(f"the folded network cannot hold {waveform}; use --arch unrolled")
        single = waveform.carriers == 1
        if SUMMARY_SPAN % fold or (fold % waveform.period if single else waveform.period % fold):
            raise RfsepError(
                f"fold must divide {SUMMARY_SPAN} and fit the period, {waveform.period}"
            )
        if not single and waveform.bits_per_symbol > 2:
            raise RfsepError("with several carriers, the folded network handles QPSK only")
        if single and waveform.period == 64:
            segments = 2  # the noise is measured in steps of 16 symbols
        self.options = {"fold": fold, "channels": channels, "passes": passes, "layers": layers}
        self.options |= {"segments": segments} if single else {"sample_passes": sample_passes}
        self.granule = SEGMENT * (segments if single else 1)
        self._waveform, self._fold, self.extrapolates = waveform, fold, single
        self.passes = nn.ModuleList()
        for index in range(passes):
            depth = len(range(index, layers, passes))
            body = nn.Sequential(*(Gated(channels, 2**layer) for layer in range(depth)))
            if index == 0 and passes > 1:
                body.append(Summary(channels, SUMMARY_SPAN // fold))
            shape = waveform, fold, channels, body
            self.passes.append(
                SingleCarrierPass(*shape)
                if single
                else MulticarrierPass(*shape, index < sample_passes, index == 0)
            )

    def forward(self, mixture: Tensor) -> tuple[Tensor, Tensor]:
        batch, kind = mixture.shape[0], mixture.device.type
        stage = _linear_stage(self._waveform, self.granule, mixture.device)
        # Only the learnt layers may run in bfloat16: the signals span 90 dB.
        low = torch.autocast(kind, torch.bfloat16, enabled=torch.is_autocast_enabled(kind))
        with torch.autocast(kind, enabled=False):
            samples = mixture.reshape(batch, -1)
            hidden, llr = None, stage.detect(samples)
            for one in self.passes:
                soft = stage.soft_symbols(llr)
                rest = samples - stage.modem.modulate(soft) if one.subtracts else samples
                hidden, llr = one(hidden, llr, soft, Residual(rest, self._fold), stage, low)
                llr = llr.clamp(-MAX_LLR, MAX_LLR)
            return stage.remodulate(llr).reshape(batch, -1, 2), llr
