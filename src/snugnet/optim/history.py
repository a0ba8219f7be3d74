"""The trials so far, grouped by the network that they trained."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.optim.problem import Limit, Metrics, Problem, violation
from snugnet.optim.space import Array, Config


class State(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    STOPPED = "stopped"  # evaluate gave up on it; its metrics are estimates
    FAILED = "failed"
    SCREENED = "screened"  # its measured cost broke a limit, so it was not trained


@dataclass
class Trial:
    """One call of `evaluate`."""

    number: int
    config: Config
    seed: int
    state: State = State.RUNNING
    metrics: Metrics = field(default_factory=dict)
    error: str | None = None
    seconds: float = 0.0
    folder: Path | None = None  # the files that evaluate handed back
    note: dict[str, Any] = field(default_factory=dict, repr=False)  # the solver's own record


@dataclass(eq=False)
class Network:
    """Everything measured about one network."""

    config: Config
    point: Array
    sets_limits: bool = False  # the baseline of a relative limit, which the search cannot do without
    trials: list[Trial] = field(default_factory=list)
    runs: list[Trial] = field(default_factory=list)  # those whose metrics count
    means: Metrics = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Fully trained, more often than not."""
        spoilt = sum(trial.state in (State.FAILED, State.STOPPED) for trial in self.trials)
        complete = sum(trial.state is State.COMPLETE for trial in self.trials)
        return complete > (0 if self.sets_limits else spoilt)

    @property
    def is_running(self) -> bool:
        return any(trial.state is State.RUNNING for trial in self.trials)

    @property
    def is_repeatable(self) -> bool:
        return self.is_complete and all(trial.state in (State.COMPLETE, State.RUNNING) for trial in self.trials)

    def summarise(self) -> None:
        complete, stopped = ([t for t in self.trials if t.state is s] for s in (State.COMPLETE, State.STOPPED))
        self.runs = complete or stopped
        self.means = {}
        for metric in self.runs[0].metrics if self.runs else ():
            values = [run.metrics[metric] for run in self.runs if metric in run.metrics]
            # Averaging differences keeps a repeated value exact, so that it stays on its side of a limit.
            self.means[metric] = values[0] + math.fsum(value - values[0] for value in values) / len(values)


class History:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.trials: list[Trial] = []  # finished, in the order in which they finished
        self.running: dict[int, Trial] = {}
        self.networks: dict[Hashable, Network] = {}
        self.spent = 0  # calls of evaluate, running ones included
        self._network_of: dict[int, Network] = {}

    def begin(self, trial: Trial, key: Hashable | None = None) -> None:
        key = self.problem.key(trial.config) if key is None else key
        if key not in self.networks:
            sets_limits = bool(self.problem.max_drop) and trial.config == self.problem.start
            self.networks[key] = Network(trial.config, self.problem.space.point(trial.config), sets_limits)
        self.networks[key].trials.append(trial)
        self._network_of[trial.number] = self.networks[key]
        self.running[trial.number] = trial
        self.spent += 1

    def finish(self, trial: Trial) -> None:
        del self.running[trial.number]
        self.trials.append(trial)
        self.spent -= trial.state is State.SCREENED
        self.network_of(trial).summarise()

    def next_number(self) -> int:
        """The lowest free number, so that trials lost in a crash leave no gaps."""
        return next(number for number in range(len(self._network_of) + 1) if number not in self._network_of)

    def network_of(self, trial: Trial) -> Network:
        return self._network_of[trial.number]

    def is_new(self, config: Config) -> bool:
        return self.problem.key(config) not in self.networks

    def is_affordable(self, config: Config) -> bool:
        """The cost screen: whether what is known without training meets the limits."""
        cost = self.problem.cost(config)
        limits = (limit for limit in self.limits if limit.metric in cost)
        is_number = all(math.isfinite(cost.get(metric, math.nan)) for metric in self.problem.known)
        return is_number and all(limit.excess(cost[limit.metric]) <= 0 for limit in limits)

    def affordable(self, points: Array) -> Array:
        """The same for many points at once."""
        costs, known = self.problem.costs(points), self.problem.known
        within = [
            limit.excess(costs[:, known.index(limit.metric)]) <= 0 for limit in self.limits if limit.metric in known
        ]
        return np.asarray(np.all([np.isfinite(costs).all(1), *within], axis=0))

    def is_worth_training(self, config: Config) -> bool:
        return self.is_new(config) and self.is_affordable(config)

    @property
    def measured(self) -> list[Network]:
        return [network for network in self.networks.values() if network.runs]

    @property
    def baseline(self) -> Network | None:
        network = self.networks.get(self.problem.key(self.problem.start)) if self.problem.start else None
        return network if network and network.is_complete else None

    @property
    def limits(self) -> list[Limit]:
        baseline = self.baseline if self.problem.max_drop else None
        return self.problem.limits(baseline.means if baseline else None)

    def feasible(self) -> list[Network]:
        """The fully trained networks whose mean metrics meet the limits."""
        limits = self.limits
        return [n for n in self.networks.values() if n.is_complete and not violation(limits, n.means)]

    def losses(self, network: Network) -> list[float]:
        """The objectives, signed so that lower is better."""
        return [objective.sign * network.means[objective.metric] for objective in self.problem.objectives]
