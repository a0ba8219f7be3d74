"""Variables, and the space of configs that they span.

Solvers work on points: a row with one coordinate a variable. An ordered variable runs from 0 to 1,
and a `Choice` holds the index of its option.
"""

import itertools
import json
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugnet.errors import SnugnetError, suggest

Config = dict[str, Any]
Array = NDArray[Any]


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Float:
    """A real number from `low` to `high`, in steps from `low` if `step` is given."""

    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        if not (is_number(self.low) and is_number(self.high)):
            raise SnugnetError(f"{self}: low and high must be finite numbers.")
        if self.low > self.high:
            raise SnugnetError(f"{self} is empty: low is above high.")
        if self.step is not None and not (is_number(self.step) and self.step > 0):
            raise SnugnetError(f"{self}: step must be a positive number.")
        if not isinstance(self.log, bool):
            raise SnugnetError(f"{self}: log must be true or false.")
        if self.log and self.low <= 0:
            raise SnugnetError(f"{self}: a log scale needs low above zero.")

    @cached_property
    def size(self) -> float:
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return math.floor((self.high - self.low) / self.step + 1e-7) + 1

    def nth(self, index: int) -> Any:
        # Decimal, so that three steps of 0.1 are 0.3.
        return float(Decimal(str(self.low)) + index * Decimal(str(self.step or 0)))

    def to_unit(self, values: Any) -> Array:
        scale = np.log if self.log else np.asarray
        span = scale(self.high) - scale(self.low)
        return np.asarray((scale(values) - scale(self.low)) / (span or 1.0))

    def from_unit(self, units: Any) -> Array:
        """The nearest allowed values."""
        units = np.clip(units, 0, 1)
        values = self.low * (self.high / self.low) ** units if self.log else self.low + units * (self.high - self.low)
        if self.step is None:
            return np.asarray(np.clip(values, self.low, self.high))
        steps = np.minimum(np.round((values - self.low) / self.step), self.size - 1)
        return np.asarray(self.low + steps * self.step)

    def snap(self, units: Array) -> Array:
        return self.to_unit(self.from_unit(units))

    def sample(self, uniform: Array) -> Array:
        half_step = 0 if self.log else 0.5 / max(self.size - 1, 1)  # gives both ends their full share
        return self.snap(uniform * (1 + 2 * half_step) - half_step)

    def decode(self, units: Array) -> list[Any]:
        values = self.from_unit(units)
        if self.step is None:
            return list(values.astype(float).tolist())
        indices, where = np.unique(np.round((values - self.low) / self.step), return_inverse=True)
        distinct = [self.nth(int(index)) for index in indices]
        return [distinct[i] for i in where]

    def encode(self, value: Any) -> float:
        return float(self.to_unit(value))

    def member(self, value: Any) -> Any:
        """The variable's own form of a value. Raises ValueError if it has none."""
        if not is_number(value):
            raise ValueError
        if self.step is None:
            if not self.low <= value <= self.high:
                raise ValueError
            return float(value)
        steps = (value - self.low) / self.step
        if abs(steps - round(steps)) > 1e-6 or not 0 <= round(steps) < self.size:
            raise ValueError
        return self.nth(round(steps))

    def describe(self) -> dict[str, Any]:
        low, high, step = (None if v is None else np.asarray(v).item() for v in (self.low, self.high, self.step))
        return {"type": type(self).__name__.lower(), "low": low, "high": high, "step": step, "log": self.log}


@dataclass(frozen=True)
class Int(Float):
    """A whole number from `low` to `high`, both included."""

    _: KW_ONLY
    step: float | None = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step is None or any(value % 1 for value in (self.low, self.high, self.step)):
            raise SnugnetError(f"{self}: low, high and step must be whole numbers.")

    def nth(self, index: int) -> int:
        return int(self.low) + index * int(self.step or 1)


