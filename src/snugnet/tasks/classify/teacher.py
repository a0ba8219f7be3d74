"""The trained baseline, with what every trial needs of it worked out once."""

import copy
import functools

import torch
from torch import Tensor

from snugnet.tasks.classify import anatomy
from snugnet.tasks.classify.batches import Lessons, resized
from snugnet.tasks.classify.inherit import inherit
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.scaling import Ranking
from snugnet.tasks.classify.shape import Shape, batch_size
from snugnet.tasks.classify.wiring import links
from snugnet.training.loop import placed

KEPT_BYTES = 2**31
RANKING_BATCHES, REFITTING_BATCHES = 6, 8
REFITTING_PIXELS = 256 * 224**2  # at most, since those batches pass as one


def _refitting_pictures(lessons: Lessons, side: int) -> Tensor:
    affordable = REFITTING_PIXELS // (batch_size(lessons.side) * lessons.side**2)
    numbers = range(min(REFITTING_BATCHES, max(affordable, 1)))
    return torch.cat([resized(lessons(number)[0], side) for number in numbers])


def rank(network: ResNet, lessons: Lessons) -> Ranking:
    observed = anatomy.observe(network.eval(), _refitting_pictures(lessons, network.resolution))
    return anatomy.rank(network, (lessons(number)[0] for number in range(RANKING_BATCHES)), observed)


class Teacher:
    def __init__(self, network: ResNet, ranking: Ranking, lessons: Lessons, repeated: int) -> None:
        """The first `repeated` lessons are asked for again and again."""
        self.network, self._ranking, self._lessons, self._repeated = placed(network), ranking, lessons, repeated
        self._features: dict[int, Tensor] = {}  # by lesson
        self._observed = functools.lru_cache(maxsize=2)(self._observe)

    def _observe(self, side: int) -> tuple[Tensor, anatomy.Observed]:
        pictures = _refitting_pictures(self._lessons, side)
        return pictures, anatomy.observe(self.network, pictures)

    def child(self, shape: Shape) -> ResNet:
        if shape == self.network.shape:
            return copy.deepcopy(self.network)
        return inherit(self.network, self._ranking, shape, *self._observed(shape.resolution))

    @torch.no_grad()
    def answer(self, lesson: int, pictures: Tensor, pupil: Shape) -> tuple[Tensor, Tensor]:
        """Its logits, and those of its last features that a child of that shape inherits."""
        if (features := self._features.get(lesson)) is None:
            features = self.network.features(pictures)
            if lesson < self._repeated and len(self._features) * features.nbytes < KEPT_BYTES:
                self._features[lesson] = features
        logits = self.network.head(features).float()
        if pupil != self.network.shape:
            features = features[:, self._last_channels[: pupil.features]]
        return logits, features.float()

    @functools.cached_property
    def _last_channels(self) -> list[int]:
        return self._ranking.channels[list(links(self.network.shape))[-1].writes]
