"""The model file: safetensors, with the architecture and a format version in its metadata."""

import functools
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from snugnet.bayer.architecture import Architecture
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError, suggest
from snugnet.files import PathLike, write_atomically

FORMAT = 1
SHIPPED = ("fast", "default", "best")


@dataclass(frozen=True, eq=False)
class Model:
    """A trained demosaicing network."""

    architecture: Architecture
    weights: dict[str, Array] = field(repr=False)  # by layer, float32
    ranges: dict[str, Array] = field(repr=False)  # by layer, each channel's largest value on extreme input
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # how it was made

    @property
    def params(self) -> int:
        return self.architecture.params

    @property
    def macs_per_pixel(self) -> float:
        return self.architecture.macs_per_pixel

    def save(self, path: PathLike) -> None:
        tensors = {
            f"{kind}/{name}": np.ascontiguousarray(array, np.float32)
            for kind in ("weights", "ranges")
            for name, array in getattr(self, kind).items()
        }
        about = {
            "format": FORMAT,
            "family": "edge",
            "architecture": asdict(self.architecture),
            "training": self.training,
        }
        write_atomically(Path(path), safetensors.numpy.save(tensors, {"snugnet": json.dumps(about)}))


def load_model(model: "PathLike | Model" = "default") -> Model:
    """A shipped model ("fast", "default" or "best") or a model file.

    >>> load_model("fast").params < load_model("best").params
    True
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | Path) and not hasattr(model, "__fspath__"):
        raise SnugnetError(f"model must be a name, a path or a loaded model, not {model!r}.")
    path = Path(__file__).parent / "models" / f"{model}.snug" if model in SHIPPED else Path(model).expanduser()
    if not path.is_file():
        raise SnugnetError(
            f"There is no model file or shipped model called {str(model)!r}. {suggest(str(model), SHIPPED)}"
        )
    status = path.stat()
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=16)
def _read(path: Path, _version: tuple[int, ...]) -> Model:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {})["snugnet"])
            if about["format"] > FORMAT:
                raise SnugnetError(f"{path} has format {about['format']}, which needs a later snugnet.")
            architecture = Architecture(**about["architecture"])
            weights, ranges = (
                {layer.name: file.get_tensor(f"{kind}/{layer.name}") for layer in architecture.layers}
                for kind in ("weights", "ranges")
            )
        for layer in architecture.layers:
            weight, extent = weights[layer.name], ranges[layer.name]
            if (weight.shape, extent.shape) != (layer.weight_shape, (layer.channels,)):
                raise ValueError(f"{layer.name} has the wrong shape")
            if not (np.isfinite(weight).all() and np.isfinite(extent).all()):
                raise ValueError(f"{layer.name} holds values that are not finite")
        return Model(architecture, weights, ranges, about["training"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SnugnetError(f"{path} is not a snugnet demosaicing model, or is damaged ({error!r}).") from error
