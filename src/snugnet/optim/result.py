"""The answer of a search, and how sure it is."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.optim import pareto
from snugnet.optim.beliefs import Beliefs, is_noisy
from snugnet.optim.history import History, Network, State, Trial
from snugnet.optim.problem import Limit, Metrics, Objective, violation
from snugnet.optim.solvers.base import StopReason
from snugnet.optim.solvers.enumeration import Bound
from snugnet.optim.space import Config


@dataclass(frozen=True)
class Ending:
    reason: StopReason = StopReason.UNFINISHED
    coverage: float | None = None
    bound: Bound | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    """One network, over all of its trainings."""

    config: Config
    metrics: Metrics  # means
    errors: Metrics  # standard errors of those means, for the metrics that repeats showed to vary
    confidence: float | None  # the chance that it truly meets the limits; None if the noise is unknown
    feasible: bool  # by its means
    trials: list[Trial] = field(repr=False)

    @property
    def number(self) -> int:
        return self.trials[0].number

    @property
    def folder(self) -> Path | None:
        return self.trials[0].folder


@dataclass(frozen=True, repr=False)
class Result:
    best: Candidate | None  # with two objectives, the knee of the front
    front: list[Candidate]
    trials: list[Trial]
    candidates: list[Candidate]  # every fully trained network
    baseline: Candidate | None
    nearest_miss: Candidate | None  # when nothing meets the limits
    objectives: list[Objective]
    limits: list[Limit]
    stop_reason: StopReason
    coverage: float | None  # exhaustive and grid search: the share of the candidates that were tried
    bound: Bound | None  # grid search
    scratch: Any = None  # keeps the trials' files alive when there is no run folder

    def __repr__(self) -> str:
        answer = f"best={self.best}" if self.best else f"nothing meets the limits, nearest_miss={self.nearest_miss}"
        return f"Result({answer}, {len(self.trials)} trials, stopped because {self.stop_reason})"


def _noise_levels(networks: list[Network]) -> Metrics:
    """Each metric's standard deviation between trainings of one network, pooled."""
    squares: dict[str, list[float]] = {}
    for network in networks:
        for metric, mean in network.means.items() if len(network.runs) > 1 else ():
            values = [run.metrics[metric] for run in network.runs if metric in run.metrics]
            freedom = len(values) - 1
            squares.setdefault(metric, []).extend([sum((v - mean) ** 2 for v in values) / max(freedom, 1)] * freedom)
    return {metric: math.sqrt(np.mean(values)) for metric, values in squares.items() if any(values)}


def summarise(history: History, ending: Ending, scratch: Any = None) -> Result:
    problem, limits = history.problem, history.limits
    networks = [network for network in history.measured if network.is_complete]
    noise = _noise_levels(networks)
    feasible = history.feasible()
    picks = [feasible[i] for i in pareto.front(np.array([history.losses(network) for network in feasible]))]
    passing = set(feasible)
    confidence: dict[Network, float] = {}
    are_limits_exact = bool(limits) and all(limit.metric in problem.known for limit in limits)
    if any(is_noisy(history, metric) and metric in noise for metric in problem.metrics):
        beliefs = Beliefs(history)
        picks = [beliefs.networks[i] for i in beliefs.picks()] or picks
        confidence = dict(zip(beliefs.networks, beliefs.confidence.tolist(), strict=True))
    elif not problem.noisy or are_limits_exact or any(len(network.runs) > 1 for network in networks):
        confidence = {network: float(network in passing) for network in networks}
    candidates = {
        network: Candidate(
            network.config,
            network.means,
            {metric: level / math.sqrt(len(network.runs)) for metric, level in noise.items()},
            confidence.get(network),
            network in passing,
            network.runs,
        )
        for network in networks
    }
    misses = [] if picks else sorted(networks, key=lambda network: violation(limits, network.means))
    return Result(
        best=candidates[_knee(history, picks)] if picks else None,
        front=[candidates[network] for network in picks],
        trials=sorted((t for t in history.trials if t.state is not State.RUNNING), key=lambda trial: trial.number),
        candidates=list(candidates.values()),
        baseline=candidates[history.baseline] if history.baseline else None,
        nearest_miss=candidates[misses[0]] if misses else None,
        objectives=problem.objectives,
        limits=limits,
        stop_reason=ending.reason,
        coverage=ending.coverage,
        bound=ending.bound,
        scratch=scratch,
    )


def _knee(history: History, front: list[Network]) -> Network:
    losses = np.array([history.losses(network) for network in front])
    costs = (losses > 0).all(0) & np.array([objective.sign > 0 for objective in history.problem.objectives])
    losses[:, costs] = np.log(losses[:, costs])  # costs compare by ratio
    return front[pareto.knee(losses)]