@dataclass(frozen=True, init=False)
class Choice:
    """One of several options, which have no order."""

    options: tuple[Any, ...]

    def __init__(self, options: Iterable[Any]) -> None:
        if isinstance(options, str | set | frozenset) or not isinstance(options, Iterable):
            raise SnugnetError(f"Choice needs a list of options, not {options!r}.")
        object.__setattr__(self, "options", tuple(options))
        if not self.options:
            raise SnugnetError("Choice([]) is empty: it needs at least one option.")
        if any(self.encode(option) != index for index, option in enumerate(self.options)):
            raise SnugnetError(f"{self} lists an option twice.")

    @property
    def size(self) -> float:
        return len(self.options)

    def nth(self, index: int) -> Any:
        return self.options[index]

    def snap(self, units: Array) -> Array:
        return np.asarray(np.clip(np.round(units), 0, self.size - 1))

    def sample(self, uniform: Array) -> Array:
        return self.snap(uniform * self.size - 0.5)

    def decode(self, units: Array) -> list[Any]:
        return [self.options[index] for index in units.astype(int).tolist()]

    def encode(self, value: Any) -> int:
        for index, option in enumerate(self.options):
            if option is value or (option == value and isinstance(option, bool) == isinstance(value, bool)):
                return index
        raise ValueError

    def member(self, value: Any) -> Any:
        return self.options[self.encode(value)]

    def describe(self) -> dict[str, Any]:
        def label(option: Any) -> Any:
            if isinstance(option, np.generic):
                return option.item()
            return re.sub(r" at 0x\w+", "", repr(option))  # an address differs in every process

        options = json.loads(json.dumps(self.options, default=label))
        distinct = [
            f"{option} #{i}" if isinstance(option, str) and options.count(option) > 1 else option
            for i, option in enumerate(options)
        ]
        return {"type": "choice", "options": distinct}


Variable = Float | Choice


def variable_from(description: Mapping[str, Any]) -> Variable:
    """The inverse of a variable's `describe`."""
    settings = dict(description)
    kinds: dict[str, Any] = {"int": Int, "float": Float, "choice": Choice}
    variable: Variable = kinds[settings.pop("type")](**settings)
    return variable


class Space:
    def __init__(self, variables: Mapping[str, Variable]) -> None:
        if not isinstance(variables, Mapping) or not variables:
            raise SnugnetError("The space is empty: give a dict of names to Int, Float or Choice.")
        for name, variable in variables.items():
            if not isinstance(name, str) or not isinstance(variable, Variable):
                raise SnugnetError(f"Variable {name!r} must be a named Int, Float or Choice, not {variable!r}.")
        self.variables = dict(variables)
        sizes = np.array([variable.size for variable in self], float)
        self.size = math.prod(variable.size for variable in self)
        self.free = sizes > 1
        self.continuous = np.isinf(sizes)
        self.ordered = self.free & np.array([isinstance(variable, Float) for variable in self])

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables.values())

    def __len__(self) -> int:
        return len(self.variables)

    def check(self, config: Mapping[str, Any], what: str) -> Config:
        """The config in the space's own order and types, or an error that says what is wrong with it."""
        if not isinstance(config, Mapping):
            raise SnugnetError(f"{what} must map each variable to its value, not be {config!r}.")
        for name in config.keys() - self.variables.keys():
            raise SnugnetError(f"{what} sets {name!r}, which is not in the space. {suggest(name, self.variables)}")
        checked = {}
        for name, variable in self.variables.items():
            if name not in config and variable.size > 1:
                raise SnugnetError(f"{what} gives no value for {name!r}.")
            try:
                checked[name] = variable.member(config.get(name, variable.nth(0)))
            except ValueError:
                raise SnugnetError(f"{what} has {name}={config[name]!r}, which is outside {variable}.") from None
        return checked

    def point(self, config: Config) -> Array:
        return np.array([variable.encode(config[name]) for name, variable in self.variables.items()], float)

    def configs(self, points: Array) -> list[Config]:
        columns = [variable.decode(column) for variable, column in zip(self, points.T, strict=True)]
        return [dict(zip(self.variables, values, strict=True)) for values in zip(*columns, strict=True)]

    def snap(self, points: Array) -> Array:
        return np.stack([variable.snap(column) for variable, column in zip(self, points.T, strict=True)], 1)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        return np.stack([variable.sample(rng.random(count)) for variable in self], 1)

    def product(self, axes: Sequence[Sequence[Any]] | None = None) -> Iterator[Config]:
        """Every combination of the given values of each variable; by default, the whole of a finite space."""
        axes = axes or [[variable.nth(i) for i in range(int(variable.size))] for variable in self]
        return (dict(zip(self.variables, values, strict=True)) for values in itertools.product(*axes))

    def codes(self, config: Config) -> tuple[Any, ...]:
        """A config as numbers, which can be hashed and stored whatever its options are."""
        pairs = self.variables.items()
        return tuple(v.encode(config[name]) if isinstance(v, Choice) else config[name] for name, v in pairs)

    def from_codes(self, codes: Sequence[Any]) -> Config:
        pairs = zip(self.variables.items(), codes, strict=True)
        return {name: v.nth(code) if isinstance(v, Choice) else code for (name, v), code in pairs}
