"""After a classifier search has chosen: test accuracy, measured once."""

import logging
from pathlib import Path

from snugnet.files import write_atomically
from snugnet.optim.result import Result
from snugnet.optim.run_folder import RunFolder
from snugnet.optim.space import Config
from snugnet.tasks.base import MODEL_FILE
from snugnet.tasks.classify import scoring
from snugnet.tasks.classify.baseline import LEAK
from snugnet.tasks.classify.task import ClassifyTask
from snugnet.tasks.comparison import WEIGHTS_NOTE, Comparison

logger = logging.getLogger("snugnet")


def compare(run: Path, task: ClassifyTask, result: Result, start: Config, max_drop: float | None) -> None:
    """The pick beside the baseline after the same training. A resumed search with the same pick is not tested again."""
    if not result.best or not result.best.folder:
        return
    if result.baseline and result.baseline.folder:
        baseline = result.baseline.folder / MODEL_FILE
    elif not (baseline := run / "baseline-trained.snug").exists():
        logger.info("The baseline is over the limits, so it was no trial. It gets the same training now.")
        write_atomically(baseline, task.train(start, 0, task.steps)[0])
    models, data = {"the baseline": baseline}, task.dataset
    if result.best is not result.baseline:
        models[f"trial {result.best.number}"] = result.best.folder / MODEL_FILE
    if list(Comparison.of(run).rows) == list(models):
        return
    logger.info("Measuring test accuracy.")
    comparison, accuracy = scoring.compare(models, data, data.test), result.best.metrics["accuracy"]
    notes = [
        f"{WEIGHTS_NOTE}{result.best.folder.relative_to(RunFolder(run).path) / MODEL_FILE}.",
        max_drop is not None and scoring.doubt_about(max_drop, accuracy, len(data.validation)),
        task.halves_test and data.is_validation_cut and LEAK,
    ]
    comparison.notes += [note for note in notes if note]
    comparison.save(run)
