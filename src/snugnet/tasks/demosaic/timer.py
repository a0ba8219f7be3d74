"""A demosaicer's latency on a 14-bit frame."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from snugnet import onnx_runtime
from snugnet.bayer import kernel
from snugnet.bayer.demosaic import check_size, demosaic
from snugnet.bayer.model import Model
from snugnet.optim.space import Config
from snugnet.tasks.demosaic.task import DemosaicTask
from snugnet.tasks.latency import Timer


@dataclass(frozen=True)
class DemosaicTimer(Timer):
    task: DemosaicTask
    width: int
    height: int

    def __post_init__(self) -> None:
        check_size(self.height, self.width)

    def _untrained(self, config: Config) -> Model:
        architecture, rng = self.task.architecture(config), np.random.default_rng(0)
        shapes = architecture.shapes
        weights = {
            name: rng.normal(0, np.prod(shape[1:]) ** -0.5 / 2, shape).astype(np.float32)
            for name, shape in shapes["weights"].items()
        }
        return Model(architecture, weights, {name: np.ones(shape) for name, shape in shapes["ranges"].items()})

    def onnx(self, config: Config) -> bytes:
        from snugnet.bayer.onnx_graph import to_onnx

        return to_onnx(self._untrained(config), linear=True)

    def call(self, config: Config) -> Callable[[], object]:
        frame = np.random.default_rng(0).integers(2**14, size=(self.height, self.width), dtype=np.uint16)
        model = self._untrained(config)
        return functools.partial(demosaic, frame, "RGGB", model=model, white=2**14 - 1, gains=(2, 1, 1.5))

    def engine(self) -> str:
        return kernel.identity() if kernel.runs(self.task.family) else onnx_runtime.identity()

    def features(self, config: Config) -> list[float]:
        architecture = self.task.architecture(config)
        return [1, architecture.params, architecture.channels]

    def probes(self) -> list[Config]:
        return [dict(zip(self.task.space, sizes, strict=False)) for sizes in self.task.probes]
