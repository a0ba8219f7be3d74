"""A smaller ResNet from a trained one: its most useful blocks and channels, refitted to stand in for the rest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import Shape
from snugnet.training.loop import mixed_precision, placed, seeded

FITTED_ROWS = 6000
RIDGE = 0.02


@dataclass(frozen=True)
class Link:
    """A convolution and its batch norm. Layers that are added together share one group of channels."""

    convolution: str
    norm: str
    reads: str | None
    writes: str


def _links(network: ResNet, blocks: list[list[int]]) -> Iterator[Link]:
    stream = "stem"
    yield Link("conv1", "bn1", None, stream)
    for number, (stage, kept) in enumerate(zip(network.shape.stages(), blocks, strict=True), 1):
        for index in kept:
            name, block = f"layer{number}.{index}", stage[index]
            groups = [stream, *(f"{name}/{i}" for i in range(1, len(block.layers))), name if block.shortcut else stream]
            for i in range(1, len(groups)):
                yield Link(f"{name}.conv{i}", f"{name}.bn{i}", groups[i - 1], groups[i])
            if block.shortcut:
                yield Link(f"{name}.downsample.0", f"{name}.downsample.1", stream, name)
            stream = groups[-1]


def _all_blocks(shape: Shape) -> list[list[int]]:
    return [list(range(count)) for count in shape.blocks]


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


def _strongest(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True)[:count].sort().values


def _rows(x: Tensor) -> Tensor:
    """The channels at some positions of a batch: the same positions for any network at one resolution."""
    rows = x.permute(0, 2, 3, 1).flatten(0, 2)
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:FITTED_ROWS]]


def _mixing(have: Tensor, want: Tensor, kept: Tensor) -> Tensor:
    """The matrix that best makes the parent's channels from the child's, held near a plain selection."""
    have, want = (x.float() - x.float().mean(0) for x in (have, want))
    gram = have.T @ have
    ridge = RIDGE * gram.diagonal().mean() + 1e-6
    identity = torch.eye(want.shape[1], device=want.device)[kept]
    return torch.linalg.solve(gram + ridge * identity[:, kept], have.T @ want + ridge * identity)


@torch.no_grad()
def inherit(parent: ResNet, scores: dict[str, Tensor], shape: Shape, pictures: Tensor) -> ResNet:
    """`pictures`, at the child's resolution, are what the child's layers are refitted on."""
    child = placed(seeded(0, lambda: ResNet(shape, parent.classes)))
    if shape == parent.shape:
        child.load_state_dict(parent.state_dict())
        return child.eval()
    last_norm, blocks = "bn3" if shape.bottleneck else "bn2", []
    for number, (had, count) in enumerate(zip(parent.shape.blocks, shape.blocks, strict=True), 1):
        worth = [torch.inf, *(scores[f"layer{number}.{index}.{last_norm}"].sum().item() for index in range(1, had))]
        blocks.append(_strongest(torch.tensor(worth), count).tolist())  # a stage's first block changes its size
    pairs = list(zip(_links(parent, blocks), _links(child, _all_blocks(shape)), strict=True))
    theirs, ours = dict(parent.named_modules()), dict(child.named_modules())
    kept = {
        link.writes: _strongest(
            torch.stack([scores[other.norm] for other, _ in pairs if other.writes == link.writes]).sum(0),
            ours[own.norm].num_features,
        )
        for link, own in pairs
    }
    wanted: dict[str, Tensor] = {}

    def record(link: Link) -> Callable[[nn.Module, tuple[Tensor]], None]:
        return lambda _, inputs: wanted.update({link.convolution: _rows(inputs[0])})

    def refit(link: Link) -> Callable[[nn.Conv2d, tuple[Tensor]], None]:
        def hook(convolution: nn.Conv2d, inputs: tuple[Tensor]) -> None:
            weight = theirs[link.convolution].weight[kept[link.writes]]
            with torch.autocast(weight.device.type, enabled=False):
                if link.reads:
                    mixing = _mixing(_rows(inputs[0]), wanted.pop(link.convolution), kept[link.reads])
                    weight = torch.einsum("oihw,ji->ojhw", weight, mixing)
            convolution.weight.copy_(weight)

        return hook

    # One pass of the child fits each layer to what the layers before it really give, and sets the norms' statistics.
    hooks = [theirs[link.convolution].register_forward_pre_hook(record(link)) for link, _ in pairs]
    for link, own in pairs:
        hooks.append(ours[own.convolution].register_forward_pre_hook(refit(link)))
        norm = ours[own.norm]
        norm.weight.copy_(theirs[link.norm].weight[kept[link.writes]])
        norm.bias.copy_(theirs[link.norm].bias[kept[link.writes]])
        norm.momentum = 1.0
    try:
        with mixed_precision(pictures.device):
            want, have = _rows(parent.features(pictures)), _rows(child.train().features(pictures))
    finally:
        for hook in hooks:
            hook.remove()
    for _, own in pairs:
        ours[own.norm].momentum = theirs["bn1"].momentum
    child.fc.weight.copy_(parent.fc.weight @ _mixing(have, want, kept[pairs[-1][0].writes]).T)
    child.fc.bias.copy_(parent.fc(want.float().mean(0)) - child.fc.weight @ have.float().mean(0))
    return child.eval()
