"""Mesh adaptive direct search, with a model-led search step.

An iteration searches, then polls, and ends at its first success. The search step is finite and its
points lie on the mesh, so the poll's convergence guarantee holds whatever the models say.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from snugnet.optim.beliefs import Beliefs, is_noisy
from snugnet.optim.history import History, Network, Trial
from snugnet.optim.solvers.barrier import Barrier, Outcome
from snugnet.optim.solvers.base import Proposal, Solver, StopReason
from snugnet.optim.solvers.global_search import GlobalSearch
from snugnet.optim.solvers.local_search import QuadraticModels
from snugnet.optim.solvers.mesh import FINEST_LEVEL, LARGEST_FRAME, Mesh
from snugnet.optim.space import Array, Config

FIRST_LEVEL = 2
GLOBAL_TRIES = 24  # in one iteration
GLOBAL_TRIES_IF_SMOOTH = 4
EXPLORING_SHARE = 0.65
TRIALS_PER_VARIABLE_IF_SMOOTH = 10  # with fewer, local models would not get far
ENOUGH_COVERAGE = 0.1


@dataclass
class Progress:
    """Where the algorithm stands. Each trial stores it, which is all that resuming needs."""

    iteration: int = 0
    level: int = FIRST_LEVEL
    local_tries: int = 0
    global_tries: int = 0
    radius: float = 0.03  # of the local search
    missed: bool = False  # the last step of the local models failed


class Mads(Solver):
    plans_repeats = True

    def __init__(self, history: History, seed: int, budget: int) -> None:
        super().__init__(history, seed, budget)
        self.progress = Progress()
        self._barrier = Barrier(history)
        self._global = GlobalSearch(self)
        self._design_size = max(3, int(self.space.free.sum()) // 2 + 1)

    def ask(self) -> Proposal | None:
        self.__dict__.pop("_beliefs", None)
        self._rng = self.rng(self.history.next_number(), 3)
        if (
            len(self.history.measured) < self._design_size
            and not (self._is_smooth and self.history.baseline)
            and (proposal := self._design())
        ):
            return proposal
        if not self._centres():
            return self._note(self.random_config(), "design")
        if proposal := self._measure_noise():
            return proposal
        while self.progress.level <= FINEST_LEVEL:
            if proposal := self._search() or self._poll():
                return proposal
            if self.history.running:  # the poll's verdict is still out, so spare workers search
                return self._search_globally()
            if not self._is_smooth and self.progress.global_tries == 0:
                return None  # the search step had no candidate, and the poll has none either
            self._next_iteration(self._finer_level())
        self.stop_reason = StopReason.CONVERGED
        return self._search_globally() if self._is_noisy else None

    def tell(self, trial: Trial) -> None:
        stored = trial.note.get("progress")
        if stored and stored["iteration"] >= self.progress.iteration and not self.history.running:
            self.progress = Progress(**stored)
        centres = self._centres()
        network = self.history.network_of(trial)
        outcome = self._barrier.add(network)
        step, progress = trial.note.get("step"), self.progress
        if step not in ("global", "local", "filler", "poll") or not centres:
            return
        moved = float(min(np.abs(network.point - c.point)[self.space.ordered].max(initial=0) for c in centres))
        if step == "local":
            progress.missed = outcome is Outcome.UNSUCCESSFUL
            if progress.missed:  # a model that had points all around it is too bold; another may only lack them
                reach = np.clip(2 * moved, progress.radius / 4, progress.radius)
                progress.radius = float(reach) * (0.6 if trial.note["trusted"] else 0.85)
            else:
                progress.radius = min(max(0.7 * progress.radius, 2 * moved), LARGEST_FRAME)
        if outcome is Outcome.UNSUCCESSFUL:
            return
        if step in ("global", "poll"):
            progress.radius = max(progress.radius, moved / 2)
        # The frame grows only after a step that used it: short steps say nothing for a larger one.
        grows = outcome is Outcome.DOMINATING and moved > 0.7 * self._mesh.poll_size
        self._next_iteration(max(progress.level - int(grows), 0))

    @property
    def _mesh(self) -> Mesh:
        return Mesh(self.space, self.progress.level)

    @cached_property
    def _beliefs(self) -> Beliefs:
        beliefs = Beliefs(self.history, remaining=self.budget - self.history.spent)
        beliefs.expect_running()
        return beliefs

    @property
    def _is_noisy(self) -> bool:
        return any(is_noisy(self.history, metric) for metric in self.problem.metrics)

    @property
    def _is_late(self) -> bool:
        """Until then, new networks teach the models more than repeats do."""
        return self.history.spent >= EXPLORING_SHARE * self.budget

    @property
    def _is_smooth(self) -> bool:
        has_time = 0 < TRIALS_PER_VARIABLE_IF_SMOOTH * int(self.space.continuous.sum()) <= self.budget
        return has_time and len(self.problem.objectives) == 1 and not self._is_noisy

    def _next_iteration(self, level: int) -> None:
        self.progress = replace(
            self.progress, iteration=self.progress.iteration + 1, level=level, local_tries=0, global_tries=0
        )

    def _finer_level(self) -> int:
        level = self.progress.level
        if not self.space.continuous.any():  # no level is finer than the smallest step
            return min(level + 1, int(np.log2(max(variable.size for variable in self.space))))
        if not self._is_smooth:
            return level + 1
        level += int(np.clip(np.log2(self._mesh.poll_size / self.progress.radius) / 2, 1, 4))
        self.progress.radius = Mesh(self.space, level).poll_size
        return level

    def _note(self, config: Config | None, step: str, **more: bool) -> Proposal | None:
        return Proposal(config, {"step": step, "progress": asdict(self.progress), **more}) if config else None

    def _centres(self) -> list[Network]:
        """The feasible incumbent, taken in turn along a front, and the infeasible one."""
        feasible, infeasible = self._barrier.feasible, self._barrier.infeasible
        centres = [feasible[self.progress.iteration % len(feasible)]] if feasible else []
        return [*centres, infeasible] if infeasible else centres

    def _design(self) -> Proposal | None:
        beliefs = self._beliefs if self.history.measured else None
        return self._note(self.first_new(self._global.spread_out(beliefs, self._rng)), "design")

    def _measure_noise(self) -> Proposal | None:
        """Repeat a network early: it shows how noisy trainings are, and steadies a limit set by the baseline."""
        first = network = self.history.baseline or self._centres()[0]
        wanted = 3 if self.problem.max_drop and self.budget >= 25 else 2
        others = [other for other in self.history.measured if other is not first]
        if len(first.runs) == 2 and first.runs[0].metrics == first.runs[1].metrics:
            # Another network tells a deterministic function from a coincidence, or from a stored baseline.
            network, wanted = next((other for other in others if other.is_repeatable), first), 2
        is_first = not any(len(other.trials) > 1 for other in others)
        if self._is_noisy and is_first and network.is_repeatable and len(network.trials) < wanted:
            return self._note(network.config, "repeat")
        return None

    def _search(self) -> Proposal | None:
        progress = self.progress
        if not self._is_smooth:
            return self._search_globally() if progress.global_tries < GLOBAL_TRIES else None
        # Local models hold the discrete variables still, so where there are any, the global search goes first.
        is_mixed = (self.space.free & ~self.space.continuous).any()
        may_roam = progress.global_tries < GLOBAL_TRIES_IF_SMOOTH
        if is_mixed and may_roam and progress.global_tries <= progress.local_tries // 2:
            return self._search_globally() or self._search_locally()
        return self._search_locally() or (self._search_globally() if may_roam else None)

    def _search_globally(self) -> Proposal | None:
        if self._is_noisy and self._is_late and (pick := self._beliefs.unconfirmed_pick()):
            return self._note(pick.config, "repeat")
        points = self._global.ranked(self._beliefs, self._rng)
        config = self.first_new(self._mesh.project(points, self._centres()[0].point)) if len(points) else None
        repeat = self._beliefs.best_repeat() if self._is_noisy and (self._is_late or not config) else None
        if repeat and (not config or repeat[1] >= self._beliefs.gain(self.space.point(config)[None])[0]):
            return self._note(repeat[0].config, "repeat")
        config = config or self._any_that_can_gain()
        if not config and self._is_noisy and (pick := self._beliefs.unconfirmed_pick()):
            return self._note(pick.config, "repeat")
        if config:
            self.progress.global_tries += 1
        return self._note(config, "global")

    def _any_that_can_gain(self) -> Config | None:
        """The last look before giving up: the pool is only a sample of a large space."""
        points = self.space.sample(self._rng, 4096)
        return self.first_new(points[self._beliefs.can_gain(points)])

    def _search_locally(self) -> Proposal | None:
        """A trust-region method: step to the models' minimum and, if that fails, improve the models."""
        progress, centres = self.progress, self._centres()
        while progress.local_tries < 2 * self.space.continuous.sum() + 8 and progress.radius > 1e-13:
            centre = centres[progress.local_tries // 3 % len(centres)]
            models = QuadraticModels(self.history, centre, progress.radius)
            progress.local_tries += 1
            trusted = models.coverage > ENOUGH_COVERAGE
            if not models.is_ready or (progress.missed and not trusted):
                progress.missed = False
                if config := self.first_new(self._mesh.project(models.filler(), centre.point)):
                    return self._note(config, "filler")
                continue
            point = models.minimiser(margin=0.01 * 2 ** min(progress.local_tries - 1, 4))
            if point is not None and (config := self.first_new(self._mesh.project(point[None], centre.point))):
                return self._note(config, "local", trusted=trusted)
            progress.missed, progress.radius = True, progress.radius * (0.25 if trusted else 1)
        return None

    def _poll(self) -> Proposal | None:
        """The most promising poll point not yet tried."""
        if self._is_noisy and self._is_late:
            return self._search_globally()  # too few trials are left to confirm what a poll might find
        primary, *others = self._centres()
        points = self._mesh.poll(primary.point, self.rng(self.progress.iteration, 4))
        for centre in others:  # the secondary poll is two opposite directions
            pair = self._mesh.directions(self.rng(self.progress.iteration, 4))[:: max(int(self.space.ordered.sum()), 1)]
            points = np.vstack([points, self._mesh.project(centre.point + self._mesh.poll_size * pair, centre.point)])
        return self._note(self.first_new(self._ordered(points, primary)), "poll")

    def _ordered(self, points: Array, centre: Network) -> Array:
        """Best first by the models, less those whose known cost shows that they cannot succeed."""
        if not self._is_smooth:
            gains = self._beliefs.gain(points)
            return points[np.argsort(-gains, kind="stable")[: int((gains >= 0).sum())]]
        objective = self.problem.objectives[0]
        if objective.metric in self.problem.known and self._barrier.feasible:
            points = points[objective.sign * self.problem.costs(points)[:, 0] < self.history.losses(centre)[0]]
        models = QuadraticModels(self.history, centre, self._mesh.poll_size)
        return models.order(points) if models.is_ready and len(points) else points
