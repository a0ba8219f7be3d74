"""A trained demosaicer, and its file."""

import functools
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from snugnet import model_file
from snugnet.bayer.architecture import Architecture
from snugnet.bayer.paper import PaperArchitecture
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError, suggest
from snugnet.files import PathLike, write_atomically

SHIPPED = ("fast", "default", "best")
FAMILIES: dict[str, type[Architecture | PaperArchitecture]] = {"edge": Architecture, "paper": PaperArchitecture}


@dataclass(frozen=True, eq=False)
class Model:
    """A trained demosaicing network."""

    architecture: Architecture | PaperArchitecture
    weights: dict[str, Array] = field(repr=False)  # by layer, float32
    ranges: dict[str, Array] = field(repr=False)  # for the kernel: each channel's largest value on extreme input
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # how it was made

    @property
    def params(self) -> int:
        return self.architecture.params

    @property
    def macs_per_pixel(self) -> float:
        return self.architecture.macs_per_pixel

    @property
    def family(self) -> str:
        return next(name for name, kind in FAMILIES.items() if isinstance(self.architecture, kind))

    @property
    def edge(self) -> Architecture:
        """The architecture, for what needs the fused kernel."""
        if not isinstance(self.architecture, Architecture):
            raise SnugnetError("Only networks of the edge space run on the fused kernel. Export this one as ONNX.")
        return self.architecture

    def encode(self) -> bytes:
        tensors = {f"{kind}/{name}": a for kind in ("weights", "ranges") for name, a in getattr(self, kind).items()}
        about = {"architecture": asdict(self.architecture), "training": self.training}
        return model_file.encode(self.family, about, tensors)

    def save(self, path: PathLike) -> None:
        write_atomically(Path(path), self.encode())


def load_model(model: PathLike | Model = "default") -> Model:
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
    with model_file.opened(path) as (about, file):
        if about["family"] == "resnet":
            raise SnugnetError(f"{path} is a classifier, not a demosaicing model. Open it with load_classifier.")
        architecture = FAMILIES[about["family"]](**about["architecture"])
        kinds = architecture.shapes
        held = model_file.tensors(about, file, {f"{k}/{name}": kinds[k][name] for k in kinds for name in kinds[k]})
        weights, ranges = ({name: held[f"{kind}/{name}"] for name in kinds[kind]} for kind in ("weights", "ranges"))
        return Model(architecture, weights, ranges, about["training"])
