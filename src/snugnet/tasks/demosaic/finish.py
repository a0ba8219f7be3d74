"""After a demosaicing search has chosen: its baselines, and what is measured on finished networks only."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.bayer import metrics
from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.patterns import sample
from snugnet.errors import SnugnetError
from snugnet.files import without_copies
from snugnet.optim.result import Candidate
from snugnet.optim.space import Choice, Config
from snugnet.raw.pictures import find_pictures, fingerprint, read_picture
from snugnet.tasks.base import MODEL_FILE
from snugnet.tasks.comparison import Comparison
from snugnet.tasks.demosaic.scoring import SMALLEST_SIDE
from snugnet.tasks.demosaic.task import DemosaicTask, PaperTask
from snugnet.tasks.latency import Timer

PAPER_BASELINES = ("dmcnn", "dmcnn-vd")


def baseline_config(name: str) -> Config:
    if not (match := re.fullmatch(r"dmcnn(-vd)?(?(1)(?:-(\d{1,3}))?)", name.lower())):
        raise SnugnetError(f"There is no baseline {name!r}. Give dmcnn, dmcnn-vd, or dmcnn-vd-N for N blocks.")
    return {"kind": "dmcnn-vd", "blocks": int(match[2] or 20)} if match[1] else {"kind": "dmcnn"}


def baseline_problem(task: DemosaicTask, name: str) -> dict[str, Any]:
    """Keywords for a `search` of one trial, which gives a baseline a run folder, and so resuming and workers."""
    paper, config = PaperTask(task.pictures, task.steps), baseline_config(name)
    space = {variable: Choice([value]) for variable, value in config.items()}
    goal = {"maximize": "cpsnr", "noisy": False, "budget": 1}
    return {"evaluate": paper.evaluate, "space": space, "cost": paper.cost, "task": paper.describe(), **goal}


def check_test_folders(task: DemosaicTask, folders: Iterable[Path]) -> None:
    for folder in folders:
        both = [*find_pictures(folder), *(find_pictures(task.pictures) if task.pictures else ())]
        if len(without_copies(both)) < len(both):
            raise SnugnetError(f"The test folder {folder} shares pictures with {task.pictures}, which trains.")


def score_on(model: Path, folder: Path, column: str) -> dict[str, float]:
    truths = (read_picture(path, SMALLEST_SIDE) for path in find_pictures(folder))
    run = functools.partial(demosaic, pattern="RGGB", model=model)
    scores = [metrics.cpsnr(truth, run(sample(truth))) for truth in truths if truth is not None]
    if not scores:
        raise SnugnetError(f"None of the pictures in {folder} could be used.")
    error = {f"{column}_error": metrics.standard_error(scores)} if len(scores) > 1 else {}
    return {column: float(np.mean(scores)), **error}


def compare(
    run: Path, networks: Mapping[str, tuple[Candidate, Timer]], baselines: list[str], tests: Sequence[Path]
) -> None:
    """What an earlier call measured on the same pictures or frame is kept."""
    names = [folder.name for folder in tests]
    columns = {f"test {folder if names.count(folder.name) > 1 else folder.name}": folder for folder in tests}
    measured_on = {column: fingerprint(folder) for column, folder in columns.items()}
    measured_on["latency"] = " ".join(sorted({repr(timer) + timer.identity() for _, timer in networks.values()}))
    before = Comparison.of(run)
    kept = {column for column, source in measured_on.items() if before.measured_on.get(column) == source}
    rows = {
        name: {key: value for key, value in before.rows.get(name, {}).items() if key.removesuffix("_error") in kept}
        for name in networks
    }
    notes = ["Scores are CPSNR in dB, ± the standard error between pictures. Latency is in milliseconds."]
    for name, (network, timer) in networks.items():
        row = rows[name] = {m: v for m, v in network.metrics.items() if m not in ("bytes", "memory")} | rows[name]
        if "latency" not in row:
            row["latency"] = timer(network.config)
        for column, folder in columns.items():
            if column not in row and network.folder:
                row |= score_on(network.folder / MODEL_FILE, folder, column)
        Comparison(rows, baselines, notes, measured_on).save(run)


def drop_stale_latency(run: Path, timer: Timer) -> None:
    """A stored comparison keeps its scores, but not times that came from another kernel or processor."""
    stored = Comparison.of(run)
    if stored.rows and timer.identity() not in stored.measured_on.get("latency", ""):
        for row in stored.rows.values():
            row.pop("latency", None)
        stored.measured_on.pop("latency", None)
        stored.save(run)
