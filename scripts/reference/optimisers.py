"""AdamW as the RAPS release uses it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

ParameterGroups = list[dict[str, Any]]


def decay_groups(parameters: Mapping[str, Tensor], weight_decay: float) -> ParameterGroups:
    """Everything decays but biases and LayerNorm."""
    exempt = {name for name in parameters if name.endswith(".bias") or "LayerNorm" in name}
    return [
        {"params": [value for name, value in parameters.items() if name not in exempt], "weight_decay": weight_decay},
        {"params": [value for name, value in parameters.items() if name in exempt], "weight_decay": 0.0},
    ]


class UncorrectedAdamW(torch.optim.Optimizer):
    """torch.optim.AdamW without bias correction."""

    def __init__(self, groups: ParameterGroups, lr: float, betas: tuple[float, float], eps: float) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "eps": eps})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for weight in group["params"]:
                state = self.state[weight]
                state["mean"] = beta1 * state.get("mean", 0) + (1 - beta1) * weight.grad
                state["square"] = beta2 * state.get("square", 0) + (1 - beta2) * weight.grad.square()
                weight *= 1 - group["lr"] * group["weight_decay"]
                weight -= group["lr"] * state["mean"] / (state["square"].sqrt() + group["eps"])
