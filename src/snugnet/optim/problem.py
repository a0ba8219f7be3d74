"""What a search is asked: the space, the objectives, the limits and what is known without training."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from snugnet.errors import SnugnetError
from snugnet.optim.space import Array, Config, Space, is_number, variable_from

Metrics = dict[str, float]
MAX_CACHED_COSTS = 200_000


@dataclass(frozen=True)
class Objective:
    metric: str
    sign: int  # 1 to minimise, -1 to maximise


@dataclass(frozen=True)
class Limit:
    metric: str
    sign: int  # 1 for "at most", -1 for "at least"
    bound: float
    relative: bool = False  # set by the baseline's measured value

    def excess(self, value: Any) -> Any:
        """How far a value lies on the wrong side; zero or less meets the limit."""
        return self.sign * (value - self.bound)

    def __str__(self) -> str:
        return f"{self.metric} {'<=' if self.sign > 0 else '>='} {self.bound:.6g}"


def violation(limits: Iterable[Limit], metrics: Metrics) -> float:
    """The progressive barrier's measure: squared excesses, each relative to its bound."""
    excesses = (limit.excess(metrics[limit.metric]) / (abs(limit.bound) or 1) for limit in limits)
    return sum(min(max(excess, 1e-100), 1e100) ** 2 for excess in excesses if excess > 0)


def numbers_in(returned: object, source: str) -> Metrics:
    """The finite numbers in what a user's function returned."""
    if not isinstance(returned, Mapping):
        raise SnugnetError(f"{source} must return a dict of metrics, such as {{'loss': 0.1}}, not {returned!r}.")
    metrics = {}
    for name, value in returned.items():
        try:
            number = float(value)  # NumPy and PyTorch scalars too
        except TypeError, ValueError, RuntimeError:
            continue
        if math.isfinite(number):
            metrics[str(name)] = number
    return metrics


@dataclass
class Problem:
    space: Space
    minimize: list[str] = field(default_factory=list)
    maximize: list[str] = field(default_factory=list)
    at_least: Metrics = field(default_factory=dict)
    at_most: Metrics = field(default_factory=dict)
    max_drop: Metrics = field(default_factory=dict)
    start: Config | None = None
    noisy: bool = False
    cost_function: Callable[[Config], Mapping[str, float]] | None = None
    key_function: Callable[[Config], Any] | None = None

    def __post_init__(self) -> None:
        names = [*self.minimize, *self.maximize]
        if not 1 <= len(names) <= 2 or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise SnugnetError(f"Name one or two different objectives with minimize and maximize, not {names}.")
        for option in ("at_least", "at_most", "max_drop"):
            bounds = getattr(self, option)
            if not isinstance(bounds, Mapping) or not all(map(is_number, bounds.values())):
                raise SnugnetError(f"{option} must map metrics to finite numbers, not {bounds!r}.")
            setattr(self, option, {metric: float(bound) for metric, bound in bounds.items()})
        for metric in self.at_least.keys() & self.at_most.keys():
            if self.at_least[metric] > self.at_most[metric]:
                raise SnugnetError(f"The limits on {metric!r} leave no room: at_least is above at_most.")
        if self.start is not None:
            self.start = self.space.check(self.start, "The start")
        elif self.max_drop:
            raise SnugnetError("max_drop is relative to a baseline: give one as the start.")
        for metric in self.max_drop:
            if metric in (*self.minimize, *self.at_most) or re.search(r"(?i)(^|[\W_])(loss|error)$", metric):
                raise SnugnetError(
                    f"max_drop keeps {metric!r} from falling, but lower is better. Use at_most, or negate it."
                )
        self.objectives = [Objective(m, 1) for m in self.minimize] + [Objective(m, -1) for m in self.maximize]
        self.fixed_limits = [Limit(metric, -1, bound) for metric, bound in self.at_least.items()]
        self.fixed_limits += [Limit(metric, 1, bound) for metric, bound in self.at_most.items()]
        self.metrics = list(dict.fromkeys([*names, *self.at_least, *self.at_most, *self.max_drop]))
        self.measured_costs: dict[Hashable, Metrics] = {}
        self._costs_by_point: dict[bytes, list[float]] = {}

    @cached_property
    def known(self) -> list[str]:
        """The objectives and limited metrics that the cost function gives."""
        given = self._predicted(self.start or self.space.configs(np.zeros((1, len(self.space))))[0])
        return [metric for metric in self.metrics if metric in given]

    def key(self, config: Config) -> Hashable:
        if self.key_function is None:
            return self.space.codes(config)
        key = self.key_function(dict(config))
        try:
            hash(key)
        except TypeError:
            return repr(sorted(key.items()) if isinstance(key, dict) else key)
        return cast(Hashable, key)

    def cost(self, config: Config) -> Metrics:
        return self._predicted(config) | (self.measured_costs.get(self.key(config), {}) if self.measured_costs else {})

    def _predicted(self, config: Config) -> Metrics:
        if self.cost_function is None:
            return {}
        try:
            returned = self.cost_function(dict(config))
        except SnugnetError:
            raise
        except Exception as error:
            raise SnugnetError(f"cost raised {error!r} for {config}.") from error
        metrics = numbers_in(returned, "cost")
        if len(metrics) < len(returned):  # a cost that is not a number passes no screen
            metrics = {name: metrics.get(name, math.nan) for name in returned}
        return metrics

    def costs(self, points: Array) -> Array:
        """The known metrics of many points, one row each."""
        if not self.known:
            return np.empty((len(points), 0))
        cache = self._costs_by_point
        if len(cache) > MAX_CACHED_COSTS:
            cache.clear()
        names = [point.tobytes() for point in points]
        new = [i for i, name in enumerate(names) if name not in cache]
        for i, config in zip(new, self.space.configs(points[new]), strict=True):
            cost = self.cost(config)
            cache[names[i]] = [cost.get(metric, math.nan) for metric in self.known]
        return np.array([cache[name] for name in names]).reshape(len(points), len(self.known))

    def record_measurement(self, config: Config, metrics: Metrics) -> None:
        """Let a measured cost replace the predicted one."""
        self.measured_costs[self.key(config)] = metrics
        self._costs_by_point.clear()

    def limits(self, baseline: Metrics | None) -> list[Limit]:
        """Every limit; those relative to the baseline only once it has been measured."""
        drops = self.max_drop.items() if baseline else ()
        relative = [Limit(m, -1, baseline[m] - drop, relative=True) for m, drop in drops if baseline]
        return self.fixed_limits + relative

    def describe(self) -> dict[str, Any]:
        return {
            "space": [[name, variable.describe()] for name, variable in self.space.variables.items()],
            **{name: getattr(self, name) for name in ("minimize", "maximize", "at_least", "at_most", "max_drop")},
            "start": list(self.space.codes(self.start)) if self.start else None,
            "noisy": self.noisy,
            "known": self.known,
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Problem:
        """A stored problem. It lacks the user's functions, so it can be read but not searched."""
        settings = dict(description)
        space = Space({name: variable_from(variable) for name, variable in settings.pop("space")})
        start, known = settings.pop("start"), settings.pop("known")
        problem = cls(space, start=start and space.from_codes(start), **settings)
        problem.known = known
        return problem
