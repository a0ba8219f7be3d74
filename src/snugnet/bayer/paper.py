"""The networks of "Deep Demosaicing for Edge Implementation", as layers that PyTorch and ONNX each interpret.

They work at full resolution, from a mosaic whose missing values are zero.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from snugnet.errors import SnugnetError

INPUT = "input"
TILE = 256  # the side of what ONNX Runtime is given at a time
KINDS = ("separable", "standard", "dmcnn", "dmcnn-vd")


@dataclass(frozen=True)
class Convolution:
    name: str
    inputs: int
    channels: int
    size: int
    groups: int = 1
    bias: bool = False
    norm: bool = False
    activation: Literal["Selu", "Relu"] | None = None
    skip: str | None = None  # the earlier layer that is added to this one's result

    @property
    def weight_shape(self) -> tuple[int, int, int, int]:
        return self.channels, self.inputs // self.groups, self.size, self.size


@dataclass(frozen=True)
class PaperArchitecture:
    kind: str
    filters: int = 64
    blocks: int = 1
    skip: int = 1  # blocks that a skip connection spans

    def __post_init__(self) -> None:
        sizes = {"filters": 512, "blocks": 64, "skip": 64}
        if self.kind not in KINDS:
            raise SnugnetError(f"{self}: the kinds are {', '.join(KINDS)}.")
        for name, most in sizes.items():
            if type(getattr(self, name)) is not int or not 1 <= getattr(self, name) <= most:
                raise SnugnetError(f"{self}: {name} must be from 1 to {most}.")

    @cached_property
    def layers(self) -> list[Convolution]:
        wide = self.filters
        if self.kind == "dmcnn":
            return [
                Convolution("features", 3, 128, 9, bias=True, activation="Relu"),
                Convolution("mapping", 128, 64, 1, bias=True, activation="Relu"),
                Convolution("output", 64, 3, 5, bias=True),
            ]
        if self.kind == "dmcnn-vd":
            hidden = [
                Convolution(f"block{block}", wide if block else 3, wide, 3, bias=True, norm=True, activation="Selu")
                for block in range(self.blocks)
            ]
            return [*hidden, Convolution("output", wide, 3, 3, bias=True, skip=INPUT)]
        layers, skipped_from = [Convolution("stem", 3, wide, 3)], "stem"
        for block in range(self.blocks):
            if self.kind == "separable":
                layers.append(Convolution(f"depthwise{block}", wide, wide, 3, groups=wide))
            size = 1 if self.kind == "separable" else 3
            layers.append(Convolution(f"mix{block}", wide, wide, size, bias=True, norm=True, activation="Selu"))
            skip = skipped_from if (block + 1) % self.skip == 0 or block + 1 == self.blocks else None
            layers.append(Convolution(f"block{block}", wide, wide, 1, norm=True, activation="Selu", skip=skip))
            skipped_from = layers[-1].name if skip else skipped_from
        return [*layers, Convolution("head", wide, 3, 3, bias=True), Convolution("output", 3, 3, 1, bias=True)]

    @property
    def shapes(self) -> dict[str, dict[str, tuple[int, ...]]]:
        """What a model file holds. Batch norms are folded in, which gives every layer a bias."""
        biases: dict[str, tuple[int, ...]] = {f"{layer.name}.bias": (layer.channels,) for layer in self.layers}
        return {"weights": {layer.name: layer.weight_shape for layer in self.layers} | biases, "ranges": {}}

    @property
    def macs_per_pixel(self) -> int:
        return sum(math.prod(layer.weight_shape) for layer in self.layers)

    @property
    def params(self) -> int:
        """Those that are trained."""
        return self.macs_per_pixel + sum(layer.channels * (layer.bias + 2 * layer.norm) for layer in self.layers)

    @property
    def paper_count(self) -> int:
        """As Table 1 counts: with each batch norm's running mean and variance."""
        return self.params + sum(2 * layer.channels * layer.norm for layer in self.layers)

    @property
    def channels(self) -> int:
        return sum(layer.channels for layer in self.layers)

    @property
    def memory(self) -> int:
        """The bytes of activations that one thread holds: a tile's input, output and skip in the widest layer."""
        return 3 * 4 * max(layer.channels for layer in self.layers) * (TILE + 4 * self.radius) ** 2

    @property
    def radius(self) -> int:
        """In 2 x 2 cells."""
        return math.ceil(sum(layer.size // 2 for layer in self.layers) / 2)
