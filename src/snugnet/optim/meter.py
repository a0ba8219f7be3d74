"""Measured costs, which hold only for the code and the processor that gave them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from snugnet.errors import SnugnetError
from snugnet.optim.history import Trial
from snugnet.optim.problem import Problem, numbers_in
from snugnet.optim.space import Config


@dataclass(frozen=True)
class Meter:
    """A network's measurement is kept in the note of its first trial."""

    measure: Callable[[Config], Mapping[str, float]]
    identity: str  # what the measurements depend on

    def take(self, trial: Trial) -> None:
        trial.note |= {
            "measured": numbers_in(self.measure(dict(trial.config)), "measure"),
            "measured_on": self.identity,
        }

    def retake_stale(self, problem: Problem, stored: Sequence[Trial]) -> bool:
        """Measure again what was measured on something else. Returns whether there was any."""
        stale = [t for t in stored if "measured" in t.note and t.note.get("measured_on", "") != self.identity]
        if not stale:
            return False
        logging.getLogger("snugnet").info(
            "%d networks were measured with other code or on another processor. Measuring them again.", len(stale)
        )
        for trial in stale:
            before = trial.note["measured"]
            self.take(trial)
            if lost := [metric for metric in before if metric not in trial.note["measured"]]:
                raise SnugnetError(
                    f"measure now gives no finite {', '.join(lost)} for {trial.config}, and the stored value was "
                    "measured on something else. Correct measure, or choose another run folder."
                )
        fresh = {problem.key(trial.config): trial.note["measured"] for trial in stale}
        for trial in stored:
            trial.metrics |= fresh.get(problem.key(trial.config), {})
        return True
