"""The classifier search: a space, a cost and an evaluate."""

import functools
import hashlib
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snugnet.errors import SnugnetError, needs_extra
from snugnet.optim.evaluation import StopTrial, current_trial
from snugnet.optim.problem import Metrics
from snugnet.optim.space import Config, Float, Int
from snugnet.tasks.base import Task
from snugnet.tasks.classify.data import Dataset, load_dataset
from snugnet.tasks.classify.shape import Shape, cost

if TYPE_CHECKING:
    from snugnet.tasks.classify.recipe import Teacher

BASELINE_FILE = "baseline.snug"
GLANCE_AT, GLANCE_PICTURES = 0.4, 500
RECOVERABLE = 0.5  # of the errors at the glance, the share that the rest of a training might still remove


def space_of(shape: Shape, *, tapered: bool) -> tuple[dict[str, Float | Int], Config]:
    """The variables, and the baseline's own values of them."""
    step = 2 ** max(int(math.log2(shape.resolution / 8)), 0)
    # At 16 pixels the ImageNet stem leaves the last stride one pixel, whose bfloat16 gradients PyTorch gets wrong.
    least = max(shape.resolution // 2, 17 if shape.stem == "imagenet" else 0)
    if least > shape.resolution:
        raise SnugnetError(f"The ImageNet stem needs {least} pixels or more. Give --stem cifar.")
    space: dict[str, Float | Int] = {
        "depth": Float(0.25, 1, step=0.0625),
        "width": Float(0.125, 1, step=0.0625),
        "taper": Float(0.25, 1, step=0.125),
        "resolution": Int(least + (shape.resolution - least) % step, shape.resolution, step=step),
    }
    if not tapered:
        del space["taper"]
    return space, dict.fromkeys(space, 1.0) | {"resolution": shape.resolution}


@dataclass(frozen=True)
class ClassifyTask(Task):
    data: str
    shape: Shape  # the baseline's
    steps: int
    from_scratch: bool
    halves_test: bool = False  # see `load_dataset`
    baseline: bytes = field(default=b"", repr=False)  # its model file, which travels to the workers

    quality = "accuracy"

    @property
    def full_steps(self) -> int:
        return 10 * self.steps

    @property
    def rates(self) -> Metrics:
        return {"learning_rate": 3e-3 if self.from_scratch else 1e-4, "l2": 0.05}

    @property
    def dataset(self) -> Dataset:
        return load_dataset(self.data, self.halves_test)

    def cost(self, config: Config) -> Metrics:
        return cost(self.shape.scaled(config))

    def describe(self) -> dict[str, Any]:
        settings = {
            "data": self.data,
            "shape": asdict(self.shape),
            "steps": self.steps,
            "from_scratch": self.from_scratch,
            "halves_test": self.halves_test,
        }
        weights = hashlib.sha256(self.baseline).hexdigest()[:12]
        return {"task": "classify", **settings, "pictures": self.dataset.fingerprint(), "baseline weights": weights}

    @classmethod
    def from_run(cls, run: Path, about: dict[str, Any]) -> "ClassifyTask":
        baseline = b"" if about["from_scratch"] else (run / BASELINE_FILE).read_bytes()
        settings = {name: about[name] for name in ("data", "steps", "from_scratch", "halves_test")}
        task = cls(**settings, shape=Shape.from_description(about["shape"]), baseline=baseline)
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
            from snugnet.tasks.classify import recipe, weights

        shape, data = self.shape.scaled(config), self.dataset
        teacher = None if self.from_scratch else _teacher(self)
        network = teacher.child(shape) if teacher else recipe.untrained(shape, data.classes, seed)

        def glance(step: int) -> None:
            if step == int(GLANCE_AT * steps):
                errors = 100 - recipe.accuracy(network, data.validation.sample(GLANCE_PICTURES))
                if 100 - errors * (1 - RECOVERABLE) < floor:
                    raise StopTrial({"accuracy": 100 - errors * (1 - RECOVERABLE / 2)})

        if floor and teacher and shape != self.shape:
            options["on_step"] = glance
        lessons = recipe.Lessons(data.train, self.shape.resolution)
        options = self.rates | options
        recipe.train(network, lessons, steps, seed, teacher=teacher, **options)
        accuracy = recipe.accuracy(network, data.validation)
        # Extra training that harms the baseline must not lower the bar.
        if teacher and shape == self.shape and (before := teacher.accuracy(data.validation)) > accuracy:
            return self.baseline, {"accuracy": before}
        return weights.encode(network, halves_test=self.halves_test), {"accuracy": accuracy}

    def evaluate(self, config: Config, seed: int, **options: Any) -> Metrics:
        floors = [limit.bound for limit in current_trial().limits if limit.metric == "accuracy"]
        return super().evaluate(config, seed, floor=max(floors, default=0), **options)


@functools.lru_cache(maxsize=1)
def _teacher(task: ClassifyTask) -> "Teacher":
    from snugnet.tasks.classify import recipe, weights

    network = weights.decode(task.baseline, task.shape, task.dataset.classes)
    return recipe.Teacher(network, recipe.Lessons(task.dataset.train, task.shape.resolution))
