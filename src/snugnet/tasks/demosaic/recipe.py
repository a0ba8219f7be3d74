"""How an edge network is trained. Part of each batch is 8-bit sRGB, and part goes through a simulated camera."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from snugnet.bayer import curves
from snugnet.bayer.architecture import COLOUR_OF_SAMPLE, Architecture
from snugnet.bayer.patterns import Array
from snugnet.tasks.demosaic.data import Pictures
from snugnet.tasks.demosaic.network import MEASURED, EdgeNetwork, assemble
from snugnet.training.loop import fit, seeded
from snugnet.training.soap import Soap

SHARE_THROUGH_CAMERA = 0.25
ERROR_FLOOR = 3e-5  # 45 dB: easier patches than this matter less and less
LIGHT_OF_CODE = curves.srgb_to_linear(np.arange(256, dtype=np.float32) / 255)


def photograph(truth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random cameras' white-balanced, compressed mosaics of sRGB cells, and their matrices back to sRGB."""
    count = len(truth)
    crosstalk = rng.uniform(
        [[0, 0.3, 0], [0.1, 0, 0.15], [-0.05, 0.3, 0]], [[0, 0.9, 0.2], [0.3, 0, 0.5], [0.05, 0.7, 0]], (count, 3, 3)
    )
    to_srgb = np.eye(3) * (1 + crosstalk.sum(2, keepdims=True)) - crosstalk
    exposure = np.exp(rng.uniform(np.log(0.15), 0, (count, 1, 1)) + rng.normal(0, 0.05, (count, 1, 3)))
    to_srgb = (to_srgb / exposure).astype(np.float32)
    light = np.linalg.inv(to_srgb) @ LIGHT_OF_CODE[truth].reshape(count, 3, -1)
    light = light.reshape(truth.shape)[:, MEASURED].clip(0)
    gains = rng.uniform([1.4, 1, 1.2], [2.4, 1, 2.2], (count, 3))[:, COLOUR_OF_SAMPLE]
    electrons_at_white = np.exp(rng.uniform(np.log(1e3), np.log(5e5), (count, 1)))
    per_electron = (gains * exposure.mean(2) / electrons_at_white).astype(np.float32)[..., None, None]
    noise = np.sqrt(light * per_electron + (2 * per_electron) ** 2) * rng.standard_normal(light.shape, np.float32)
    return curves.compress(light + noise), to_srgb


def batch_loss(network: EdgeNetwork, pictures: Pictures, rng: np.random.Generator) -> Tensor:
    """The mean of each patch's log squared error in sRGB, as in CPSNR."""
    # Many small patches teach fastest, but a network that sees far needs larger ones.
    count, side = (24, 36) if network.architecture.radius <= 6 else (12, 48)
    cameras = round(SHARE_THROUGH_CAMERA * count)
    device = network.same_colour.device
    codes = functional.pixel_unshuffle(torch.from_numpy(pictures.patches(rng, count, side)), 2)
    truth = codes.to(device) / 255
    recorded, to_srgb = (torch.from_numpy(array).to(device) for array in photograph(codes[:cameras].numpy(), rng))
    cells = torch.cat([recorded, truth[cameras:, MEASURED]]).contiguous(memory_format=torch.channels_last)
    # The outermost results saw padding.
    made, truth = assemble(cells, network(cells))[..., 1:-1, 1:-1].contiguous(), truth[..., 2:-2, 2:-2]
    with torch.autocast(device.type, enabled=False):
        light = to_srgb @ curves.expand(made[:cameras]).view(cameras, 3, -1)
    made = torch.cat([curves.linear_to_srgb(light).view(cameras, *made.shape[1:]), made[cameras:]])
    # Overshooting black or white costs nothing where the truth is black or white: the result is clipped.
    error = (made - truth) * (made.detach().clamp(0, 1) != truth)
    return (error.square().mean((1, 2, 3)) + ERROR_FLOOR).log().mean() / 100


def train(
    architecture: Architecture,
    pictures: Pictures,
    steps: int,
    seed: int,
    *,
    learning_rate: float,
    l2: float,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] | None = None,
) -> EdgeNetwork:
    """`learning_rate` is for 10,000 weights and 2,000 steps."""
    network = seeded(seed, lambda: EdgeNetwork(architecture))
    # Longer trainings and larger networks both want smaller steps.
    rate = learning_rate * (architecture.params / 1e4) ** -0.25 * min((steps / 2000) ** -0.25, 1)
    optimiser = Soap(network.parameters(), rate, l2)

    def loss_at(step: int) -> Tensor:
        return batch_loss(network, pictures, np.random.default_rng([seed, step]))

    fit(network, optimiser, loss_at, steps, checkpoint=checkpoint, on_step=on_step)
    return network
