"""Latency as a cost: predicted for the thousands of candidates, and measured for those proposed."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically
from snugnet.optim.space import Config, is_number
from snugnet.tasks.programs import Program

MIN_REPEATS = 5
MIN_SECONDS = 0.5
BOARD_TIMEOUT = 600


def time_call(call: Callable[[], object]) -> float:
    """The median in milliseconds, after a warm-up."""
    call()
    seconds: list[float] = []
    while len(seconds) < MIN_REPEATS or sum(seconds) < MIN_SECONDS:
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds))


def time_on_board(command: str, model: Path) -> float:
    """What the user's own script reports for an exported file."""
    latency = Program(command, ["model"]).run({"model": str(model)}, BOARD_TIMEOUT).get("latency")
    if latency is None or not is_number(latency):
        raise SnugnetError('The --measure command must print its time in milliseconds, as in {"latency": 12.5}.')
    return float(latency)


class LatencyPredictor:
    """A non-negative linear fit to a few timed networks. Their times are kept in `store`, for resuming."""

    def __init__(
        self,
        features: Callable[[Config], Sequence[float]],
        measure: Callable[[Config], float],
        probes: Sequence[Config],
        store: Path | None,
    ) -> None:
        self._features = features
        if store and store.exists():
            try:
                times = np.array(json.loads(store.read_bytes()), float).reshape(len(probes))
            except (ValueError, TypeError) as error:
                raise SnugnetError(f"{store} is damaged ({error}).") from None
        else:
            times = np.array([measure(probe) for probe in probes])
            if store:
                write_atomically(store, json.dumps(times.tolist()).encode())
        relative = np.array([features(probe) for probe in probes]) / np.maximum(times, 1e-9)[:, None]
        self._weights = nnls(relative, np.ones(len(probes)))[0]

    def __call__(self, config: Config) -> float:
        return float(self._weights @ self._features(config))
