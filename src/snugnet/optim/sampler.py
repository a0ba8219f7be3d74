"""MADS as a sampler for any Optuna study."""

import math
import threading
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from snugnet.errors import SnugnetError
from snugnet.optim.history import History, State, Trial
from snugnet.optim.problem import Problem
from snugnet.optim.solvers.mads import Mads
from snugnet.optim.space import Choice, Config, Float, Int, Space, Variable

NOTE = "snugnet:proposal"


def _variable(distribution: Any) -> Variable:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))
    kind = Int if isinstance(distribution, IntDistribution) else Float
    return kind(distribution.low, distribution.high, step=distribution.step, log=distribution.log)


class MadsSampler(optuna.samplers.BaseSampler):
    """The solver of `snugnet.search`, for one or two objectives and the constraints of `trial.set_constraint`.

    Parameters that not every trial has are sampled at random.

    Args:
        noisy: Whether the objective varies between calls. If so, some trials repeat earlier ones.
        budget: The number of trials that are planned, which decides how soon it settles on a pick.
    """

    def __init__(self, *, seed: int | None = None, noisy: bool = False, budget: int = 100) -> None:
        self._seed = int(np.random.default_rng(seed).integers(2**31))
        self._noisy, self._budget = noisy, budget
        self._random = optuna.samplers.RandomSampler(seed)
        self._lock = threading.Lock()
        self._problem_asked: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_seed": self._seed, "_noisy": self._noisy, "_budget": self._budget, "_random": self._random}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock(), _problem_asked=None)

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        common = optuna.search_space.intersection_search_space(study.get_trials(deepcopy=False))
        return {name: distribution for name, distribution in common.items() if not distribution.single()}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            others = [other for other in study.get_trials(deepcopy=False) if other.number != trial.number]
            constraints = sorted({name for other in others for name in other.constraints})
            if self._problem_asked != (asked := (study.study_name, search_space, constraints)):
                self._problem_asked = asked
                self._start(study, search_space, constraints)
            for other in others:
                self._catch_up(other, search_space)
            self._solver.budget = max(self._budget, len(others) + 1)
            if (proposal := self._solver.ask()) is None:
                return {}
            study._storage.set_trial_system_attr(
                trial._trial_id, NOTE, {"config": proposal.config, "note": proposal.note}
            )
        return {name: search_space[name].to_external_repr(value) for name, value in proposal.config.items()}

    def _start(self, study: optuna.Study, search_space: dict[str, BaseDistribution], constraints: list[str]) -> None:
        directions = {f"value {index}": direction.name for index, direction in enumerate(study.directions)}
        problem = Problem(
            Space({name: _variable(distribution) for name, distribution in search_space.items()}),
            minimize=[name for name in directions if directions[name] == "MINIMIZE"],
            maximize=[name for name in directions if directions[name] == "MAXIMIZE"],
            at_most={f"constraint {name}": 0 for name in constraints},
            noisy=self._noisy,
        )
        self._solver = Mads(History(problem), self._seed, self._budget)
        self._begun: set[int] = set()

    def _catch_up(self, other: FrozenTrial, search_space: dict[str, BaseDistribution]) -> None:
        history = self._solver.history
        if other.number not in self._begun:
            proposed = other.system_attrs.get(NOTE, {"config": {}, "note": {}})
            config: Config = {name: proposed["config"][name] for name in search_space if name in proposed["config"]}
            for name, distribution in search_space.items():
                if other.distributions.get(name) == distribution:
                    config[name] = distribution.to_internal_repr(other.params[name])
            try:
                config = history.problem.space.check(config, "A trial")
            except SnugnetError:  # it has not asked for every parameter yet, or lies outside the space
                return
            self._begun.add(other.number)
            history.begin(Trial(other.number, config, 0, note=proposed["note"]))
        if other.state.is_finished() and (trial := history.running.get(other.number)):
            metrics = dict.fromkeys(history.problem.at_most, 0.0)  # to Optuna, a constraint not set is met
            metrics |= {f"constraint {name}": value for name, value in other.constraints.items()}
            metrics |= {f"value {index}": value for index, value in enumerate(other.values or ())}
            is_usable = other.state is TrialState.COMPLETE and all(map(math.isfinite, metrics.values()))
            trial.state, trial.metrics = (State.COMPLETE, metrics) if is_usable else (State.FAILED, {})
            history.finish(trial)
            self._solver.tell(trial)
