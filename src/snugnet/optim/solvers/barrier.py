"""The progressive barrier (Audet and Dennis 2009): how MADS works its way out of an infeasible start."""

import math
from enum import Enum, auto

import numpy as np

from snugnet.optim import pareto
from snugnet.optim.history import History, Network
from snugnet.optim.problem import violation


class Outcome(Enum):
    DOMINATING = auto()  # better than an incumbent in every way
    IMPROVING = auto()  # nearer to feasible, at a worse objective
    UNSUCCESSFUL = auto()


class Barrier:
    """Keeps the best feasible networks, and the best infeasible one under a threshold that only falls."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._threshold = math.inf
        self.feasible: list[Network] = []
        self._infeasible: list[Network] = []  # undominated, by rising violation

    @property
    def infeasible(self) -> Network | None:
        return self._infeasible[-1] if self._infeasible else None

    def violation(self, network: Network) -> float:
        return violation(self._history.limits, network.means)

    def add(self, network: Network) -> Outcome:
        if len(network.trials) > 1:  # a repeat moves a mean, and perhaps a limit
            self._select([n for n in self._history.measured if n.is_complete])
        if len(network.trials) > 1 or not network.is_complete:
            return Outcome.UNSUCCESSFUL
        incumbent, excess = self.infeasible, self.violation(network)
        self._select([*self.feasible, *self._infeasible, network])
        if network in self.feasible:
            return Outcome.DOMINATING
        if network not in self._infeasible:
            return Outcome.UNSUCCESSFUL
        if incumbent is None:
            return Outcome.UNSUCCESSFUL if self.feasible else Outcome.DOMINATING
        if excess > self.violation(incumbent):
            self._tighten(self.violation(incumbent), keep=True)
            return Outcome.UNSUCCESSFUL
        if incumbent not in self._infeasible:
            return Outcome.DOMINATING
        self._tighten(self.violation(incumbent), keep=False)
        return Outcome.IMPROVING

    def _tighten(self, threshold: float, *, keep: bool) -> None:
        self._threshold = threshold if keep else math.nextafter(threshold, 0)
        self._infeasible = [n for n in self._infeasible if self.violation(n) <= self._threshold]

    def _select(self, networks: list[Network]) -> None:
        limits = self._history.limits
        excess = np.array([violation(limits, network.means) for network in networks])
        losses = np.array([self._history.losses(network) for network in networks])
        losses = losses.reshape(len(networks), len(self._history.problem.objectives))
        passing = np.flatnonzero(excess == 0)
        self.feasible = [networks[i] for i in passing[pareto.front(losses[passing])]]
        beaten = np.any(np.all(losses[:, None] >= losses[passing], axis=2), axis=1)
        open_ = np.flatnonzero((excess > 0) & (excess <= self._threshold) & ~beaten)
        self._infeasible = [networks[i] for i in open_[pareto.front(np.c_[excess, losses[:, 0]][open_])]]
