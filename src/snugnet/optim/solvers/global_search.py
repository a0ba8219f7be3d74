"""The search step that asks the Gaussian processes where, anywhere in the space, a trial gains most."""

from functools import cached_property

import numpy as np

from snugnet.optim.beliefs import Beliefs
from snugnet.optim.features import features_of
from snugnet.optim.solvers.base import Solver
from snugnet.optim.solvers.mesh import discrete_neighbours
from snugnet.optim.space import Array

POOL_SIZE = 1024
CLIMBS = 3
PARENTS = 6
MUTANTS = 192


class GlobalSearch:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._space = solver, solver.space

    @cached_property
    def pool(self) -> Array:
        """Candidates that stay for the whole search, so that their costs are asked for once."""
        space, rng = self._space, self._solver.rng(0, 2)
        if space.size <= POOL_SIZE:
            return np.array([space.point(config) for config in space.product()])
        points = space.sample(rng, POOL_SIZE)
        # Uniform points nearly all cost about the same; tilted ones reach the small and large networks.
        tilt = np.exp(rng.normal(0, 0.7, (POOL_SIZE, 1)))
        tilted = np.where(space.ordered, rng.random(points.shape) ** tilt, points)
        return np.unique(space.snap(np.vstack([tilted, points[:1] * 0])), axis=0)

    def spread_out(self, beliefs: Beliefs | None, rng: np.random.Generator) -> Array:
        """The pool, starting with typical points that lie far from those tried: too few to model yet."""
        history = self._solver.history
        points = self.pool[beliefs.can_gain(self.pool) if beliefs else history.affordable(self.pool)]
        points = points[rng.permutation(len(points))]
        tried = np.array([network.point for network in history.networks.values()])
        if len(tried) and len(points):
            few, known = (features_of(self._solver.problem, rows)[0] for rows in (points[:8], tried))
            points[:8] = points[np.argsort(-((few[:, None] - known) ** 2).sum(2).min(1))]
        problem = self._solver.problem
        if len(problem.objectives) == 2 and len(points):  # a front's extent is only known once both ends are
            costs = problem.costs(points)[:, :1] if problem.known else points.sum(1, keepdims=True)
            points = np.vstack([points[costs.argmin(0)], points[costs.argmax(0)], points])
        return points

    def ranked(self, beliefs: Beliefs, rng: np.random.Generator) -> Array:
        """New points that might gain something, best first."""
        seen = {network.point.tobytes() for network in self._solver.history.networks.values()}
        points, gains = np.empty((0, len(self._space))), np.empty(0)
        batch = self.pool
        climbs = CLIMBS if self._space.size > POOL_SIZE else 0
        if climbs:
            leaders = beliefs.points[[*beliefs.picks(), *range(min(PARENTS, len(beliefs.points)))]]
            batch = np.vstack([batch, self._around(leaders, rng)])
        for climb in range(climbs + 1):
            fresh = {point.tobytes(): row for row, point in enumerate(batch) if point.tobytes() not in seen}
            seen.update(fresh)
            batch = batch[list(fresh.values())]
            points, gains = np.vstack([points, batch]), np.r_[gains, beliefs.gain(batch)]
            order = np.argsort(-gains, kind="stable")[: int((gains >= 0).sum())]
            points, gains = points[order], gains[order]
            if climb == climbs or not len(points):
                break
            batch = self._around(points[:PARENTS], rng)
        return points

    def _around(self, parents: Array, rng: np.random.Generator) -> Array:
        space = self._space
        centres = parents[rng.integers(len(parents), size=MUTANTS)]
        reach = 10 ** rng.uniform(np.where(space.continuous, -2.5, -1), -0.4, (MUTANTS, len(space)))
        moved = np.where(space.ordered, centres + reach * rng.normal(size=centres.shape), space.sample(rng, MUTANTS))
        changes = rng.random(centres.shape) < np.where(space.continuous, 0.7, 2.5 / len(space))
        neighbours = [discrete_neighbours(space, parent) for parent in parents[:2]]
        return np.vstack([space.snap(np.where(changes, moved, centres)), *neighbours])
