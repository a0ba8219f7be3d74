"""A classifier's latency on one picture, under ONNX Runtime."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from snugnet import onnx_runtime
from snugnet.errors import needs_extra
from snugnet.machine import cores
from snugnet.optim.space import Config
from snugnet.tasks.classify.shape import Shape, cost
from snugnet.tasks.latency import Timer


def one_picture(graph: bytes, side: int) -> Callable[[], object]:
    feed = {"pictures": np.random.default_rng(0).random((1, 3, side, side), np.float32)}
    return functools.partial(onnx_runtime.open_session(graph, cores()).run, None, feed)


@dataclass(frozen=True)
class ClassifyTimer(Timer):
    baseline: Shape
    scaled: Callable[[Config], Shape] = field(repr=False)

    def onnx(self, config: Config) -> bytes:
        with needs_extra("train"):
            from snugnet.tasks.classify.export import to_onnx
            from snugnet.tasks.classify.resnet import ResNet

            return to_onnx(ResNet(self.scaled(config)))

    def call(self, config: Config) -> Callable[[], object]:
        return one_picture(self.onnx(config), config["resolution"])

    def engine(self) -> str:
        return onnx_runtime.identity()

    def features(self, config: Config) -> list[float]:
        shape = self.scaled(config)
        return [sum(shape.blocks), cost(shape)["macs"], cost(shape)["params"]]

    def probes(self) -> list[Config]:
        side = self.baseline.resolution
        sizes = ((0.25, 0.25, side), (0.25, 1, side // 2), (1, 0.25, side // 2), (0.5, 0.75, side))
        return [dict(zip(("depth", "width", "resolution"), values, strict=True)) for values in sizes]
