"""torch as a backend for the library's array code."""

from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike

from rfsep.arrays import Backend


def on_device(values: ArrayLike, device: torch.device) -> torch.Tensor:
    """The copy does not wait for a GPU to finish what it was given before."""
    return torch.from_numpy(np.ascontiguousarray(values)).to(device, non_blocking=True)


@cache
def torch_backend(device: torch.device) -> Backend:
    return Backend(
        torch,
        torch.fft,
        lambda values: on_device(np.asarray(values, np.float32), device),
        lambda x, before, after: torch.nn.functional.pad(x, (before, after)),
        lambda x, indices: x.index_select(-1, on_device(indices, device)),
        torch.complex,
        torch.detach,
    )
