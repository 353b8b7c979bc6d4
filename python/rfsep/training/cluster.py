"""One process, or several started by torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

from rfsep.networks.torch_separator import torch_device

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates, reads the checkpoint and writes files."""
        return self.rank == 0

    def agree(self, value: Value) -> Value:
        """The leader's value, on every process."""
        shared = [value]
        if self.size > 1:
            distributed.broadcast_object_list(shared, device=torch.device("cpu"))
        return shared[0]

    def wrap(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def join_cluster(device: str) -> Iterator[Cluster]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Cluster(torch_device(device))
        return
    chosen = torch_device(f"{device.partition(':')[0]}:{os.environ['LOCAL_RANK']}")
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Cluster(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
