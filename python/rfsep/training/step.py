"""One step of training: the loss, and the optimisers that descend it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfsep.training.mixtures import Batch


def loss_of(outputs: tuple[Tensor, ...], batch: Batch, plain: bool = False) -> Tensor:
    """Cross-entropy where the network gives LLRs, else squared error.

    Scores are in decibels, so halving a small error counts as much as halving a large one, and
    each example is weighted by the inverse of its loss. For LLRs that is the loss which the
    network itself expects: a weight that depended on the true bits would spoil calibration. The
    `plain` loss, the paper's, has no such weights.
    """
    if len(outputs) == 1:
        error = (outputs[0].float() - batch.soi).square().sum(-1).mean(-1)
        return (error if plain else torch.log(error + 0.015)).mean()
    assert batch.bits is not None
    llr = outputs[1]
    entropy = functional.binary_cross_entropy_with_logits(llr, batch.bits, reduction="none")
    with torch.no_grad():
        counted = (batch.bits != 0.5) + 1e-6  # a row's real bits, if it has any
        doubt = (torch.sigmoid(-llr.abs()) * counted).sum(-1) / counted.sum(-1)
    return entropy.mean() if plain else (entropy.mean(-1) / (2.5 * doubt + 0.03)).mean()


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


class Optimiser:
    """Muon for the hidden matrices, where it learns faster than Adam; Adam elsewhere."""

    def __init__(self, network: nn.Module, rate: float, adam_only: bool = False) -> None:
        self._rate, self._parameters = rate, list(network.parameters())
        matrices = (p for p in self._parameters if p.ndim > 1 and min(p.shape[:2]) >= 16)
        hidden = [] if adam_only else [*matrices]
        others = [p for p in self._parameters if not any(p is q for q in hidden)]
        # Muon takes matrices only, so it is given flat views of the convolutions' weights.
        self._views = [(p, nn.Parameter(p.detach().flatten(1))) for p in hidden]
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True)
        ]
        if hidden:
            flat = [view for _, view in self._views]
            muon = torch.optim.Muon(flat, rate, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
            self._optimisers.append(muon)

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1: a short warm-up, then a linear fall to zero."""
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        for weight, view in self._views:
            view.grad = None if weight.grad is None else weight.grad.flatten(1)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._rate * min(
                0.05 + progress / 0.03, 1, (1 - progress) / 0.8
            )
            optimiser.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimiser.state_dict() for optimiser in self._optimisers]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)
