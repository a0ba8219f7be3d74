"""The demosaicing search: a space, a cost and an evaluate."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from snugnet.bayer.architecture import Architecture
from snugnet.bayer.crops import WorstCrops
from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import sample
from snugnet.bayer.protocols import bilinear
from snugnet.errors import SnugnetError, needs_extra
from snugnet.optim.evaluation import current_trial
from snugnet.optim.space import Config, Int
from snugnet.raw.pictures import find_pictures
from snugnet.tasks.demosaic.data import Pictures, load_pictures
from snugnet.tasks.latency import LatencyPredictor, time_call, time_on_board

SPACE = {"stages": Int(1, 4), "width": Int(4, 32, step=2), "gates": Int(4, 32, step=2), "depth": Int(0, 2)}
PROBES = [
    dict(zip(SPACE, sizes, strict=True)) for sizes in ((1, 4, 4, 0), (1, 16, 8, 1), (2, 8, 12, 0), (2, 24, 24, 1))
]
MODEL_FILE = "model.snug"


def cost(config: Config) -> dict[str, float]:
    """`macs` are per pixel."""
    architecture = Architecture(**config)
    return {"macs": architecture.macs_per_pixel, "params": architecture.params}


@dataclass(frozen=True)
class DemosaicTask:
    """It holds settings only, so that it can be sent to a worker and stored with a run."""

    pictures: Path | None  # None for generated scenes
    steps: int

    def describe(self) -> dict[str, Any]:
        about = {"task": "demosaic", "steps": self.steps, "pictures": self.pictures and str(self.pictures)}
        if self.pictures:
            listing = [
                (path.relative_to(self.pictures).as_posix(), path.stat().st_size)
                for path in find_pictures(self.pictures)
            ]
            about["picture list"] = f"{len(listing)} files, {hashlib.sha256(repr(listing).encode()).hexdigest()[:12]}"
        return about

    @classmethod
    def from_description(cls, about: dict[str, Any]) -> "DemosaicTask":
        if about.get("task") != "demosaic":
            raise SnugnetError("This run is not a demosaicing search, so snugnet does not know how to train it.")
        return cls(about["pictures"] and Path(about["pictures"]), about["steps"])

    def load(self, steps: int) -> Pictures:
        """A longer training gets more generated scenes."""
        return load_pictures(self.pictures, int(np.clip(steps // 100, 96, 400)))

    def train(self, config: Config, seed: int, steps: int, **options: Any) -> tuple[Model, dict[str, float]]:
        """A model and its scores on the held-out pictures. `options` go to the recipe."""
        with needs_extra("train"):
            from snugnet.tasks.demosaic import recipe

        pictures = self.load(steps)
        network = recipe.train(Architecture(**config), pictures, steps, seed, **options)
        scores = recipe.validate(network, pictures.held_out)
        record = {"steps": steps, "seed": seed, "held_out_cpsnr": round(scores["cpsnr"], 3)}
        return network.to_model(record), scores

    def evaluate(self, config: Config, seed: int) -> dict[str, float]:
        model, scores = self.train(config, seed, self.steps)
        model.save(current_trial().folder / MODEL_FILE)
        self._crops(model).save(current_trial().folder / "crops.png")
        return scores

    def _crops(self, model: Model) -> Image.Image:
        from snugnet.tasks.demosaic.network import EdgeNetwork  # the kernel would have to be compiled first

        network, crops = EdgeNetwork.from_model(model), WorstCrops()
        for truth in self.load(self.steps).held_out:
            crops.add(truth, [bilinear(sample(truth), "RGGB"), network.demosaic(sample(truth))])
        return crops.sheet()


@dataclass(frozen=True)
class Timer:
    """Times an untrained network on a 14-bit frame: here, or by the user's command on their board."""

    width: int
    height: int
    command: str | None

    def describe(self) -> dict[str, Any]:
        return {"latency of": asdict(self)}

    def __call__(self, config: Config) -> float:
        architecture, rng = Architecture(**config), np.random.default_rng(0)
        weights = {
            layer.name: rng.normal(0, 0.1, layer.weight_shape).astype(np.float32) for layer in architecture.layers
        }
        model = Model(architecture, weights, {layer.name: np.ones(layer.channels) for layer in architecture.layers})
        if self.command:
            from snugnet.bayer.onnx_graph import to_onnx

            with tempfile.TemporaryDirectory() as folder:
                exported = Path(folder) / "model.onnx"
                exported.write_bytes(to_onnx(model, linear=True))
                return time_on_board(self.command, exported)
        frame = rng.integers(2**14, size=(self.height, self.width), dtype=np.uint16)
        return time_call(lambda: demosaic(frame, "RGGB", model=model, white=2**14 - 1, gains=(2, 1, 1.5)))

    def cost_and_measure(self, store: Path | None) -> tuple[Callable[[Config], dict[str, float]], ...]:
        def features(config: Config) -> list[float]:
            architecture = Architecture(**config)
            return [1, architecture.params, sum(layer.channels for layer in architecture.layers)]

        latency = LatencyPredictor(features, self, PROBES, store)
        return lambda config: cost(config) | {"latency": latency.predict(config)}, lambda config: {
            "latency": latency.measure(config)
        }
