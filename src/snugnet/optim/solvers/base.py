"""What every solver shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from snugnet.optim.history import History, Trial
from snugnet.optim.space import Array, Config

MAX_LISTED = 20_000  # a finite space up to this size is held whole
RANDOM_TRIES = 20_000


class StopReason(StrEnum):
    BUDGET = "the budget is spent"
    EXHAUSTED = "no candidate is left that could be better"
    CONVERGED = "the mesh has converged"
    SCREENED = "nearly every network measured was over a cost limit"
    UNFINISHED = "the search has not finished"


@dataclass(frozen=True)
class Proposal:
    config: Config
    note: dict[str, Any] = field(default_factory=dict)  # stored with the trial, for `tell` and `restore`


class Solver(ABC):
    """Proposes configs. Given the same seed and finished trials, it proposes the same one."""

    plans_repeats = False  # otherwise the loop keeps part of a noisy search's budget to confirm the pick
    stop_reason = StopReason.EXHAUSTED  # why `ask` has nothing more

    def __init__(self, history: History, seed: int, budget: int) -> None:
        self.history, self.problem, self.space = history, history.problem, history.problem.space
        self.seed, self.budget = seed, budget

    @abstractmethod
    def ask(self) -> Proposal | None:
        """The next config to train. It passes the cost screen, and is new unless repeated on purpose."""

    def tell(self, trial: Trial) -> None:  # noqa: B027
        """Take note of a trial that has just joined the history."""

    def restore(self, trial: Trial) -> None:  # noqa: B027
        """Catch up with a stored trial that is about to join the history."""

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def first_new(self, points: Array) -> Config | None:
        for start in range(0, len(points), 32):
            configs = self.space.configs(points[start : start + 32])
            if config := next(filter(self.history.is_worth_training, configs), None):
                return config
        return None

    def random_config(self) -> Config | None:
        """A new config that passes the cost screen, or None if none can be found."""
        rng = self.rng(self.history.next_number(), 1)
        if config := self.first_new(self.space.sample(rng, 256)):
            return config
        if self.space.size <= MAX_LISTED:
            left = list(filter(self.history.is_worth_training, self.space.product()))
            return left[rng.integers(len(left))] if left else None
        # A tight cost limit leaves a corner that uniform points miss.
        points = self.space.sample(rng, RANDOM_TRIES)
        shrink = np.where(self.space.ordered, np.linspace(1, 0, RANDOM_TRIES)[:, None], 1)
        return self.first_new(np.vstack([points, self.space.snap(points * shrink)]))


class RandomSearch(Solver):
    def ask(self) -> Proposal | None:
        config = self.random_config()
        return Proposal(config) if config else None
