"""From a method's name to a separator."""

from pathlib import Path
from typing import Any

from rfsep.emitters.sources import open_source
from rfsep.errors import RfsepError
from rfsep.files import class_in_file
from rfsep.recordings import Recording
from rfsep.separators.auto import Auto
from rfsep.separators.base import Passthrough, Separator
from rfsep.separators.catalogue import GENERAL, model_path
from rfsep.separators.lmmse import BlockLmmse, symbol_lmmse
from rfsep.separators.model_info import soi_name
from rfsep.separators.model_kinds import is_torch_file
from rfsep.separators.onnx_model import open_model
from rfsep.separators.runtime import parse_device
from rfsep.waveforms import Waveform, get_waveform
from rfsep.waveforms.descriptions import is_description

STATISTICS_SEED = 1 << 40  # a generated interferer sends other data for this than in any test


def open_soi(soi: str | Waveform | Recording, **reading: Any) -> Waveform | Recording:
    """A waveform by its name or description, or a recording of an SOI whose format is unknown."""
    if not isinstance(soi, str):
        return soi
    is_word = soi.partition(":")[0].isalnum() and not soi.startswith("gen:")
    if is_description(soi) or (is_word and not any(Path().glob(f"{soi}.sigmf*"))):
        return get_waveform(soi)
    return open_source(soi, **reading, seed=STATISTICS_SEED)


def open_separator(
    method: str | Path | Separator = "auto",
    soi: str | Waveform | Recording = "qpsk",
    device: str = "auto",
    **reading: Any,
) -> Separator:
    """docs/separators.md lists the methods. `reading` goes to `open_recording`."""
    parse_device(device)
    if isinstance(method, Separator):
        return method
    signal = open_soi(soi, **reading)
    waveform = signal if isinstance(signal, Waveform) else None
    method = str(method)
    kind, _, argument = method.partition(":")
    if method == "none":
        return Passthrough(waveform)
    if kind == "auto":
        network = open_separator(argument or GENERAL, signal, device, **reading)
        if not network.remodulates:
            raise RfsepError(
                f"{argument} gives no soft decisions, which auto needs to compare with"
            )
        return Auto(network)
    if kind in ("lmmse", "lmmse-block"):
        recording = None
        if argument:
            recording = open_source(argument, **reading, seed=STATISTICS_SEED)
        return _lmmse(kind, signal, recording)
    file, _, name = method.rpartition(":")
    if file.endswith(".py"):
        return _users_own(Path(file), name, waveform)
    path = model_path(argument if kind == "torch" else method, soi_name(waveform))
    if kind == "torch" or is_torch_file(path):
        from rfsep.networks.torch_separator import TorchSeparator

        return TorchSeparator(path, waveform, device)
    return open_model(path, waveform, device)


def _lmmse(kind: str, soi: Waveform | Recording, interference: Recording | None) -> Separator:
    if kind == "lmmse-block":
        if interference is None:
            raise RfsepError("the block LMMSE needs a recording of the interferer: lmmse-block:REC")
        return BlockLmmse(soi, interference)
    if isinstance(soi, Recording):
        from rfsep.separators.wiener import Wiener

        return Wiener(soi, interference)
    return symbol_lmmse(soi, interference)


def _users_own(file: Path, name: str, waveform: Waveform | None) -> Separator:
    separator: Separator = class_in_file(file, name, Separator)(waveform)
    separator.files = (file, *separator.files)
    return separator
