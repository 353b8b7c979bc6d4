"""A network together with its description: built new, or recovered from any file that holds one."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rfsep.errors import RfsepError, check_choice
from rfsep.networks.band import BandNetwork
from rfsep.networks.checkpoints import load_checkpoint, wavenet_options
from rfsep.networks.demucs import Demucs
from rfsep.networks.folded import FoldedNetwork
from rfsep.networks.head import Demodulating
from rfsep.networks.unet import UNet
from rfsep.networks.unrolled import UnrolledNetwork
from rfsep.networks.users_own import UsersNetwork
from rfsep.networks.wavenet import WaveNet
from rfsep.separators.model_info import USERS_OWN, ModelInfo, soi_name
from rfsep.separators.model_kinds import is_torch_file
from rfsep.separators.native.loading import onnx_weights
from rfsep.separators.onnx_model import read_info
from rfsep.separators.runtime import one_line
from rfsep.waveforms import Waveform
from rfsep.waveforms.band import Band

ARCHITECTURES: dict[str, Any] = {
    "unrolled": UnrolledNetwork,
    "band": BandNetwork,
    "folded": FoldedNetwork,
    "wavenet": WaveNet,
    "unet": UNet,
    "demucs": Demucs,
}
GIVE_LLRS = ("unrolled", "band", "folded")  # or need none, and so take no head


@dataclass
class Model:
    network: nn.Module
    """`[batch, N, 2]` to a tuple: the estimate in that shape and, from ours, the LLRs."""
    info: ModelInfo

    def inputs(
        self, mixture: torch.Tensor, soi: Waveform | Band | None, start: int
    ) -> tuple[Any, ...]:
        """The network's arguments, for a mixture that begins at that sample of the SOI."""
        more = {"unrolled": (soi, start), "band": (soi,)}
        return mixture, *more.get(self.info.architecture, ())


def build_model(architecture: str, options: dict[str, Any], waveform: Waveform | None) -> Model:
    """`architecture` is a name, or FILE.py:CLASS. The option `head` adds a demodulating head."""
    file, _, name = architecture.rpartition(":")
    if file:
        make, architecture = partial(UsersNetwork, Path(file), name), USERS_OWN
    else:
        check_choice("the architecture", architecture, ARCHITECTURES)
        make = ARCHITECTURES[architecture]
    options = dict(options)
    head = architecture not in GIVE_LLRS and options.pop("head", 0)
    if architecture == "folded" and not waveform:
        raise RfsepError("the folded network needs a known waveform; use --arch band")
    if architecture == "band" and waveform:
        raise RfsepError("the band network is for --soi band, or a recording of the SOI")
    try:
        first = [waveform] if architecture == "folded" else []
        network: Any = make(*first, **options)
    except TypeError as error:
        raise RfsepError(f"bad option for {architecture}: {error}") from error
    network = Demodulating(network, waveform) if head else network
    info = ModelInfo(
        soi=soi_name(waveform),
        context=network.context,
        alignment=network.alignment,
        granule=network.granule,
        architecture=architecture,
        options=network.options,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        extrapolates=getattr(network, "extrapolates", False),
    )
    return Model(network, info)


def load_model(
    path: Path, waveform: Waveform | None = None, dilation_cycle: int | None = None
) -> Model:
    """From our ONNX file, our checkpoint, or the challenge's WaveNet `weights.pt`.

    Only the last needs `waveform`, and `dilation_cycle` if it has lost its `cfg`.
    """
    if not is_torch_file(path):
        info = read_info(path)
        if info is None:
            raise RfsepError(f"{path} was not written by rfsep, so its network cannot be rebuilt")
        weights = {name: torch.tensor(one) for name, one in onnx_weights(path).items()}
    elif "info" in (saved := load_checkpoint(path)):
        info, weights = ModelInfo.from_json(saved["info"], path), saved["model"]
    else:
        weights = {name.removeprefix("module."): one for name, one in saved["model"].items()}
        options = wavenet_options(saved | {"model": weights}, path, dilation_cycle)
        info = build_model("wavenet", options, waveform).info
    if info.architecture == USERS_OWN:  # a model file never names code to run
        raise RfsepError(
            f"{path} holds a network of your own, which cannot be rebuilt without its class. "
            "Use the finished .onnx file as a method; to resume, repeat the rfsep train command"
        )
    check_choice(f"the architecture of {path}", info.architecture, ARCHITECTURES)
    waveform = None if info.architecture == "band" else info.waveform or waveform
    network = build_model(info.architecture, info.options, waveform).network
    # ONNX drops what inference does not use, such as a batch norm's step count.
    state = {name: one for name, one in network.state_dict().items() if not one.is_floating_point()}
    try:
        network.load_state_dict(
            state | {name: weights[name] for name in network.state_dict() if name in weights}
        )
    except RuntimeError as error:
        raise RfsepError(f"{path} does not fit its architecture: {one_line(error)}") from error
    return Model(network.eval(), info)
