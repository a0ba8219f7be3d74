"""Find the smallest, fastest vision network that meets a quality requirement."""

import importlib
from typing import TYPE_CHECKING, Any

from snugnet.errors import SnugnetError, needs_extra

if TYPE_CHECKING:
    from snugnet.bayer.demosaic import demosaic
    from snugnet.bayer.model import load_model
    from snugnet.optim.api import search
    from snugnet.optim.evaluation import StopTrial, current_trial
    from snugnet.optim.result import Result
    from snugnet.optim.sampler import MadsSampler
    from snugnet.optim.space import Choice, Float, Int
    from snugnet.raw.develop import develop
    from snugnet.tasks.classify.weights import load_classifier
    from snugnet.training.cost import count_cost

__all__ = [
    "Choice",
    "Float",
    "Int",
    "MadsSampler",
    "Result",
    "SnugnetError",
    "StopTrial",
    "count_cost",
    "current_trial",
    "demosaic",
    "develop",
    "load_classifier",
    "load_model",
    "search",
]

# Imported on first use: a program that demosaics should not wait for SciPy and Optuna.
_MODULES = {
    "Choice": "optim.space",
    "Float": "optim.space",
    "Int": "optim.space",
    "MadsSampler": "optim.sampler",
    "Result": "optim.result",
    "StopTrial": "optim.evaluation",
    "count_cost": "training.cost",
    "current_trial": "optim.evaluation",
    "demosaic": "bayer.demosaic",
    "develop": "raw.develop",
    "load_classifier": "tasks.classify.weights",
    "load_model": "bayer.model",
    "search": "optim.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'snugnet' has no attribute {name!r}")
    with needs_extra("train"):
        globals()[name] = getattr(importlib.import_module(f"snugnet.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
