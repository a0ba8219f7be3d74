"""What a trained ResNet's layers give, and which of its blocks and channels matter most."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.scaling import Ranking
from snugnet.tasks.classify.shape import VECTOR
from snugnet.tasks.classify.wiring import Link, links
from snugnet.training.loop import mixed_precision

SOFTENING = 2.0  # of the logits, so that pictures that are classed surely count too
ROWS = 8192
Observed = dict[str, Tensor]  # by module, its output at `positions`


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


def rank(network: ResNet, batches: Iterable[Tensor], observed: Observed) -> Ranking:
    every, scores, channels, losses = list(links(network.shape)), _importance(network, batches), {}, {}
    for group in dict.fromkeys(link.writes for link in every):
        writers = [link for link in every if link.writes == group]
        values = torch.cat([before_relu(link, observed)[: ROWS // len(writers)] for link in writers if link.makes])
        channels[group], losses[group] = _least_redundant(values.relu(), scores[group])
    return Ranking(channels, losses)


def _importance(network: ResNet, batches: Iterable[Tensor]) -> dict[str, Tensor]:
    """By group, how far the answers would move if each channel were its mean: a gate's Fisher information."""
    every, modules, generator = list(links(network.shape)), dict(network.named_modules()), torch.Generator()
    readers = {modules[link.convolution]: link.reads for link in every if link.reads} | {network.fc: every[-1].writes}
    gates: dict[nn.Module, Tensor] = {}
    scores: dict[str, Tensor] = {}

    def gated(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (x,) = inputs
        gates[module] = x.new_zeros(*x.shape[:2], *[1] * (x.dim() - 2)).requires_grad_()
        return torch.addcmul(x, gates[module], (x - x.mean([0, *range(2, x.dim())], keepdim=True)).detach())

    hooks = [module.register_forward_pre_hook(gated) for module in readers]
    try:
        for pictures in batches:
            with mixed_precision(pictures.device):
                logits = network(pictures).float()
            shares = (logits.detach() / SOFTENING).softmax(1)
            probe = torch.randn(shares.shape, generator=generator).sign().to(shares) * shares.sqrt()
            probe -= shares * probe.sum(1, keepdim=True)  # its covariance is now the softmax's Fisher matrix
            for module, slopes in zip(gates, torch.autograd.grad(logits, list(gates.values()), probe), strict=True):
                scores[readers[module]] = slopes.float().square().sum(0).flatten() + scores.get(readers[module], 0)
    finally:
        for hook in hooks:
            hook.remove()
    return scores


def _least_redundant(values: Tensor, scores: Tensor) -> tuple[list[int], list[float]]:
    """Each next channel predicts the most of what those before it cannot, weighed by importance.

    With the order comes how much is left unpredicted along it.
    """
    top = float(scores.max()) + 1e-30
    weighted = (values - values.mean(0)) / (values.std(0) + 1e-4) * (scores / top).sqrt()
    left, order, losses = (weighted.T @ weighted).cpu() / len(values), [], []
    floor, is_taken = 1e-3 * left.diagonal().mean() + 1e-12, torch.zeros(len(left), dtype=torch.bool)
    for _ in range(len(left)):
        losses.append(top * float(left.trace()))
        gains = left.norm(dim=1).square() / (left.diagonal().abs() + floor)
        order.append(best := int(gains.masked_fill(is_taken, -1).argmax()))
        is_taken[best], row = True, left[best].clone()
        left.addr_(row, row, alpha=-1 / float(row[best].abs() + 1e-3 * floor))
    return order, [*losses, 0][::VECTOR]
