"""How a classifier is trained and scored. Where there is a teacher, it learns that one's features and answers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.tasks.classify.batches import Lessons, in_order, resized
from snugnet.tasks.classify.data import Split
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import Shape
from snugnet.tasks.classify.teacher import Teacher
from snugnet.training.loop import fit, mixed_precision, placed, seeded
from snugnet.training.muon import Muon

TEMPERATURE, TEACHER_SHARE, FEATURE_WEIGHT = 2.0, 0.7, 10.0
SMOOTHING = 0.1
MAX_HEAD_RATE = 2e-3
SETTLING_STEPS = 150  # a shorter training has no time to undo the harm of large steps
GROWTH = (0.25, 0.5), (0.6, 0.75), (1, 1)  # until this share of the steps, that share of the side


def untrained(shape: Shape, classes: tuple[str, ...], seed: int) -> ResNet:
    return placed(seeded(seed, lambda: ResNet(shape, classes)))


@torch.no_grad()
def hits(network: ResNet, split: Split, *, exact: bool = False) -> Array:
    """Whether each readable picture is classed rightly. `exact` keeps to float32, as an exported file does."""
    was_training, device = network.training, network.mean.device
    network.eval()
    with torch.autocast(device.type, enabled=False) if exact else mixed_precision(device):
        right = [
            network(pictures).argmax(1) == labels for pictures, labels in in_order(split, network.resolution, device)
        ]
    network.train(was_training)
    if not right:
        raise SnugnetError("None of the held-out pictures could be read.")
    return torch.cat(right).cpu().numpy()


def accuracy(network: ResNet, split: Split) -> float:
    return 100 * float(hits(network, split).mean())


def _growing(shape: Shape, progress: float) -> int:
    """Early steps learn as much from smaller pictures, which cost less."""
    share = next(share for until, share in GROWTH if progress < until)
    return min(max(round(share * shape.resolution), 16 if shape.stem == "cifar" else 64), shape.resolution)


def train(
    network: ResNet,
    lessons: Lessons,
    steps: int,
    seed: int,
    *,
    learning_rate: float,
    l2: float,
    teacher: Teacher | None = None,
    grows: bool = False,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] | None = None,
) -> None:
    """With a teacher, every seed takes the same batches in its own order, so that each is answered only once."""
    numbers = np.random.default_rng(seed).permutation(steps) if teacher else np.arange(steps) + seed % 1000 * steps
    rate = learning_rate * min(steps / SETTLING_STEPS, 1) ** 0.5
    optimiser = Muon(network, rate, min(rate / 4, MAX_HEAD_RATE), l2)

    def loss_at(step: int) -> Tensor:
        pictures, labels = lessons(int(numbers[step]))
        side = _growing(network.shape, step / steps) if grows else network.resolution
        features = network.features(resized(pictures, side))
        logits = network.head(features).float()
        loss = functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)
        if teacher is None:
            return loss
        answers, wanted = teacher.answer(int(numbers[step]), pictures, network.shape)
        taught = functional.cross_entropy(logits / TEMPERATURE, (answers / TEMPERATURE).softmax(1)) * TEMPERATURE**2
        wanted = functional.interpolate(wanted, features.shape[2:], mode="bilinear")
        unlike = functional.mse_loss(features.float(), wanted) / (wanted.var() + 1e-8)
        return loss.lerp(taught, TEACHER_SHARE) + FEATURE_WEIGHT * unlike

    fit(network, optimiser, loss_at, steps, checkpoint=checkpoint, on_step=on_step)
