"""Latency as a cost: predicted for the thousands of candidates, and measured for those proposed."""

import json
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically
from snugnet.machine import processor
from snugnet.optim.space import Config, is_number
from snugnet.tasks.programs import Program

MIN_REPEATS = 5
MIN_SECONDS, MAX_SECONDS = 1.0, 10.0
BOARD_TIMEOUT = 600


def time_call(call: Callable[[], object]) -> float:
    """The fastest tenth's time in milliseconds, after a warm-up: other programs only ever add time."""
    call()
    seconds: list[float] = []
    while sum(seconds) < (MAX_SECONDS if len(seconds) < MIN_REPEATS else MIN_SECONDS):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.quantile(seconds, 0.1))


@dataclass(frozen=True)
class Timer(ABC):
    """Times an untrained network: here, or by the user's command on their board."""

    command: str | None

    @abstractmethod
    def onnx(self, config: Config) -> bytes: ...

    @abstractmethod
    def call(self, config: Config) -> Callable[[], object]:
        """One run on the engine that would run the network here."""

    @abstractmethod
    def engine(self) -> str:
        """Names the code that `call` runs."""

    @abstractmethod
    def features(self, config: Config) -> list[float]:
        """Sizes of which the time is nearly a weighted sum."""

    @abstractmethod
    def probes(self) -> list[Config]:
        """Networks that differ enough for a first fit."""

    def identity(self) -> str:
        """What its times depend on here. A board's times depend on nothing here."""
        return "" if self.command else f"{self.engine()} with {processor()}"

    def __call__(self, config: Config) -> float:
        if not self.command:
            return time_call(self.call(config))
        with tempfile.TemporaryDirectory() as folder:
            exported = Path(folder) / "model.onnx"
            exported.write_bytes(self.onnx(config))
            latency = Program(self.command, ["model"]).run({"model": str(exported)}, BOARD_TIMEOUT).get("latency")
        if latency is None or not is_number(latency):
            raise SnugnetError('The --measure command must print its time in milliseconds, as in {"latency": 12.5}.')
        return float(latency)


class LatencyPredictor:
    """A non-negative linear fit to every network timed so far. The times are kept in `store`, for resuming."""

    def __init__(
        self,
        features: Callable[[Config], Sequence[float]],
        timer: Callable[[Config], float],
        probes: Sequence[Config],
        store: Path | None,
    ) -> None:
        self._features, self._timer, self._store = features, timer, store
        self._timed: list[list[float]] = []  # each row is features, then milliseconds
        if store and store.exists():
            try:
                self._timed = json.loads(store.read_bytes())
                self._fit()
            except (ValueError, TypeError, IndexError) as error:
                raise SnugnetError(f"{store} is damaged ({error}). Delete it to time the networks again.") from None
        for probe in probes[len(self._timed) :]:
            self.measure(probe)

    def _fit(self) -> None:
        timed = np.array(self._timed, float)
        relative = timed[:, :-1] / np.maximum(timed[:, -1:], 1e-9)
        weights = nnls(relative, np.ones(len(timed)))[0]
        # Err on the fast side: a wrong "too slow" is never corrected, but a wrong "fast enough" is measured.
        self._weights = weights / np.quantile(relative @ weights, 0.9)

    def predict(self, config: Config) -> float:
        return float(self._weights @ self._features(config))

    def measure(self, config: Config) -> float:
        milliseconds = self._timer(config)
        self._timed.append([*self._features(config), milliseconds])
        if self._store:
            write_atomically(self._store, json.dumps(self._timed).encode())
        self._fit()
        return milliseconds
