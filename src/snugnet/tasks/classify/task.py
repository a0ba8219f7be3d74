"""The classifier search: a space, a cost and an evaluate."""

import functools
import hashlib
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snugnet import model_file
from snugnet.errors import SnugnetError, needs_extra
from snugnet.optim.evaluation import StopTrial, current_trial
from snugnet.optim.problem import Metrics
from snugnet.optim.space import Config, Float, Int
from snugnet.tasks.base import Task
from snugnet.tasks.classify.data import Dataset, load_dataset
from snugnet.tasks.classify.scaling import Ranking, Scaling
from snugnet.tasks.classify.shape import Shape, batch_size, cost

if TYPE_CHECKING:
    from snugnet.tasks.classify.teacher import Teacher

BASELINE_FILE = "baseline.snug"
EPOCHS_FROM_SCRATCH, MIN_STEPS, MAX_TRIAL_STEPS = 30, 100, 2000
GLANCE_PICTURES = 500
# After this share of the steps, the errors that might still go: the larger of a share of them and some points.
RECOVERABLE = {0: (0.6, 10), 0.4: (0.3, 1)}


def steps_for(epochs: int, data: Dataset, side: int) -> int:
    return max(math.ceil(epochs * len(data.train) / batch_size(side)), MIN_STEPS)


def read_baseline(run: Path) -> dict[str, Any]:
    """The task's fields that its baseline file fills."""
    with model_file.opened(run / BASELINE_FILE) as (about, _):
        return {"baseline": (run / BASELINE_FILE).read_bytes(), "ranking": Ranking(**about["ranking"])}


