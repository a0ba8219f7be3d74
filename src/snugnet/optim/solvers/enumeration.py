"""Exhaustive search and grid search (Ramakrishnan, Jui and Partovi Nia 2019, section 4)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugnet.errors import SnugnetError, suggest
from snugnet.optim.history import History
from snugnet.optim.problem import Problem
from snugnet.optim.solvers.base import Proposal, Solver
from snugnet.optim.space import Choice, Config, Float

MAX_CANDIDATES = 1_000_000
Axes = list[list[Any]]


@dataclass(frozen=True)
class Bound:
    """No config between the grid's points has a better objective than `value`, if `lipschitz` holds."""

    value: float
    lipschitz: float
    step: float  # Euclidean length of the widest gaps, in the variables' own units
    estimated: bool  # the constant was estimated from the grid, so the bound is no guarantee

    def __str__(self) -> str:
        kind = "an estimate, from M = {:.4g} seen on the grid" if self.estimated else "for the given M = {:.4g}"
        return f"nothing between the grid's points is better than {self.value:.6g} ({kind.format(self.lipschitz)})"


def candidates(problem: Problem, axes: Axes | None = None) -> list[Config]:
    """One config for each network of a grid or, by default, of a finite space."""
    size = math.prod(map(len, axes)) if axes else problem.space.size
    if size == math.inf:
        names = ", ".join(name for name, v in problem.space.variables.items() if v.size == math.inf)
        raise SnugnetError(f"The space is not finite: give {names} a step, or use the grid or mads solver.")
    if size > MAX_CANDIDATES:
        raise SnugnetError(f"There are {size:,} candidates, and at most {MAX_CANDIDATES:,} can be listed.")
    distinct: dict[Any, Config] = {}
    for config in problem.space.product(axes):
        distinct.setdefault(problem.key(config), config)
    return list(distinct.values())


def grid_axes(problem: Problem, points: int | Mapping[str, int] | None, budget: int) -> Axes:
    """Evenly spaced values of each variable. Variables that a mapping leaves out stay at the start's."""
    variables = problem.space.variables

    def axis(name: str, count: int) -> list[Any]:
        variable = variables[name]
        if not isinstance(count, int) or count < 2:
            raise SnugnetError(f"The grid needs at least 2 points on {name!r}, not {count!r}.")
        if isinstance(variable, Choice) or variable.size <= count:
            return [variable.nth(i) for i in range(int(variable.size))]
        return sorted(set(variable.decode(np.linspace(0, 1, min(count, MAX_CANDIDATES + 1)))))

    if isinstance(points, Mapping):
        for name in points.keys() - variables.keys():
            raise SnugnetError(f"The grid names {name!r}, which is not in the space. {suggest(name, variables)}")
        start = problem.start
        if held := [name for name, v in variables.items() if name not in points and v.size > 1 and not start]:
            raise SnugnetError(f"The grid leaves out {', '.join(held)}: give a start to say where they stay.")
        return [
            [start[name]] if start and name not in points else axis(name, points.get(name, 2)) for name in variables
        ]
    if points is None:
        widest = max((v.size for v in variables.values() if isinstance(v, Float)), default=2)
        sizes = [(v.size, isinstance(v, Choice)) for v in variables.values()]
        points = 2
        while points < widest and math.prod(s if whole else min(s, points + 1) for s, whole in sizes) <= budget:
            points += 1
    return [axis(name, points) for name in variables]


class Enumeration(Solver):
    """Trains every network of a list, in a seeded random order so that a short budget samples it fairly."""

    def __init__(self, history: History, seed: int, budget: int, configs: list[Config]) -> None:
        super().__init__(history, seed, budget)
        self.configs = configs
        self._queue = (configs[i] for i in self.rng().permutation(len(configs)))

    def ask(self) -> Proposal | None:
        config = next(filter(self.history.is_worth_training, self._queue), None)
        return Proposal(config) if config else None

    def coverage(self) -> float:
        """The share of the candidates within the cost limits that have been tried."""
        tried = [not self.history.is_new(c) for c in self.configs if self.history.is_affordable(c)]
        return sum(tried) / len(tried) if tried else 1.0


def lipschitz_bound(history: History, axes: Axes, lipschitz: float | None) -> Bound | None:
    """`best - M |step| / 2`, which needs one objective and a value at every point of the grid."""
    problem = history.problem
    networks = [history.networks.get(problem.key(config)) for config in problem.space.product(axes)]
    losses = [history.losses(network)[0] for network in networks if network and network.is_complete]
    if len(problem.objectives) > 1 or len(losses) < len(networks):
        return None
    grid = np.reshape(losses, [len(values) for values in axes])
    steps, slopes = [], []
    for index, (variable, values) in enumerate(zip(problem.space, axes, strict=True)):
        if isinstance(variable, Float) and len(values) > 1:
            gaps = np.diff(values)
            steps.append(gaps.max())
            slopes.append(np.abs(np.diff(np.moveaxis(grid, index, -1)) / gaps).max())
    step, constant = math.hypot(*steps), math.hypot(*slopes) if lipschitz is None else lipschitz
    value = problem.objectives[0].sign * (min(losses) - constant * step / 2)
    return Bound(value, constant, step, estimated=lipschitz is None)
