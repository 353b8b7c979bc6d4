"""A user's own nn.Module, named as FILE.py:CLASS."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from rfsep.errors import RfsepError
from rfsep.files import class_in_file
from rfsep.separators.onnx_model import FOREIGN_CONTEXT, FOREIGN_STRIDE


class UsersNetwork(nn.Module):
    """It maps `[batch, N, 2]` to the same, and may state `context`, `alignment` and `granule`."""

    def __init__(self, file: Path, name: str, **options: Any) -> None:
        super().__init__()
        self.module, self.options = class_in_file(file, name, nn.Module)(**options), options
        self.context = getattr(self.module, "context", FOREIGN_CONTEXT)
        self.alignment = getattr(self.module, "alignment", FOREIGN_STRIDE)
        self.granule = getattr(self.module, "granule", FOREIGN_STRIDE)

    def forward(self, mixture: Tensor) -> tuple[Tensor]:
        estimate = self.module(mixture)
        if not (isinstance(estimate, Tensor) and estimate.shape == mixture.shape):
            found = [*estimate.shape] if isinstance(estimate, Tensor) else type(estimate).__name__
            raise RfsepError(
                f"{type(self.module).__name__} must return one tensor in the shape of its input, "
                f"{[*mixture.shape]}, not {found}"
            )
        return (estimate,)
