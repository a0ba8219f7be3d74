"""How a classifier is trained and scored: light augmentation, and distillation where there is a teacher."""

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.tasks.classify import anatomy
from snugnet.tasks.classify.data import Split
from snugnet.tasks.classify.inherit import inherit
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import Shape, batch_size
from snugnet.training.loop import best_device, fit, mixed_precision, placed, seeded

TEMPERATURE, TEACHER_SHARE = 2.0, 0.7
SMOOTHING = 0.05
USUAL_WEIGHT, LEAST_HEAD_RATE = 0.025, 1e-3
CACHED_BATCHES = 2048
RANKING_BATCHES, REFITTING_BATCHES = 6, 8


def untrained(shape: Shape, classes: tuple[str, ...], seed: int) -> ResNet:
    return placed(seeded(seed, lambda: ResNet(shape, classes)))


def resized(pictures: Tensor, side: int) -> Tensor:
    if pictures.shape[-1] != side:
        pictures = functional.interpolate(pictures, side, mode="bilinear", antialias=True)
    return pictures.contiguous(memory_format=torch.channels_last)


def _tensors(pictures: Array, labels: Array, side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    floats = torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2) / 255
    return resized(floats, side), torch.from_numpy(labels).to(device)


def in_order(split: Split, side: int, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    for start in range(0, len(split), batch_size(side)):
        pictures, labels = split.batch(np.arange(start, min(start + batch_size(side), len(split))), side)
        if len(labels):
            yield _tensors(pictures, labels, side, device)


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


@functools.lru_cache(maxsize=4)
def _shuffled(count: int, epoch: int) -> Array:
    return np.random.default_rng([0, epoch]).permutation(count)


@dataclass(frozen=True)
class Lessons:
    """An endless, fixed series of augmented batches, epoch after epoch."""

    split: Split
    side: int

    def __call__(self, number: int) -> tuple[Tensor, Tensor]:
        size, rng = batch_size(self.side), np.random.default_rng([1, number])
        places = (divmod(place, len(self.split)) for place in range(number * size, (number + 1) * size))
        chosen = np.array([_shuffled(len(self.split), epoch)[index] for epoch, index in places])
        pictures, labels = self.split.batch(chosen, self.side)
        if len(labels) < 2:
            raise SnugnetError("Nearly none of the training pictures could be read.")
        side = pictures.shape[1]
        shift = side // 8 if side > 64 else 2
        padded = np.pad(pictures, ((0, 0), (shift, shift), (shift, shift), (0, 0)), "reflect")
        for picture, source, (top, left), flip in zip(
            pictures,
            padded,
            rng.integers(2 * shift + 1, size=(len(labels), 2)),
            rng.choice([1, -1], len(labels)),
            strict=True,
        ):
            picture[:] = source[top : top + side, left : left + side][:, ::flip]
        return _tensors(pictures, labels, self.side, best_device())


class Teacher:
    """The trained baseline, with what every trial needs of it worked out once."""

    def __init__(self, network: ResNet, lessons: Lessons) -> None:
        self.network, self._lessons = placed(network), lessons
        self._accuracy = 0.0
        self.logits = functools.lru_cache(maxsize=CACHED_BATCHES)(self._logits)
        self._observed = functools.lru_cache(maxsize=2)(self._observe)

    @torch.no_grad()
    def _logits(self, number: int) -> Tensor:
        return self.network(self._lessons(number)[0])

    def _observe(self, side: int) -> tuple[Tensor, anatomy.Observed]:
        pictures = resized(torch.cat([self._lessons(number)[0] for number in range(REFITTING_BATCHES)]), side)
        return pictures, anatomy.observe(self.network, pictures)

    @functools.cached_property
    def _ranking(self) -> anatomy.Ranking:
        scores = anatomy.importance(self.network, map(self._lessons, range(RANKING_BATCHES)))
        return anatomy.Ranking.of(self.network.shape, scores, self._observed(self.network.resolution)[1])

    def accuracy(self, validation: Split) -> float:
        self._accuracy = self._accuracy or accuracy(self.network, validation)
        return self._accuracy

    def child(self, shape: Shape) -> ResNet:
        if shape == self.network.shape:
            return copy.deepcopy(self.network)
        return inherit(self.network, self._ranking, shape, *self._observed(shape.resolution))


def _optimiser(network: ResNet, learning_rate: float, l2: float) -> torch.optim.Optimizer:
    """A batch norm hides the size of the weights before it, so pretrained ones come in any size. Steps follow it."""
    groups = []
    for weight in network.parameters():
        if weight.dim() == 4:
            scale = max(weight.detach().std().item() / USUAL_WEIGHT, 1e-3)
        else:  # norms and the head must keep up, however gently the rest is trained
            scale = max(LEAST_HEAD_RATE / learning_rate, 1)
        groups.append({"params": [weight], "lr": learning_rate * scale, "weight_decay": l2 / scale})
    return torch.optim.AdamW(groups, fused=True)


def train(
    network: ResNet,
    lessons: Lessons,
    steps: int,
    seed: int,
    *,
    learning_rate: float,
    l2: float,
    teacher: Teacher | None = None,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] | None = None,
) -> None:
    """Every seed takes the same batches in its own order, so that the teacher answers each only once."""
    numbers = np.random.default_rng(seed).permutation(steps)
    if steps > CACHED_BATCHES:  # too many to keep anyway, and files are read epoch by epoch
        numbers = np.arange(steps) + seed % 1000 * steps
    optimiser = _optimiser(network, learning_rate, l2)

    def loss_at(step: int) -> Tensor:
        pictures, labels = lessons(int(numbers[step]))
        logits = network(resized(pictures, network.resolution)).float()
        loss = functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)
        if teacher is None:
            return loss
        taught = functional.softmax(teacher.logits(int(numbers[step])).float() / TEMPERATURE, 1)
        return loss.lerp(functional.cross_entropy(logits / TEMPERATURE, taught) * TEMPERATURE**2, TEACHER_SHARE)

    fit(network, optimiser, loss_at, steps, checkpoint=checkpoint, on_step=on_step)
