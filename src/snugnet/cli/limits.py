"""The cost limits that the built-in searches share."""

import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from snugnet.errors import SnugnetError

if TYPE_CHECKING:
    from snugnet.tasks.latency import Timer

MaxMacs = Annotated[
    float | None, Option(metavar="N", help="Multiply-adds: a pixel to demosaic, a picture to classify.")
]
MaxParams = Annotated[float | None, Option(metavar="N")]
MaxLatency = Annotated[float | None, Option(metavar="MS", help="As measured, before a network is trained.")]
MaxBytes = Annotated[float | None, Option(metavar="N", help="Of the weights, in float32.")]
MaxMemory = Annotated[float | None, Option(metavar="BYTES", help="Of the activations that are alive at once.")]
Measure = Annotated[str | None, Option(metavar="COMMAND", help="Times the ONNX file {model} on your own board.")]


def given(**limits: float | None) -> dict[str, float]:
    return {metric: bound for metric, bound in limits.items() if bound is not None}


def check_reachable(at_most: dict[str, float], smallest: dict[str, float]) -> None:
    for metric in at_most.keys() & smallest.keys():
        if smallest[metric] > at_most[metric]:
            raise SnugnetError(f"No network is within --max-{metric}: the smallest has {smallest[metric]:,}.")


def add_latency(problem: dict[str, Any], timer: Timer, run: Path | None) -> dict[str, Any]:
    """Make latency one of the problem's costs. Returns the keywords by which a search measures it."""
    from snugnet.tasks.latency import LatencyPredictor

    # Another command, frame, baseline, engine or processor needs its own times.
    store = run and run / f"latency-{zlib.crc32((repr(timer) + timer.identity()).encode()):08x}.json"
    cost, latency = problem["cost"], LatencyPredictor(timer.features, timer, timer.probes(), store)
    problem["cost"] = lambda config: cost(config) | {"latency": latency.predict(config)}
    return {"measure": lambda config: {"latency": latency.measure(config)}, "measured_on": timer.identity()}
