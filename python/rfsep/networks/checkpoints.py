"""PyTorch files, read without running anything that they contain."""

import collections
from pathlib import Path
from typing import Any

import torch

from rfsep.errors import RfsepError
from rfsep.files import atomic_write

FORMAT_VERSION = 1


class _Inert:
    """Stands in for any class that a file names, and keeps nothing."""

    def __init__(self, *_arguments: object) -> None: ...

    def __setstate__(self, _state: object) -> None: ...


def _stand_in(name: str) -> tuple[Any, str]:
    # torch's safe reader fills only plain dictionaries, so a defaultdict has to become one.
    if name == "collections.defaultdict":
        return (lambda *_: collections.OrderedDict()), name
    return type("Inert", (_Inert,), {}), name


def load_checkpoint(path: Path) -> dict[str, Any]:
    """The challenge's checkpoints hold OmegaConf objects, which are replaced by empty ones."""
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([_stand_in(name) for name in names]):
            saved = torch.load(path, "cpu", weights_only=True)
        version, _ = saved.get("format_version", FORMAT_VERSION), saved["model"].items()
    except OSError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise RfsepError(
            f"{path} is damaged, or is no checkpoint that can be read safely"
        ) from error
    if version != FORMAT_VERSION:
        raise RfsepError(f"{path} has checkpoint format {version}, which needs a newer gr-rfsep")
    return dict(saved)


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        torch.save({"format_version": FORMAT_VERSION, **contents}, file)


def wavenet_options(weights: dict[str, torch.Tensor], path: Path) -> dict[str, int]:
    if "input_projection.weight" not in weights:
        raise RfsepError(f"{path} holds neither the challenge's WaveNet nor a checkpoint of ours")
    layers = sum(name.endswith("dilated_conv.weight") for name in weights)
    return {"channels": len(weights["input_projection.weight"]), "layers": layers}
