"""A smaller ResNet from a trained one: its most useful blocks and channels, refitted to stand in for the rest."""

import torch
from torch import Tensor
from torch.nn import functional

from snugnet.tasks.classify.anatomy import Observed, before_relu, positions, rows
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.scaling import Ranking
from snugnet.tasks.classify.shape import Shape
from snugnet.tasks.classify.wiring import Link, links
from snugnet.training.loop import mixed_precision, placed, seeded, working_dtype

RIDGE = 0.03
RELU_ROUNDS = 2
GRAM_ROWS = 256


def _patches(x: Tensor, size: int, stride: int) -> Tensor:
    """What a convolution reads for each of the `positions` of its result."""
    picture, top, left = (at[:, None, None] for at in positions(len(x), *(-(-side // stride) for side in x.shape[2:])))
    padded, offsets = functional.pad(x.permute(0, 2, 3, 1), (0, 0, *[size // 2] * 4)), torch.arange(size)
    return padded[picture, top * stride + offsets[:, None], left * stride + offsets].flatten(1).float()


def _regress(x: Tensor, wanted: Tensor, given: Tensor | float, prior: Tensor, rounds: int) -> tuple[Tensor, ...]:
    """Weights near `prior`, and a bias, with which `x @ weights + bias + given` is nearest to `wanted`.

    Each of `rounds` forgives the errors that a ReLU would hide. Between the two come the product's mean and variance.
    """
    centre = x.mean(0)
    x, gram = x - centre, x.new_zeros(len(centre), len(centre))
    for top in range(0, len(gram), GRAM_ROWS):  # the factor needs only the lower half
        gram[top : top + GRAM_ROWS, : top + GRAM_ROWS] = x[:, top : top + GRAM_ROWS].T @ x[:, : top + GRAM_ROWS]
    ridge = RIDGE * gram.diagonal().mean() + 1e-6
    gram.diagonal().add_(ridge)
    factor, x = torch.linalg.cholesky(gram), x.to(working_dtype(x.device))
    weights, target = prior, wanted - given
    product = (x @ weights.to(x)).float()
    for number in range(rounds + 1):  # each solves for a correction, which bears coarse arithmetic
        if number:
            target = torch.where(wanted > 0, wanted, (product + target.mean(0) + given).clamp(max=0)) - given
        slope = (x.T @ (target - target.mean(0) - product).to(x)).float() + ridge * (prior - weights)
        weights = weights + torch.cholesky_solve(slope, factor)
        product = (x @ weights.to(x)).float()
    return weights, centre @ weights, product.square().mean(0), target.mean(0) - centre @ weights


@torch.no_grad()
def inherit(parent: ResNet, ranking: Ranking, shape: Shape, pictures: Tensor, observed: Observed) -> ResNet:
    """`observed` is the parent on `pictures`, which have the child's resolution."""
    child = placed(seeded(0, lambda: ResNet(shape, parent.classes))).eval()
    blocks = [sorted(ranked[:count]) for ranked, count in zip(ranking.blocks(parent.shape), shape.blocks, strict=True)]
    pairs = list(zip(links(parent.shape, blocks), links(shape), strict=True))
    theirs, ours = dict(parent.named_modules()), dict(child.named_modules())
    kept = {link.writes: ranking.channels[link.writes][: own.channels] for link, own in pairs}
    shortcuts: Observed = {}

    @torch.autocast(pictures.device.type, enabled=False)  # type: ignore[untyped-decorator]
    def refit(link: Link, own: Link, x: Tensor) -> None:
        convolution, norm, their_norm = ours[own.convolution], ours[own.norm], theirs[link.norm]
        folded = their_norm.weight / (their_norm.running_var + their_norm.eps).sqrt()
        prior = (theirs[link.convolution].weight.permute(2, 3, 1, 0) * folded)[..., kept[link.writes]]
        prior = prior[:, :, kept[link.reads]] if link.reads else prior
        patches = _patches(x, convolution.kernel_size[0], convolution.stride[0])
        wanted = before_relu(link, observed)[:, kept[link.writes]]
        given = shortcuts.pop(own.joins).float() if own.joins else 0.0
        weights, mean, variance, bias = _regress(
            patches, wanted, given, prior.flatten(0, 2), RELU_ROUNDS if link.makes else 0
        )
        convolution.weight.copy_(weights.reshape(prior.shape).permute(3, 2, 0, 1))
        statistics = {"running_mean": mean, "running_var": variance}
        norm.load_state_dict(statistics | {"weight": (variance + norm.eps).sqrt(), "bias": mean + bias}, strict=False)

    # One pass of the child fits each layer to what the layers before it really give.
    hooks = []
    for link, own in pairs:
        hooks.append(ours[own.convolution].register_forward_pre_hook(lambda _, x, pair=(link, own): refit(*pair, *x)))
        if own.joins:
            keep = ours[own.joins].register_forward_hook
            hooks.append(keep(lambda _, __, made, name=own.joins: shortcuts.update({name: rows(made)})))
    with mixed_precision(pictures.device):
        features = rows(child.features(pictures)).float()
    for hook in hooks:
        hook.remove()
    prior = parent.fc.weight.T[kept[pairs[-1][0].writes]]
    weights, _, _, bias = _regress(features, parent.fc(observed["features"].float()), 0.0, prior, 0)
    child.fc.load_state_dict({"weight": weights.T, "bias": bias})
    return child
