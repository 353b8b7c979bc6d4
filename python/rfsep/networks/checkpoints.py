"""PyTorch files, read without running anything that they contain."""

import collections
from pathlib import Path
from typing import Any

import torch

from rfsep.errors import RfsepError
from rfsep.files import atomic_write
from rfsep.separators.model_kinds import FROM_TORCH

FORMAT_VERSION = 1


class _Inert:
    """Stands in for any class that a file names, and only keeps the data meant for it."""

    state: object = None

    def __init__(self, *_arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None:
        self.state = state


def _stand_in(name: str) -> tuple[Any, str]:
    # torch's safe reader fills only plain dictionaries, so a defaultdict has to become one.
    if name == "collections.defaultdict":
        return (lambda *_: collections.OrderedDict()), name
    return type("Inert", (_Inert,), {}), name


def load_checkpoint(path: Path) -> dict[str, Any]:
    """The challenge's checkpoints hold OmegaConf objects, which are replaced by inert ones."""
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([_stand_in(name) for name in names]):
            saved = torch.load(path, "cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise RfsepError(
            f"{path} is damaged, or is no checkpoint that can be read safely"
        ) from error
    if isinstance(saved, dict) and saved and all(map(torch.is_tensor, saved.values())):
        saved = {"model": saved}  # a bare state_dict
    if not (isinstance(saved, dict) and isinstance(saved.get("model"), dict)):
        raise RfsepError(f"{path} is a PyTorch file, but no checkpoint that is known; {FROM_TORCH}")
    if (version := saved.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise RfsepError(f"{path} has checkpoint format {version}, which needs a newer gr-rfsep")
    return dict(saved)


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        torch.save({"format_version": FORMAT_VERSION, **contents}, file)


def _stored_setting(cfg: object, key: str) -> int | None:
    """From nested dictionaries, or from the remains of OmegaConf's nodes."""
    waiting, seen = [cfg], set()
    while waiting:
        node = waiting.pop()
        node = node.state if isinstance(node, _Inert) else node
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            value = getattr(node.get(key), "state", node.get(key))
            if isinstance(value := value.get("_val") if isinstance(value, dict) else value, int):
                return value
            waiting += node.values()
    return None


def wavenet_options(
    saved: dict[str, Any], path: Path, dilation_cycle: int | None
) -> dict[str, int]:
    """Sizes follow from the weights, but the dilation cycle only from the file's `cfg`."""
    weights = saved["model"]
    if "input_projection.weight" not in weights:
        raise RfsepError(
            f"{path} holds a state_dict, the weights alone, of a network other than the "
            f"challenge's WaveNet; {FROM_TORCH}"
        )
    stored = _stored_setting(saved.get("cfg"), "dilation_cycle_length")
    if stored and dilation_cycle not in (None, stored):
        raise RfsepError(
            f"{path} was trained with a dilation cycle of {stored}, not {dilation_cycle}"
        )
    if not (cycle := stored or dilation_cycle):
        raise RfsepError(
            f"{path} holds a WaveNet's state_dict, but not its dilation cycle; "
            "give that to rfsep export as --dilation-cycle (the paper's is 10)"
        )
    layers = sum(name.endswith("dilated_conv.weight") for name in weights)
    channels = len(weights["input_projection.weight"])
    return {"channels": channels, "layers": layers, "dilation_cycle": cycle}
