"""What a trained ResNet's layers give, and which of its blocks and channels matter most."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import Shape
from snugnet.training.loop import mixed_precision

ROWS = 8192
Observed = dict[str, Tensor]  # by module, its output at `positions`


@dataclass(frozen=True)
class Link:
    """A convolution and its batch norm. Layers that are added together share one group of channels."""

    convolution: str
    norm: str
    reads: str | None
    writes: str
    makes: tuple[str, ...]  # the modules whose sum the next ReLU takes; none for a shortcut
    joins: str | None = None  # the shortcut that is added to it


def links(shape: Shape, blocks: Sequence[Sequence[int]] = ()) -> Iterator[Link]:
    """Of all blocks, or of some in each stage: each of those then also makes what the dropped ones after it did."""
    stream = "stem"
    yield Link("conv1", "bn1", None, stream, ("bn1",))
    for number, (stage, kept) in enumerate(zip(shape.stages(), blocks or map(range, shape.blocks), strict=True), 1):
        for index, following in zip(kept, [*kept[1:], len(stage)], strict=True):
            name, last, reads = f"layer{number}.{index}", len(stage[index].layers), stream
            if stage[index].shortcut:
                yield Link(f"{name}.downsample.0", f"{name}.downsample.1", stream, name, ())
                stream = name
            for i in range(1, last):
                yield Link(f"{name}.conv{i}", f"{name}.bn{i}", reads, f"{name}/{i}", (f"{name}.bn{i}",))
                reads = f"{name}/{i}"
            makes = tuple(f"layer{number}.{following - 1}.{part}" for part in (f"bn{last}", "downsample"))
            yield Link(f"{name}.conv{last}", f"{name}.bn{last}", reads, stream, makes, f"{name}.downsample")


def positions(count: int, height: int, width: int) -> tuple[Tensor, ...]:
    """Some pictures, rows and columns of a batch: the same for any network at one resolution."""
    chosen = torch.randperm(count * height * width, generator=torch.Generator().manual_seed(0))[:ROWS]
    return chosen // (height * width), chosen // width % height, chosen % width


def rows(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)[positions(len(x), *x.shape[2:])]


@torch.no_grad()
def observe(network: ResNet, pictures: Tensor) -> Observed:
    observed: Observed = {}
    hooks = [
        module.register_forward_hook(lambda _, __, made, name=name: observed.update({name: rows(made)}))
        for name, module in network.named_modules()
        if isinstance(module, nn.BatchNorm2d) or name.endswith("downsample")
    ]
    try:
        with mixed_precision(pictures.device):
            observed["features"] = rows(network.features(pictures))
    finally:
        for hook in hooks:
            hook.remove()
    return observed


def before_relu(link: Link, observed: Observed) -> Tensor:
    return torch.stack([observed[name].float() for name in link.makes or [link.norm]]).sum(0)


def importance(network: ResNet, batches: Iterable[tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
    """By batch norm, how much the loss would change without each channel, to first order (Molchanov 2019)."""
    norms = {name: module for name, module in network.named_modules() if isinstance(module, nn.BatchNorm2d)}
    scores = {name: torch.zeros_like(norm.weight) for name, norm in norms.items()}
    for pictures, labels in batches:
        with mixed_precision(pictures.device):
            loss = functional.cross_entropy(network(pictures), labels)
        gradients = iter(torch.autograd.grad(loss, [p for norm in norms.values() for p in (norm.weight, norm.bias)]))
        for name, norm in norms.items():
            scores[name] += (norm.weight * next(gradients) + norm.bias * next(gradients)).detach().square()
    return scores


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    blocks: list[list[int]]  # by stage
    channels: dict[str, Tensor]  # by group

    @classmethod
    def of(cls, shape: Shape, scores: dict[str, Tensor], observed: Observed) -> "Ranking":
        every, blocks, channels = list(links(shape)), [], {}
        for number in range(1, len(shape.blocks) + 1):
            worth = [scores[link.norm].sum() for link in every if link.joins and link.norm.startswith(f"layer{number}")]
            later = sorted(range(1, len(worth)), key=lambda index: -worth[index].item())
            blocks.append([0, *later])  # a stage's first block changes its size
        for group in dict.fromkeys(link.writes for link in every):
            writers = [link for link in every if link.writes == group]
            values = torch.cat([before_relu(link, observed)[: ROWS // len(writers)] for link in writers if link.makes])
            channels[group] = _least_redundant(values.relu(), torch.stack([scores[w.norm] for w in writers]).sum(0))
        return cls(blocks, channels)


def _least_redundant(values: Tensor, scores: Tensor) -> Tensor:
    """Each next channel is the one that predicts the most of what those before it cannot, weighed by importance."""
    weighted = (values - values.mean(0)) / (values.std(0) + 1e-4) * (scores / (scores.max() + 1e-30)).sqrt()
    left, order = (weighted.T @ weighted).cpu(), []
    floor, is_taken = 1e-3 * left.diagonal().mean() + 1e-12, torch.zeros(len(left), dtype=torch.bool)
    for _ in range(len(left)):
        gains = left.norm(dim=1).square() / (left.diagonal().abs() + floor)
        order.append(best := int(gains.masked_fill(is_taken, -1).argmax()))
        is_taken[best], row = True, left[best].clone()
        left.addr_(row, row, alpha=-1 / float(row[best].abs() + 1e-3 * floor))
    return torch.tensor(order)
