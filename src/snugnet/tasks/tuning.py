"""Bayesian optimisation of one network's learning rate and L2. Each is a search of its own, in RUN/tune/TRIAL."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from snugnet.optim.result import Candidate, Result
from snugnet.optim.run_folder import RunFolder
from snugnet.optim.space import Config
from snugnet.tasks.base import Task


def folder_of(run: Path, number: int) -> Path:
    return run / "tune" / str(number)


def problem(task: Task, network: Candidate) -> dict[str, Any]:
    """Keywords for `search`."""
    config = network.config

    def evaluate(rates: Config, seed: int) -> dict[str, float]:
        return task.evaluate(config, seed, **rates)

    about = {"task": "tune", "network": config}
    return {"evaluate": evaluate, "space": task.tunable(), "start": task.rates, "maximize": task.quality, "task": about}


def tunings_of(run: Path, networks: Iterable[Candidate]) -> dict[Candidate, Result]:
    """How each one's tuning stands, if it has an answer yet."""
    folders = {network: folder_of(run, network.number) for network in networks}
    begun = {network: RunFolder(path).result() for network, path in folders.items() if (path / "run.json").exists()}
    return {network: result for network, result in begun.items() if result.best}
