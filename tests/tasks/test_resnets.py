import functools

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import snugnet
from snugnet.tasks.classify import anatomy, inherit, recipe, weights
from snugnet.tasks.classify.batches import Lessons
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.scaling import Ranking, Scaling
from snugnet.tasks.classify.shape import BASELINES, Shape, cost
from snugnet.tasks.classify.wiring import links
from snugnet.training import loop

TINY = Shape((2, 1, 1, 1), False, (16, 16, 16, 16), "cifar", 16, 3)
shares = st.floats(0.125, 1)


def counted(shape):
    with torch.device("meta"):
        return snugnet.count_cost(ResNet(shape), (1, 3, shape.resolution, shape.resolution))


@pytest.mark.parametrize(
    ("shape", "params", "macs"),
    [
        (Shape.named("resnet18", "cifar", 32, 10), 11_173_962, 555_422_720),
        (Shape.named("resnet34", "imagenet", 224, 1000), 21_797_672, 3_663_761_408),
        (Shape.named("resnet50", "imagenet", 224, 1000), 25_557_032, 4_089_184_256),
    ],
)
def test_the_baselines_cost_what_is_published(shape, params, macs):
    assert counted(shape) == {"params": params, "macs": macs}


@functools.cache
def scalings(name, stem):
    """The paper's, and one by a ranking in which each group of channels matters a random amount."""
    full, rng = Shape.named(name, stem, 128, 7), np.random.default_rng(0)
    losses = {link.writes: rng.random() * np.linspace(1, 0, link.channels // 8 + 1) ** 2 for link in links(full)}
    return full.scaled, Scaling(full, Ranking({}, losses), ("macs",))


@given(st.sampled_from([("resnet18", "cifar"), ("resnet50", "imagenet")]), shares, shares, st.integers(16, 99))
def test_the_quick_cost_is_that_of_the_built_network(baseline, depth, width, resolution):
    for scaled in scalings(*baseline):
        shape = scaled({"depth": depth, "width": width, "resolution": resolution})
        assert counted(shape).items() <= cost(shape).items()
        assert all(channels % 8 == 0 for channels in shape.widths + shape.inner)


@pytest.mark.parametrize("variable", ["depth", "width"])
@pytest.mark.parametrize("name", BASELINES)
def test_size_never_rises_as_a_variable_falls(name, variable):
    for scaled in scalings(name, "imagenet"):
        shapes = [scaled({"depth": 1, "width": 1, "resolution": 128} | {variable: x}) for x in np.linspace(1, 0.01)]
        assert shapes[0] == Shape.named(name, "imagenet", 128, 7)
        assert all(np.diff([cost(shape)[metric] for shape in shapes]).max() <= 0 for metric in ("params", "macs"))


@given(shares)
def test_a_ranked_width_costs_no_more_than_an_even_one(width):
    even, ranked = (scaled({"depth": 1, "width": width, "resolution": 128}) for scaled in scalings("resnet18", "cifar"))
    assert 0.8 * cost(even)["macs"] < cost(ranked)["macs"] <= cost(even)["macs"]


@pytest.mark.parametrize("bottleneck", [False, True])
def test_a_child_loses_nothing_where_the_parent_has_channels_and_blocks_to_spare(bottleneck, monkeypatch):
    monkeypatch.setattr(loop, "prefers_bfloat16", lambda _: False)
    monkeypatch.setattr(inherit, "RIDGE", 1e-5)
    monkeypatch.setattr(inherit, "RELU_ROUNDS", 100)
    shape = Shape((3, 1, 1, 1), bottleneck, (16, 16, 16, 16), "cifar", 16, 3)
    parent, pictures = recipe.untrained(shape, tuple("abc"), 0).cpu(), torch.rand(64, 3, 16, 16)
    with torch.no_grad():
        for name, norm in parent.named_modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.weight[:: 1 if name.startswith("layer1.1") else 2] = 0
        parent(pictures)
    observed = anatomy.observe(parent.eval(), pictures)
    ranking, config = anatomy.rank(parent, [pictures], observed), {"depth": 5 / 6, "width": 0.5, "resolution": 16}
    child = inherit.inherit(parent, ranking, Scaling(shape, ranking, ("macs",))(config), pictures, observed)
    assert cost(child.shape)["params"] < cost(shape)["params"] / 3
    torch.testing.assert_close(child(pictures), parent(pictures), atol=0.01, rtol=0)


def test_an_interrupted_training_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    from snugnet.tasks.classify.data import Split

    def train(**options):
        network = recipe.untrained(TINY, tuple("abc"), 0)
        recipe.train(network, Lessons(split, 16), 4, 0, learning_rate=0.01, l2=0.05, **options)
        return network.state_dict()

    def interrupt(step):
        if step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    pictures = np.random.default_rng(0).integers(256, size=(9, 16, 16, 3), dtype=np.uint8)
    split = Split(pictures, np.arange(9) % 3, np.arange(9))
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "c", on_step=interrupt)
    torch.testing.assert_close(train(checkpoint=tmp_path / "c"), train())


def test_other_peoples_weights(tmp_path):
    theirs, ours, path = ResNet(TINY).state_dict(), ResNet(TINY), tmp_path / "w.safetensors"
    safetensors.torch.save_file({f"module.{name}": tensor.half() for name, tensor in theirs.items()}, path)
    assert weights.load_weights(ours, path)
    torch.testing.assert_close(ours.state_dict(), theirs, atol=1e-3, rtol=0)
    safetensors.torch.save_file(theirs | {"fc.weight": torch.ones(1000, 16), "fc.bias": torch.ones(1000)}, path)
    assert not weights.load_weights(ours, path)
    with pytest.raises(snugnet.SnugnetError, match=r"layer1\.1\..* Check --baseline"):
        weights.load_weights(ResNet(TINY.scaled({"depth": 0.1, "width": 1, "resolution": 16})), path)
    torch.save(theirs, path)
    with pytest.raises(snugnet.SnugnetError, match="does not unpickle"):
        weights.load_weights(ours, path)
    with pytest.raises(snugnet.SnugnetError, match="no file"):
        weights.find_weights("weights/best.pth")
