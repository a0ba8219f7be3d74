"""What the commands need of a built-in task."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from snugnet.errors import SnugnetError
from snugnet.optim.evaluation import current_trial
from snugnet.optim.problem import Metrics
from snugnet.optim.space import Config, Float

MODEL_FILE = "model.snug"


class Task(ABC):
    """A frozen set of settings, so that it can be sent to a worker and stored with a run."""

    steps: int  # of a trial
    quality: str  # the metric that training raises

    @property
    @abstractmethod
    def full_steps(self) -> int:
        """How long `snugnet train` takes by default."""

    @property
    @abstractmethod
    def rates(self) -> Metrics:
        """The default `learning_rate` and `l2`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """JSON from which `stored_task` builds it again."""

    @abstractmethod
    def train(self, config: Config, seed: int, steps: int, **options: Any) -> tuple[bytes, Metrics]:
        """A model file and its validation scores. `options` are rates, `checkpoint` and `on_step`."""

    def evaluate(self, config: Config, seed: int, **options: Any) -> Metrics:
        content, scores = self.train(config, seed, self.steps, **options)
        (current_trial().folder / MODEL_FILE).write_bytes(content)
        return scores

    def tunable(self) -> dict[str, Float]:
        rate, l2 = self.rates["learning_rate"], self.rates["l2"]
        return {"learning_rate": Float(rate / 10, rate * 10, log=True), "l2": Float(l2 / 100, l2 * 10, log=True)}


def stored_task(run: Path, about: dict[str, Any]) -> Task:
    from snugnet.tasks.classify.task import ClassifyTask
    from snugnet.tasks.demosaic.task import SPACES

    try:
        if about.get("task") == "demosaic":
            return SPACES[about["family"]](about["pictures"] and Path(about["pictures"]), about["steps"])
        if about.get("task") == "classify":
            return ClassifyTask.from_run(run, about)
    except (KeyError, TypeError) as error:
        raise SnugnetError(f"The task in {run / 'run.json'} is damaged ({error!r}).") from None
    raise SnugnetError(f"{run} searched a program or function of your own, which snugnet cannot train.")
