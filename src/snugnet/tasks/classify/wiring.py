"""Which layers of a ResNet read and write which group of channels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snugnet.tasks.classify.shape import Shape


class Link(NamedTuple):
    """A convolution and its batch norm. Layers that are added together share one group of channels."""

    convolution: str
    norm: str
    reads: str | None
    writes: str
    channels: int  # that it writes
    makes: tuple[str, ...]  # the modules whose sum the next ReLU takes; none for a shortcut
    joins: str | None = None  # the shortcut that is added to it


def links(shape: Shape, blocks: Sequence[Sequence[int]] = ()) -> Iterator[Link]:
    """Of all blocks, or of some in each stage: each of those then also makes what the dropped ones after it did."""
    stream = "stem"
    yield Link("conv1", "bn1", None, stream, shape.widths[0], ("bn1",))
    for number, (stage, kept) in enumerate(zip(shape.stages(), blocks or map(range, shape.blocks), strict=True), 1):
        for index, following in zip(kept, [*kept[1:], len(stage)], strict=True):
            name, (layers, shortcut), reads = f"layer{number}.{index}", stage[index], stream
            if shortcut:
                yield Link(f"{name}.downsample.0", f"{name}.downsample.1", stream, name, shortcut.outputs, ())
                stream = name
            for i, layer in enumerate(layers[:-1], 1):
                yield Link(f"{name}.conv{i}", f"{name}.bn{i}", reads, f"{name}/{i}", layer.outputs, (f"{name}.bn{i}",))
                reads = f"{name}/{i}"
            last, outputs = len(layers), layers[-1].outputs
            makes = tuple(f"layer{number}.{following - 1}.{part}" for part in (f"bn{last}", "downsample"))
            yield Link(f"{name}.conv{last}", f"{name}.bn{last}", reads, stream, outputs, makes, f"{name}.downsample")
