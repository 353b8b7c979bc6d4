"""torch as a backend for the library's array code."""

from functools import cache

import numpy as np
import torch

from rfsep.arrays import Backend


@cache
def torch_backend(device: torch.device) -> Backend:
    return Backend(
        torch,
        lambda values: torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(device),
        lambda x, before, after: torch.nn.functional.pad(x, (before, after)),
    )
