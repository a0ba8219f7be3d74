"""From depth, width and resolution to a network, taking most from the layers that the baseline misses least."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from snugnet.optim.space import Config
from snugnet.tasks.classify.shape import VECTOR, Shape, cost, round_channels
from snugnet.tasks.classify.wiring import links


@dataclass(frozen=True)
class Ranking:
    """What was measured on a trained baseline, for each group of channels."""

    channels: dict[str, list[int]]  # the most useful first
    losses: dict[str, list[float]]  # the harm of keeping none of them, the first `VECTOR`, twice that, and so on

    def blocks(self, shape: Shape) -> list[list[int]]:
        """For each stage, the most useful first. A stage's first block changes its size, and always stays."""
        return [
            [0, *sorted(range(1, count), key=lambda index: -self.worth(shape, stage, index))]
            for stage, count in enumerate(shape.blocks)
        ]

    def worth(self, shape: Shape, stage: int, index: int) -> float:
        """The harm of losing all that a block's last layer reads."""
        return self.losses[f"layer{stage + 1}.{index}/{2 if shape.bottleneck else 1}"][0]

    def harm(self, shape: Shape) -> float:
        kept = {link.writes: link.channels for link in links(shape)}
        return sum(self.losses[group][count // VECTOR] for group, count in kept.items())


@dataclass(frozen=True)
class Scaling:
    """A width sets the price that it would on every layer alike, and each layer gets its own share of that."""

    baseline: Shape
    ranking: Ranking
    priced: tuple[str, ...]  # the costs that the search cares for

    def __call__(self, config: Config) -> Shape:
        alike = self.baseline.scaled(config | {"depth": 1, "resolution": self.baseline.resolution})
        allowed = self._price(alike)
        narrowed = next(shape for price, shape in self._narrowings if price <= allowed)
        ranked, counts = self.ranking.blocks(self.baseline), list(self.baseline.blocks)
        for stage in self._drops[: sum(counts) - sum(self.baseline.scaled(config).blocks)]:
            counts[stage] -= 1
        kept = [sorted(order[:count]) for order, count in zip(ranked, counts, strict=True)]
        return replace(narrowed.keeping(kept), resolution=config["resolution"])

    def _price(self, shape: Shape) -> float:
        return sum(cost(shape)[metric] / cost(self.baseline)[metric] for metric in self.priced)

    @functools.cached_property
    def _narrowings(self) -> list[tuple[float, Shape]]:
        """From the baseline to the narrowest, each by the cut that does the least harm for what it saves."""
        steps = [(self._price(self.baseline), self.baseline)]
        while cuts := list(_cuts(steps[-1][1])):
            price, harm = steps[-1][0], self.ranking.harm(steps[-1][1])
            best = min(cuts, key=lambda cut: (self.ranking.harm(cut) - harm) / (price - self._price(cut)))
            steps.append((self._price(best), best))
        return steps

    @functools.cached_property
    def _drops(self) -> list[int]:
        """The stages, in the order in which they lose a block."""
        full, order = self.baseline, []
        for stage, ranked in enumerate(self.ranking.blocks(full)):
            fewer = [range(count - (other == stage and count > 1)) for other, count in enumerate(full.blocks)]
            saved = self._price(full) - self._price(full.keeping(fewer))
            order += [(self.ranking.worth(full, stage, index) / saved, stage) for index in ranked[1:]]
        return [stage for _, stage in sorted(order)]


def _cuts(shape: Shape) -> Iterator[Shape]:
    """With one stage, or the inside of one block, a step narrower."""

    def narrower(widths: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for index, width in enumerate(widths):
            if width > VECTOR:
                yield (*widths[:index], round_channels(width - VECTOR - 1), *widths[index + 1 :])

    inner = shape.inner_widths
    yield from (replace(shape, widths=widths, inner=inner) for widths in narrower(shape.widths))
    yield from (replace(shape, inner=widths) for widths in narrower(inner))
