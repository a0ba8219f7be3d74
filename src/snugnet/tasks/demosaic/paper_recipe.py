"""The demosaicing paper's networks in PyTorch, and its training: Adam on the squared error of random patches."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from snugnet.bayer.model import Model
from snugnet.bayer.paper import INPUT, PaperArchitecture
from snugnet.tasks.demosaic.data import Pictures
from snugnet.training.loop import Schedule, fit, placed, seeded

BATCH, PATCH = 16, 32
ACTIVATIONS: dict[str | None, Callable[[], nn.Module]] = {"Selu": nn.SELU, "Relu": nn.ReLU, None: nn.Identity}
RGGB = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])


class PaperNetwork(nn.Module):
    """Zero-filled mosaics in, N x 3 x H x W, and pictures out."""

    def __init__(self, architecture: PaperArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.stages = nn.ModuleDict()
        for layer in architecture.layers:
            convolution = nn.Conv2d(
                layer.inputs, layer.channels, layer.size, padding=layer.size // 2, groups=layer.groups, bias=layer.bias
            )
            norm = nn.BatchNorm2d(layer.channels) if layer.norm else nn.Identity()
            self.stages[layer.name] = nn.Sequential(convolution, norm, ACTIVATIONS[layer.activation]())

    def forward(self, x: Tensor) -> Tensor:
        made = {INPUT: x}
        for layer in self.architecture.layers:
            x = self.stages[layer.name](x)
            made[layer.name] = x = x + made[layer.skip] if layer.skip else x
        return x

    @torch.no_grad()
    def to_model(self) -> Model:
        weights = {}
        for name, stage in self.stages.items():
            convolution, norm, _ = stage.children()
            assert isinstance(convolution, nn.Conv2d)
            if isinstance(norm, nn.BatchNorm2d):
                convolution = nn.utils.fuse_conv_bn_eval(convolution, norm)
            weights[name] = convolution.weight
            bias = convolution.bias
            weights[f"{name}.bias"] = torch.zeros(convolution.out_channels) if bias is None else bias
        return Model(
            self.architecture, {name: w.detach().contiguous().cpu().numpy() for name, w in weights.items()}, {}
        )


def zero_filled(truth: Tensor) -> Tensor:
    return truth * RGGB.to(truth.device).repeat(1, truth.shape[2] // 2, truth.shape[3] // 2)


def train(
    architecture: PaperArchitecture,
    pictures: Pictures,
    steps: int,
    seed: int,
    *,
    schedule: Schedule,
    learning_rate: float,
    l2: float,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] | None = None,
) -> PaperNetwork:
    network = placed(seeded(seed, lambda: PaperNetwork(architecture)))
    device = next(network.parameters()).device
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, weight_decay=2 * l2, fused=True)

    def loss_at(step: int) -> Tensor:
        patches = pictures.random_patches(np.random.default_rng([seed, step]), BATCH, PATCH)
        truth = torch.from_numpy(patches).to(device, memory_format=torch.channels_last) / 255
        return functional.mse_loss(network(zero_filled(truth)).float(), truth)

    fit(network, optimiser, loss_at, steps, schedule=schedule, checkpoint=checkpoint, on_step=on_step)
    return network
