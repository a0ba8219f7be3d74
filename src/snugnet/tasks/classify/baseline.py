"""The trained network that a search shrinks. It is made once, and kept in the run folder."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from snugnet import model_file
from snugnet.errors import SnugnetError
from snugnet.files import write_atomically
from snugnet.optim.run_folder import RunFolder, refuse_change
from snugnet.tasks.classify import recipe, teacher, weights
from snugnet.tasks.classify.batches import Lessons
from snugnet.tasks.classify.data import Split
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.task import BASELINE_FILE, EPOCHS_FROM_SCRATCH, ClassifyTask, read_baseline, steps_for

logger = logging.getLogger("snugnet")
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
EPOCHS_IF_PRETRAINED = 3
LEAK = (
    "The weights may have been trained on the pictures that are held out here. If they were, the baseline's "
    "accuracy is too high: give pictures that they have not seen in a val folder, beside train."
)


def with_baseline(
    task: ClassifyTask, run: Path, source: str | None, steps: int | None, seed: int, progress: Progress
) -> ClassifyTask:
    """Weights that already know the classes are kept as they are, unless `steps` is given."""
    path, given = run / BASELINE_FILE, weights.find_weights(source) if source else None
    if given and weights.may_have_seen_training_pictures(given, task.shape.classes):
        task = replace(task, halves_test=True)
        if task.dataset.is_validation_cut:
            logger.warning(LEAK)
        else:
            logger.info("No training picture is held out, since the weights may have seen it: %s.", task.dataset)
    asked = {name: value for name, value in task.describe().items() if name in ("pictures", "shape")}
    asked |= {"weights": given and hashlib.sha256(given.read_bytes()).hexdigest()[:12], "baseline steps": steps}
    asked = json.loads(json.dumps(asked))
    with RunFolder(run).locked():
        if path.exists():
            with model_file.opened(path) as (about, _):
                refuse_change(run, about["origin"], asked)
        elif (run / "run.json").exists():
            raise SnugnetError(f"{run} holds a different search. Choose another run folder.")
        else:
            name = hashlib.sha256(repr((asked, seed)).encode()).hexdigest()[:8]
            checkpoint = run / f"checkpoint-baseline-{name}.safetensors"
            network = _trained(task, given, steps, seed, progress, checkpoint=checkpoint)
            logger.info("Ranking the baseline's channels.")
            ranking = asdict(teacher.rank(network, Lessons(task.dataset.train, task.shape.resolution)))
            write_atomically(path, weights.encode(network, origin=asked, halves_test=task.halves_test, ranking=ranking))
            checkpoint.unlink(missing_ok=True)
    return replace(task, **read_baseline(run))


def _trained(
    task: ClassifyTask, given: Path | None, steps: int | None, seed: int, progress: Progress, **options: Any
) -> ResNet:
    data, side = task.dataset, task.shape.resolution
    network = recipe.untrained(task.shape, data.classes, seed)
    if given and weights.load_weights(network, given) and steps is None and _knows(network, data.validation):
        logger.info("The weights already know these classes, so they are the baseline as they are.")
        return network
    if steps is None:
        steps = steps_for(EPOCHS_IF_PRETRAINED if given else EPOCHS_FROM_SCRATCH, data, side)
    with progress("Training the baseline", steps) as on_step:
        options |= replace(task, from_scratch=not given).rates
        recipe.train(network, Lessons(data.train, side), steps, seed, grows=not given, on_step=on_step, **options)
    return network


def _knows(network: ResNet, split: Split) -> bool:
    """Whether it is at least halfway from always answering with the commonest class to being always right."""
    return recipe.accuracy(network, split) >= 50 + 50 * int(np.bincount(split.labels).max()) / len(split)
