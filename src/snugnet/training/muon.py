"""Muon (Jordan 2024) for convolutions under a batch norm, and AdamW for the rest. PyTorch's takes only matrices."""

from typing import Any

import torch
from torch import Tensor, nn

from snugnet.training.loop import working_dtype

MOMENTUM = 0.9
BLOCK_ROWS = 128  # wider layers are taken in blocks, or a step would cost as much as its gradient
QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 3


def _evened(matrix: Tensor) -> Tensor:
    """With its singular values brought towards one, by Newton-Schulz."""
    matrix = matrix / (matrix.norm() + 1e-20)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2])
        matrix = torch.addmm(matrix, factor, matrix, beta=QUINTIC[0])
    return matrix


class Muon(torch.optim.AdamW):
    """A batch norm hides the size of the weights before it. So they keep theirs, and move by `share` of it a step."""

    def __init__(self, network: nn.Module, share: float, other_rate: float, l2: float) -> None:
        kernels, others = ([w for w in network.parameters() if (w.dim() == 4) == wanted] for wanted in (True, False))
        groups: list[dict[str, Any]] = [{"params": kernels, "lr": share}, {"params": others}]
        super().__init__(groups, other_rate, weight_decay=l2, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        kernels = self.param_groups[0]
        for weight in kernels["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:  # AdamW restores no state without a step
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            ahead = weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).permute(0, 2, 3, 1)
            blocks = ahead.flatten(1).to(working_dtype(weight.device)).chunk(-(-len(weight) // BLOCK_ROWS))
            move = torch.cat([_evened(block) for block in blocks]).view(ahead.shape).permute(0, 3, 1, 2).float()
            size = weight.norm()
            weight.addcmul_(move, size / (move.norm() + 1e-20), value=-kernels["lr"])
            weight.mul_(size / (weight.norm() + 1e-20))
            weight.grad = None  # so that AdamW passes it by
        super().step()
