"""torch as a backend for the library's array code."""

from functools import cache

import numpy as np
import torch

from rfsep.arrays import Backend


@cache
def torch_backend(device: torch.device) -> Backend:
    return Backend(
        torch,
        torch.fft,
        lambda values: torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(device),
        lambda x, before, after: torch.nn.functional.pad(x, (before, after)),
        lambda x, indices: x.index_select(-1, torch.from_numpy(indices).to(device)),
        torch.complex,
        torch.detach,
    )
