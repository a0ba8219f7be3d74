"""The demosaicing searches: a space, a cost and an evaluate each."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from snugnet.bayer import metrics
from snugnet.bayer.architecture import Architecture
from snugnet.bayer.crops import WorstCrops
from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.model import Model
from snugnet.bayer.paper import PaperArchitecture
from snugnet.bayer.patterns import Array, sample
from snugnet.bayer.protocols import bilinear
from snugnet.errors import needs_extra
from snugnet.onnx_runtime import runtime
from snugnet.optim.evaluation import current_trial
from snugnet.optim.problem import Metrics
from snugnet.optim.space import Choice, Config, Float, Int, Variable
from snugnet.raw.pictures import fingerprint
from snugnet.tasks.base import Task
from snugnet.tasks.demosaic.data import Pictures, load_pictures

Trained = tuple[Model, Callable[[Array], Array]]  # with a way to demosaic 8-bit RGGB that needs no compiling


@dataclass(frozen=True)
class DemosaicTask(Task):
    pictures: Path | None  # None for generated scenes
    steps: int

    quality = "cpsnr"
    family: ClassVar[str]
    space: ClassVar[dict[str, Variable]]
    probes: ClassVar[list[tuple[Any, ...]]]  # networks to time first

    @abstractmethod
    def architecture(self, config: Config) -> Architecture | PaperArchitecture: ...

    @abstractmethod
    def load(self, steps: int) -> Pictures: ...

    @abstractmethod
    def _fit(self, config: Config, seed: int, steps: int, **options: Any) -> Trained: ...

    def cost(self, config: Config) -> Metrics:
        """`macs` are per pixel, and `bytes` are of float32 weights."""
        built = self.architecture(config)
        return {"params": built.params, "macs": built.macs_per_pixel, "bytes": 4 * built.params, "memory": built.memory}

    def describe(self) -> dict[str, Any]:
        folder = self.pictures
        about = {"task": "demosaic", "family": self.family, "steps": self.steps, "pictures": folder and str(folder)}
        return about | ({"picture list": fingerprint(folder)} if folder else {})

    def train(
        self, config: Config, seed: int, steps: int, crops: WorstCrops | None = None, **options: Any
    ) -> tuple[bytes, Metrics]:
        with needs_extra("train"):
            model, run = self._fit(config, seed, steps, **self.rates | options)
        scores = []
        for truth in self.load(steps).held_out:
            estimate = run(sample(truth))
            scores.append(metrics.cpsnr(truth, estimate))
            if crops:
                crops.add(truth, [bilinear(sample(truth), "RGGB"), estimate])
        mean = float(np.mean(scores))
        record = {"steps": steps, "seed": seed, "held_out_cpsnr": round(mean, 3)}
        return replace(model, training=record).encode(), {"cpsnr": mean, "cpsnr_error": metrics.standard_error(scores)}

    def evaluate(self, config: Config, seed: int, **options: Any) -> Metrics:
        crops = WorstCrops()
        scores = super().evaluate(config, seed, crops=crops, **options)
        crops.sheet().save(current_trial().folder / "crops.png")
        return scores


class EdgeTask(DemosaicTask):
    family = "edge"
    space: ClassVar = {
        "stages": Int(1, 4),
        "width": Int(4, 32, step=2),
        "gates": Int(4, 32, step=2),
        "depth": Int(0, 2),
    }
    probes: ClassVar = [(1, 4, 4, 0), (1, 16, 8, 1), (2, 8, 12, 0), (2, 24, 24, 1)]

    @property
    def full_steps(self) -> int:
        return 20_000

    @property
    def rates(self) -> Metrics:
        return {"learning_rate": 0.008, "l2": 0.03}

    def architecture(self, config: Config) -> Architecture:
        return Architecture(**config)

    def load(self, steps: int) -> Pictures:
        """A longer training gets more generated scenes."""
        return load_pictures(self.pictures, int(np.clip(steps // 100, 96, 400)))

    def _fit(self, config: Config, seed: int, steps: int, **options: Any) -> Trained:
        from snugnet.tasks.demosaic import recipe

        network = recipe.train(self.architecture(config), self.load(steps), steps, seed, **options)
        return network.to_model(), network.demosaic


class PaperTask(DemosaicTask):
    family = "paper"
    space: ClassVar = {
        "kind": Choice(["separable", "standard"]),
        "filters": Choice([16, 32, 64, 128, 256]),
        "blocks": Int(3, 7, step=2),
        "skip": Int(1, 2),
        "schedule": Choice(["cosine", "fixed"]),
    }
    probes: ClassVar = [
        ("separable", 16, 3, 1),
        ("standard", 16, 5, 1),
        ("separable", 64, 3, 1),
        ("standard", 32, 3, 1),
    ]

    @property
    def full_steps(self) -> int:
        return 100_000

    @property
    def rates(self) -> Metrics:
        return {"learning_rate": 1e-4, "l2": 1e-8}

    def tunable(self) -> dict[str, Float]:
        return {"learning_rate": Float(1e-5, 3e-2, log=True), "l2": Float(1e-10, 1e-4, log=True)}

    def architecture(self, config: Config) -> PaperArchitecture:
        return PaperArchitecture(**{name: value for name, value in config.items() if name != "schedule"})

    def cost(self, config: Config) -> Metrics:
        return {"paper_count": self.architecture(config).paper_count} | super().cost(config)

    def load(self, steps: int) -> Pictures:
        return load_pictures(self.pictures, 0 if self.pictures else 400)

    def _fit(self, config: Config, seed: int, steps: int, **options: Any) -> Trained:
        import torch

        from snugnet.tasks.demosaic import paper_recipe

        runtime()  # it scores the network, so its absence must not wait for the end of training
        options["schedule"] = config.get("schedule", "fixed")
        model = paper_recipe.train(self.architecture(config), self.load(steps), steps, seed, **options).to_model()
        return model, functools.partial(demosaic, pattern="RGGB", model=model, threads=torch.get_num_threads())


SPACES: dict[str, type[EdgeTask | PaperTask]] = {"edge": EdgeTask, "paper": PaperTask}
