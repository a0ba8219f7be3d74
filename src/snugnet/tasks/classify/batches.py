"""Pictures as a network takes them: in order for scoring, and shuffled and augmented for training."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.tasks.classify.data import Split
from snugnet.tasks.classify.shape import batch_size
from snugnet.training.loop import best_device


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
        places = [divmod(place, len(self.split)) for place in range(number * size, (number + 1) * size)]
        chosen = np.array([_shuffled(len(self.split), epoch)[index] for epoch, index in places])
        pictures, labels = self.split.batch(chosen, self.side)
        if len(labels) < 2:
            raise SnugnetError("Nearly none of the training pictures could be read.")
        side = pictures.shape[1]
        shift = max(side // 10, 2)
        padded = np.pad(pictures, ((0, 0), (shift, shift), (shift, shift), (0, 0)), "reflect")
        corners = rng.integers(2 * shift + 1, size=(len(labels), 2))
        flips = 1 - (chosen + [epoch for epoch, _ in places]) % 2 * 2  # each epoch shows the other side (Jordan 2024)
        for picture, source, (top, left), flip in zip(pictures, padded, corners, flips, strict=False):
            picture[:] = source[top : top + side, left : left + side][:, ::flip]
        return _tensors(pictures, labels, self.side, best_device())