def space_of(shape: Shape) -> tuple[dict[str, Float | Int], Config]:
    """The variables, and the baseline's own values of them."""
    step = 2 ** max(int(math.log2(shape.resolution / 8)), 0)
    # At 16 pixels the ImageNet stem leaves the last stride one pixel, whose bfloat16 gradients PyTorch gets wrong.
    least = max(shape.resolution // 2, 17 if shape.stem == "imagenet" else 0)
    if least > shape.resolution:
        raise SnugnetError(f"The ImageNet stem needs {least} pixels or more. Give --stem cifar.")
    space: dict[str, Float | Int] = {
        "depth": Float(0.25, 1, step=0.0625),
        "width": Float(0.125, 1, step=0.03125),
        "resolution": Int(least + (shape.resolution - least) % step, shape.resolution, step=step),
    }
    return space, dict.fromkeys(space, 1.0) | {"resolution": shape.resolution}


@dataclass(frozen=True)
class ClassifyTask(Task):
    data: str
    shape: Shape  # the baseline's
    steps: int
    from_scratch: bool
    priced: tuple[str, ...] = ()  # the costs by which `Scaling` shares out a width; with none, all layers scale alike
    halves_test: bool = False  # see `load_dataset`
    baseline: bytes = field(default=b"", repr=False)  # its model file, which travels to the workers
    ranking: Ranking | None = field(default=None, repr=False, compare=False)  # from that file

    quality = "accuracy"

    @property
    def full_steps(self) -> int:
        return 10 * self.steps

    @property
    def rates(self) -> Metrics:
        return {"learning_rate": 0.035 if self.from_scratch else 0.004, "l2": 0.05}

    @property
    def dataset(self) -> Dataset:
        return load_dataset(self.data, self.halves_test)

    def scaled(self, config: Config) -> Shape:
        return _scaling(self)(config) if self.ranking and self.priced else self.shape.scaled(config)

    def cost(self, config: Config) -> Metrics:
        return cost(self.scaled(config))

    def least_cost(self) -> Metrics:
        """Of the smallest network; or, before the baseline is ranked, of the smallest that any ranking could give."""
        corner = {name: variable.low for name, variable in space_of(self.shape)[0].items()}
        if self.priced and not self.from_scratch and not self.ranking:
            return cost(self.shape.scaled(corner | {"depth": 0, "width": 0}))
        return self.cost(corner)

    def describe(self) -> dict[str, Any]:
        settings = {
            "data": self.data,
            "shape": asdict(self.shape),
            "steps": self.steps,
            "from_scratch": self.from_scratch,
            "priced": list(self.priced),
            "halves_test": self.halves_test,
        }
        weights = hashlib.sha256(self.baseline).hexdigest()[:12]
        return {"task": "classify", **settings, "pictures": self.dataset.fingerprint(), "baseline weights": weights}

    @classmethod
    def from_run(cls, run: Path, about: dict[str, Any]) -> ClassifyTask:
        baseline = {} if about["from_scratch"] else read_baseline(run)
        settings = {name: about[name] for name in ("data", "steps", "from_scratch", "halves_test")}
        task = cls(**settings, **baseline, shape=Shape.from_description(about["shape"]), priced=tuple(about["priced"]))
        now = task.describe()
        for name in ("pictures", "baseline weights"):  # other pictures would be split otherwise, and leak
            if now[name] != about[name]:
                raise SnugnetError(
                    f"The {name} of {run} have changed since the search: {about[name]}; now {now[name]}."
                )
        return task

    def train(self, config: Config, seed: int, steps: int, floor: float = 0, **options: Any) -> tuple[bytes, Metrics]:
        """It gives up early on a network that has no hope of reaching the accuracy `floor`."""
        with needs_extra("train"):
            from snugnet.tasks.classify import batches, recipe, weights

        shape, data = self.scaled(config), self.dataset
        teacher = None if self.from_scratch else _teacher(self)
        network = teacher.child(shape) if teacher else recipe.untrained(shape, data.classes, seed)

        def glance(step: int) -> None:
            for share, points in (hope for after, hope in RECOVERABLE.items() if step == int(after * steps)):
                sample = data.validation.sample(GLANCE_PICTURES)
                errors = 100 - recipe.accuracy(network, sample)
                fewest = errors - 2 * math.sqrt(errors * (100 - errors) / len(sample))
                if 100 - fewest + max(share * fewest, points) < floor:
                    raise StopTrial({"accuracy": 100 - errors * (1 - share / 2)})

        if floor and teacher and shape != self.shape:
            glance(0)
            options["on_step"] = glance
        lessons = batches.Lessons(data.train, self.shape.resolution)
        options = self.rates | options
        recipe.train(network, lessons, steps, seed, teacher=teacher, grows=self.from_scratch, **options)
        accuracy = recipe.accuracy(network, data.validation)
        # Extra training that harms the baseline must not lower the bar.
        if teacher and shape == self.shape and (before := _accuracy_as_given(self)) > accuracy:
            return self.baseline, {"accuracy": before}
        return weights.encode(network, halves_test=self.halves_test), {"accuracy": accuracy}

    def evaluate(self, config: Config, seed: int, **options: Any) -> Metrics:
        floors = [limit.bound for limit in current_trial().limits if limit.metric == "accuracy"]
        return super().evaluate(config, seed, floor=max(floors, default=0), **options)


# A worker is sent the task anew for every trial, so these are kept by its value.
@functools.lru_cache(maxsize=1)
def _scaling(task: ClassifyTask) -> Scaling:
    assert task.ranking
    return Scaling(task.shape, task.ranking, task.priced)


@functools.lru_cache(maxsize=1)
def _teacher(task: ClassifyTask) -> Teacher:
    from snugnet.tasks.classify import batches, teacher, weights

    assert task.ranking
    network = weights.decode(task.baseline, task.shape, task.dataset.classes)
    lessons = batches.Lessons(task.dataset.train, task.shape.resolution)
    return teacher.Teacher(network, task.ranking, lessons, task.steps)


@functools.lru_cache(maxsize=1)
def _accuracy_as_given(task: ClassifyTask) -> float:
    from snugnet.tasks.classify import recipe

    return recipe.accuracy(_teacher(task).network, task.dataset.validation)
