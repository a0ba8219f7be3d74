"""A ResNet's sizes, how a config scales them, and what they cost. It needs no torch, and is quick."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from snugnet.errors import SnugnetError
from snugnet.optim.space import Config

BASELINES = {"resnet18": ((2, 2, 2, 2), False), "resnet34": ((3, 4, 6, 3), False), "resnet50": ((3, 4, 6, 3), True)}
WIDTHS = (64, 128, 256, 512)
EXPANSION, VECTOR = 4, 8
MAX_RESOLUTION, MAX_CLASSES = 1024, 100_000


class Layer(NamedTuple):
    inputs: int
    outputs: int
    size: int
    stride: int


class Block(NamedTuple):
    layers: list[Layer]
    shortcut: Layer | None


def batch_size(resolution: int) -> int:
    return 64 if resolution <= 64 else 32


def round_channels(channels: float) -> int:
    """Whole vectors: processors pad anything else up to them, and so take as long."""
    unit = VECTOR if channels < 32 else 2 * VECTOR
    return max(int(channels / unit + 0.5), 1) * unit


@dataclass(frozen=True)
class Shape:
    blocks: tuple[int, ...]  # in each stage
    bottleneck: bool
    widths: tuple[int, ...]
    stem: str  # "cifar" keeps the picture's size, and "imagenet" quarters it
    resolution: int
    classes: int
    inner: tuple[int, ...] = ()  # the channels inside each block; by default, its stage's width

    def __post_init__(self) -> None:
        bounds = [(self.resolution, MAX_RESOLUTION), (self.classes, MAX_CLASSES)]
        bounds += [*((count, 64) for count in self.blocks), *((width, 2048) for width in self.widths + self.inner)]
        is_sane = all(type(value) is int and 1 <= value <= most for value, most in bounds)
        is_whole = is_sane and len(self.blocks) == len(self.widths) == 4 and len(self.inner) in (0, sum(self.blocks))
        if not is_whole or self.stem not in ("cifar", "imagenet"):
            limits = f"at most {MAX_RESOLUTION} pixels and {MAX_CLASSES:,} classes"
            raise SnugnetError(f"{self} is not a ResNet that snugnet builds ({limits}).")

    @classmethod
    def named(cls, baseline: str, stem: str, resolution: int, classes: int) -> Shape:
        return cls(*BASELINES[baseline], WIDTHS, stem, resolution, classes)

    @classmethod
    def from_description(cls, about: dict[str, Any]) -> Shape:
        sizes: dict[str, Any] = {name: tuple(about[name]) for name in ("blocks", "widths", "inner") if name in about}
        return cls(**about | sizes)

    def scaled(self, config: Config) -> Shape:
        """Every stage alike, as in the paper."""
        blocks = list(self.blocks)
        for _ in range(sum(blocks) - max(int(config["depth"] * sum(blocks) + 0.5), len(blocks))):
            # From the stage that has kept the largest share, the later one first.
            blocks[max(range(len(blocks)), key=lambda i: ((blocks[i] - 1) / self.blocks[i], i))] -= 1
        widths = tuple(round_channels(width * config["width"]) for width in self.widths)
        return replace(self, blocks=tuple(blocks), widths=widths, resolution=config["resolution"], inner=())

    def keeping(self, blocks: Sequence[Sequence[int]]) -> Shape:
        """With only these blocks of each stage."""
        places = [sum(self.blocks[:stage]) + index for stage, kept in enumerate(blocks) for index in kept]
        inner = tuple(self.inner[place] for place in places) if self.inner else ()
        return replace(self, blocks=tuple(map(len, blocks)), inner=inner)

    @property
    def inner_widths(self) -> tuple[int, ...]:
        return self.inner or tuple(w for w, count in zip(self.widths, self.blocks, strict=True) for _ in range(count))

    @property
    def stem_layer(self) -> Layer:
        return Layer(3, self.widths[0], *((3, 1) if self.stem == "cifar" else (7, 2)))

    @property
    def features(self) -> int:
        return self.widths[-1] * (EXPANSION if self.bottleneck else 1)

    def stages(self) -> Iterator[list[Block]]:
        inputs, inner = self.widths[0], iter(self.inner_widths)
        for stage, (count, width) in enumerate(zip(self.blocks, self.widths, strict=True)):
            blocks, outputs = [], width * (EXPANSION if self.bottleneck else 1)
            for index in range(count):
                stride, mid = 2 if stage and not index else 1, next(inner)
                if self.bottleneck:
                    layers = [Layer(inputs, mid, 1, 1), Layer(mid, mid, 3, stride), Layer(mid, outputs, 1, 1)]
                else:
                    layers = [Layer(inputs, mid, 3, stride), Layer(mid, width, 3, 1)]
                blocks.append(
                    Block(layers, Layer(inputs, outputs, 1, stride) if stride > 1 or inputs != outputs else None)
                )
                inputs = outputs
            yield blocks


@functools.lru_cache(maxsize=2**16)
def cost(shape: Shape) -> dict[str, float]:
    """`bytes` are of float32 weights, and `memory` of the most activations alive at once for one picture."""
    params = macs = memory = 0

    def count(layer: Layer, side: int, held: int) -> int:
        nonlocal params, macs, memory
        made, weights = -(-side // layer.stride), layer.inputs * layer.outputs * layer.size**2
        params, macs = params + weights + 2 * layer.outputs, macs + weights * made**2
        memory = max(memory, held + layer.inputs * side**2 + layer.outputs * made**2)
        return made

    side = count(shape.stem_layer, shape.resolution, 0)
    if shape.stem == "imagenet":
        pooled = -(-side // 2)
        side, memory = pooled, max(memory, shape.widths[0] * (side**2 + pooled**2))
    for layers, shortcut in (block for stage in shape.stages() for block in stage):
        entry = side
        for layer in layers:
            side = count(layer, side, 0 if layer is layers[0] else layers[0].inputs * entry**2)
        if shortcut:
            count(shortcut, entry, shortcut.outputs * side**2)
    params += (shape.features + 1) * shape.classes
    return {"macs": macs + shape.features * shape.classes, "params": params, "bytes": 4 * params, "memory": 4 * memory}
