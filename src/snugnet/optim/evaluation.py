"""One call of the user's `evaluate`, wherever it runs."""

import contextvars
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snugnet.errors import SnugnetError
from snugnet.optim.history import State
from snugnet.optim.problem import Limit, Metrics, numbers_in
from snugnet.optim.space import Config

Evaluate = Callable[[Config, int], Mapping[str, Any]]


class StopTrial(Exception):  # noqa: N818
    """Raise it in `evaluate` to give up on a hopeless network, with estimates of its final metrics.

    The solver learns from the estimates, and the network is never picked.
    """

    def __init__(self, metrics: Mapping[str, float] | None = None) -> None:
        super().__init__(metrics)
        self.metrics = dict(metrics or {})


@dataclass
class RunningTrial:
    """What `evaluate` can know about its trial."""

    number: int
    limits: list[Limit]  # those relative to the baseline included, once it is measured
    _scratch: tempfile.TemporaryDirectory[str] | None = field(default=None, repr=False)

    @property
    def folder(self) -> Path:
        """Files written here come back with the trial, also from another machine."""
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="snugnet-")
        return Path(self._scratch.name)

    def take_files(self) -> dict[str, bytes]:
        if self._scratch is None:
            return {}
        with self._scratch:
            paths = (path for path in self.folder.rglob("*") if path.is_file())
            return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}


_current: contextvars.ContextVar[RunningTrial] = contextvars.ContextVar("trial")


def current_trial() -> RunningTrial:
    """The trial that the calling `evaluate` is running."""
    if (trial := _current.get(None)) is None:
        raise SnugnetError("current_trial() works only inside evaluate, during a search.")
    return trial


@dataclass
class Evaluation:
    state: State
    metrics: Metrics = field(default_factory=dict)
    reported: list[str] = field(default_factory=list)  # every name returned, whatever its value
    error: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    seconds: float = 0.0
    exception: Exception | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"exception": None}  # it may not pickle; its traceback travels as text


def run_trial(evaluate: Evaluate, config: Config, seed: int, trial: RunningTrial) -> Evaluation:
    token, began = _current.set(trial), time.perf_counter()
    try:
        try:
            state, returned = State.COMPLETE, evaluate(dict(config), seed)
        except StopTrial as stop:
            state, returned = State.STOPPED, stop.metrics
        evaluation = Evaluation(state, numbers_in(returned, "evaluate"), list(map(str, returned)))
    except SnugnetError as error:
        evaluation = Evaluation(State.FAILED, error=str(error))
    except Exception as error:
        text = "".join(traceback.format_exception(error)).strip()
        traceback.clear_frames(error.__traceback__)  # its frames may hold a network's memory
        evaluation = Evaluation(State.FAILED, error=text, exception=error)
    finally:
        _current.reset(token)
        files = trial.take_files()
    evaluation.files, evaluation.seconds = files, time.perf_counter() - began
    return evaluation
