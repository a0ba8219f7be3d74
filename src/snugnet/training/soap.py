"""SOAP (Vyas and others 2024): Adam in the eigenbasis of each weight matrix's gradient statistics.

On small regression networks its matrices cost little, and it gets further in the same steps than Adam.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

REFRESH_EVERY = 20


class Soap(torch.optim.Optimizer):
    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "betas": (0.95, 0.99)})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                self._update(weight, weight.grad.reshape(len(weight), -1), group)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, (first, second) = self.state[weight], group["betas"]
        sides = {"left": gradient, "right": gradient.T}
        if not state:  # the first gradient only sets the basis
            state.update(step=torch.tensor(0.0), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
            for side, matrix in sides.items():
                state[side] = matrix @ matrix.T
                state[f"{side}_basis"] = torch.linalg.eigh(state[side].double())[1].flip(1).float()
            return
        step = int(state["step"].add_(1))
        left, right = state["left_basis"], state["right_basis"]
        state["mean"].lerp_(gradient, 1 - first)
        state["square"].lerp_((left.T @ gradient @ right).square_(), 1 - second)
        update = left @ ((left.T @ state["mean"] @ right) / state["square"].sqrt().add_(1e-10)) @ right.T
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.add_(update.view(weight.shape), alpha=-group["lr"] * (1 - second**step) ** 0.5 / (1 - first**step))
        for axis, (side, matrix) in enumerate(sides.items()):
            state[side].addmm_(matrix, matrix.T, beta=second, alpha=1 - second)
            if step < REFRESH_EVERY or step % REFRESH_EVERY == 0:  # one round of power iteration
                basis = state[f"{side}_basis"]
                turned = state[side] @ basis
                order = (basis * turned).sum(0).argsort(descending=True)
                state["square"] = state["square"].index_select(axis, order)
                state[f"{side}_basis"] = torch.linalg.qr(turned[:, order])[0]
