"""How configs and metrics are scaled before they are modelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugnet.optim.problem import Problem
from snugnet.optim.space import Array, Choice

TINY, HUGE = 1e-300, 1e100


@dataclass(frozen=True)
class Warp:
    """Makes lower better, and squeezes the hopeless tail so that it does not dominate the model."""

    sign: int
    log: bool
    anchor: float = np.inf
    width: float = 1.0

    @classmethod
    def fit(cls, values: Array, sign: int, bounds: Sequence[float], *, exact: bool, noisy: bool) -> Warp:
        plain = cls(sign, log=sign > 0 and min([values.min(), *bounds]) > 0)
        if exact:
            return plain
        losses = plain(values)
        anchor = max(plain(np.array(bounds)), default=losses.min())
        width = float(np.median(np.abs(losses - anchor))) or np.ptp(losses) or 1.0
        # Squeezing the unlucky side of the noise would flatter the networks near a limit.
        return cls(sign, plain.log, anchor + 2 * width * noisy, width)

    def __call__(self, values: Any) -> Array:
        losses = self.sign * (np.log(np.maximum(values, TINY)) if self.log else np.clip(values, -HUGE, HUGE))
        beyond = np.maximum(losses - self.anchor, 0)
        return np.asarray(np.minimum(losses, self.anchor) + self.width * np.arcsinh(beyond / self.width))

    def unsqueezed(self, warped: Array) -> Array:
        beyond = np.clip((warped - self.anchor) / self.width, 0, 30)
        return np.asarray(np.minimum(warped, self.anchor) + self.width * np.sinh(beyond))


def features_of(problem: Problem, points: Array) -> tuple[Array, list[int]]:
    """Centred features of about unit range, and the variable that each belongs to."""
    columns: list[Array] = []
    groups: list[int] = []
    for index, (variable, units) in enumerate(zip(problem.space, points.T, strict=True)):
        if isinstance(variable, Choice):
            made = [((units == option) - 1 / variable.size) * 0.5**0.5 for option in range(int(variable.size))]
        elif variable.low > 0 and not variable.log and 1 < variable.high / variable.low <= 64:
            # A size acts by ratio: from 1 layer to 2 is a longer way than from 7 to 8.
            ratio = variable.high / variable.low
            made = [np.log1p(units * (ratio - 1)) / np.log(ratio) - 0.5]
        else:
            made = [units - 0.5]
        if variable.size > 1 or not columns:
            columns += made
            groups += [index] * len(made)
    return np.stack(columns, 1), groups
