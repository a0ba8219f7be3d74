"""Mesh adaptive direct search, with a model-led search step.

An iteration searches, then polls, and ends at its first success. The search step is finite and its
points lie on the mesh, so the poll's convergence guarantee holds whatever the models say.
"""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from snugnet.optim.beliefs import Beliefs, is_noisy
from snugnet.optim.history import History, Network, Trial
from snugnet.optim.solvers.barrier import Barrier, Outcome
from snugnet.optim.solvers.base import Proposal, Solver, StopReason
from snugnet.optim.solvers.global_search import GlobalSearch
from snugnet.optim.solvers.local_search import QuadraticModels
from snugnet.optim.solvers.mesh import FINEST_LEVEL, Mesh
from snugnet.optim.space import Array

FIRST_LEVEL = 2
GLOBAL_TRIES = 12  # in one iteration
LOCAL_TRIES = 3


@dataclass
class Progress:
    """Where the algorithm stands. Each trial stores it, which is all that resuming needs."""

    iteration: int = 0
    level: int = FIRST_LEVEL
    local_tries: int = 0
    global_tries: int = 0
    global_misses: int = 0  # since the global search last succeeded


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
        if len(self.history.measured) < self._design_size and (proposal := self._design()):
            return proposal
        if not self._centres():
            return self._note(self.random_config(), "design")
        if proposal := self._measure_noise():
            return proposal
        while self.progress.level <= FINEST_LEVEL:
            if proposal := self._search() or self._poll():
                return proposal
            if self._is_polling():  # its verdict is still out, so spare workers search
                return self._search_globally()
            if not self.space.continuous.any() and self.progress.global_tries == 0:
                return None  # the search step had no candidate, and the poll has none either
            self._next_iteration(self.progress.level + 1 if self.space.continuous.any() else self._finer_lattice())
        self.stop_reason = StopReason.CONVERGED
        return None

    def tell(self, trial: Trial) -> None:
        stored = trial.note.get("progress")
        if stored and stored["iteration"] >= self.progress.iteration and not self.history.running:
            self.progress = Progress(**stored)
        centres = self._centres()
        network = self.history.network_of(trial)
        outcome = self._barrier.add(network)
        step = trial.note.get("step")
        if outcome is Outcome.UNSUCCESSFUL or step not in ("global", "local", "poll") or not centres:
            return
        if step == "global":
            self.progress.global_misses = 0
        level = self.progress.level
        # The frame grows only after a step that used it, as in NOMAD: short steps say nothing for a larger one.
        moved = min(np.abs(network.point - centre.point)[self.space.ordered].max(initial=0) for centre in centres)
        if outcome is Outcome.DOMINATING and moved > 0.7 * self._mesh.poll_size:
            level = max(level - 1, 0)
        self._next_iteration(level)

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
    def _is_smooth(self) -> bool:
        return bool(self.space.continuous.any()) and len(self.problem.objectives) == 1 and not self._is_noisy

    def _next_iteration(self, level: int) -> None:
        self.progress = Progress(self.progress.iteration + 1, level, global_misses=self.progress.global_misses)

    def _finer_lattice(self) -> int:
        """Without continuous variables, no level is finer than the smallest step."""
        finest = int(np.log2(max(variable.size for variable in self.space)))
        return min(self.progress.level + 1, finest)

    def _note(self, config: dict[str, object] | None, step: str) -> Proposal | None:
        return Proposal(config, {"step": step, "progress": asdict(self.progress)}) if config else None

    def _centres(self) -> list[Network]:
        """The feasible incumbent, taken in turn along a front, and the infeasible one."""
        feasible, infeasible = self._barrier.feasible, self._barrier.infeasible
        centres = [feasible[self.progress.iteration % len(feasible)]] if feasible else []
        return [*centres, infeasible] if infeasible else centres

    def _is_polling(self) -> bool:
        notes = (trial.note for trial in self.history.running.values())
        return any(n.get("step") == "poll" and n["progress"]["iteration"] == self.progress.iteration for n in notes)

    def _design(self) -> Proposal | None:
        beliefs = self._beliefs if self.history.measured else None
        return self._note(self.first_new(self._global.spread_out(beliefs, self._rng)), "design")

    def _measure_noise(self) -> Proposal | None:
        """Repeat a network early: it shows how noisy trainings are, and steadies a limit set by the baseline."""
        network = self.history.baseline or self._centres()[0]
        wanted = 3 if self.problem.max_drop and self.budget >= 25 else 2
        if len(network.runs) == 2 and network.runs[0].metrics == network.runs[1].metrics:
            wanted = 3  # one more, to tell a deterministic function from a coincidence
        is_first = not any(len(other.trials) > 1 for other in self.history.measured if other is not network)
        if self._is_noisy and is_first and network.is_repeatable and len(network.trials) < wanted:
            return self._note(network.config, "repeat")
        return None

    def _search(self) -> Proposal | None:
        progress = self.progress
        if not self._is_smooth:
            return self._search_globally() if progress.global_tries < GLOBAL_TRIES else None
        # The global model leads while it pays, and is asked ever more rarely once it does not.
        overdue = progress.global_misses - 2 * self._design_size
        is_due = overdue < 0 or (progress.global_tries == 0 and progress.iteration % 2 ** min(overdue + 1, 5) == 0)
        return (self._search_globally() if is_due else None) or self._search_locally()

    def _search_globally(self) -> Proposal | None:
        points, gains = self._global.ranked(self._beliefs, self._rng)
        config = self.first_new(self._mesh.project(points, self._centres()[0].point)) if len(points) else None
        repeat = self._beliefs.best_repeat() if self._is_noisy else None
        if repeat and (not config or repeat[1] >= self._beliefs.gain(self.space.point(config)[None])[0]):
            return self._note(repeat[0].config, "repeat")
        if config is None and not len(gains):
            config = self._any_that_can_gain()
        if config:
            self.progress.global_tries += 1
            self.progress.global_misses += 1
        return self._note(config, "global")

    def _any_that_can_gain(self) -> dict[str, object] | None:
        """The last look before giving up: the pool is only a sample of a large space."""
        points = self.space.sample(self._rng, 4096)
        return self.first_new(points[self._beliefs.can_gain(points)])

    def _search_locally(self) -> Proposal | None:
        centres = self._centres()
        while self.progress.local_tries < LOCAL_TRIES:
            tries = self.progress.local_tries
            self.progress.local_tries += 1
            centre = centres[tries % len(centres)]
            models = QuadraticModels(self.history, centre, self._mesh.poll_size * 0.5**tries)
            point = models.minimiser(margin=1e-3 * 10**tries) if models.is_ready else None
            if point is not None and (config := self.first_new(self._mesh.project(point[None], centre.point))):
                return self._note(config, "local")
        return None

    def _poll(self) -> Proposal | None:
        """The most promising poll point not yet tried."""
        if self._is_noisy and self.budget - self.history.spent <= GLOBAL_TRIES:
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
