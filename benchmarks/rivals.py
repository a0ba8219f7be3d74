"""Other people's solvers at their own defaults, behind one signature.

A solver gets a `Box` and calls `function(x) -> (objectives, constraints)` until its budget is spent
or the function raises `Done`. Objectives are minimised, and constraints hold at zero or less.
"""

import contextlib
import math
import warnings
from dataclasses import dataclass

import numpy as np
import optuna
import PyNomad

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore")


class Done(BaseException):
    """Raised by a benchmark's function once it has seen enough."""


@dataclass
class Box:
    low: list
    high: list
    start: list
    kind: str  # "float", "int" or "choice"
    objectives: int = 1
    constraints: int = 0


def nomad(function, box, budget, seed):
    done = False

    def blackbox(point):
        nonlocal done
        if done:
            return 0
        try:
            objectives, constraints = function([point.get_coord(i) for i in range(point.size())])
        except Done:  # NOMAD swallows exceptions
            done = True
            return 0
        values = [*objectives, *constraints]
        point.setBBO(" ".join(repr(float(value)) for value in values).encode())
        return int(all(map(math.isfinite, values)))

    settings = [
        "BB_OUTPUT_TYPE " + "OBJ " * box.objectives + "PB " * box.constraints,
        f"BB_INPUT_TYPE * {'R' if box.kind == 'float' else 'I'}",  # it has no unordered type
        f"MAX_BB_EVAL {budget}",
        f"SEED {seed}",
        "DISPLAY_DEGREE 0",
    ]
    if box.objectives > 1:
        settings += ["DMULTIMADS_OPTIMIZATION yes", "DIRECTION_TYPE ORTHO 2N"]
    PyNomad.optimize(blackbox, list(box.start), list(box.low), list(box.high), settings)


def _optuna(sampler_type):
    def solve(function, box, budget, seed):
        def suggest(trial, name, low, high):
            if box.kind == "choice":
                return trial.suggest_categorical(name, list(range(low, high + 1)))
            return (trial.suggest_int if box.kind == "int" else trial.suggest_float)(name, low, high)

        def objective(trial):
            bounds = zip(box.low, box.high, strict=True)
            objectives, constraints = function([suggest(trial, f"x{i}", *b) for i, b in enumerate(bounds)])
            for i, value in enumerate(constraints):
                trial.set_constraint(f"c{i}", np.nan_to_num(value, nan=1e300))
            return objectives

        study = optuna.create_study(directions=["minimize"] * box.objectives, sampler=sampler_type(seed=seed))
        study.enqueue_trial({f"x{i}": value for i, value in enumerate(box.start)})
        with contextlib.suppress(Done):
            study.optimize(objective, n_trials=budget)

    return solve


RIVALS = {
    "NOMAD": nomad,
    "Random": _optuna(optuna.samplers.RandomSampler),
    "TPE": _optuna(optuna.samplers.TPESampler),
    "GPSampler": _optuna(optuna.samplers.GPSampler),
}
