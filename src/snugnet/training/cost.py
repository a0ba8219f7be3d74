"""What any PyTorch network costs."""

import copy
from collections.abc import Sequence

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


def count_cost(network: nn.Module, input_shape: Sequence[int]) -> dict[str, float]:
    """The multiply-adds of its convolutions and matrix products on one input, and its parameters.

    >>> count_cost(nn.ConvTranspose2d(3, 1, 2, 2), (1, 3, 2, 2))
    {'macs': 48, 'params': 13}
    """
    hollow = copy.deepcopy(network).to("meta").eval()  # shapes only: nothing is computed, and nothing changes
    with FlopCounterMode(display=False) as counter:
        hollow(torch.empty(*input_shape, device="meta"))
    return {"macs": counter.get_total_flops() // 2, "params": sum(weight.numel() for weight in network.parameters())}
