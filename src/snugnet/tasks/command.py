"""Searching over any program, with the space and the goal in a TOML file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snugnet.errors import SnugnetError, suggest
from snugnet.optim.evaluation import current_trial
from snugnet.optim.space import Choice, Config, Float, Int, Variable
from snugnet.tasks.programs import Program

GOAL_KEYS = ("minimize", "maximize", "at_least", "at_most", "max_drop", "start", "noisy")
RANGE_KEYS = ("type", "low", "high", "step", "log")
BUILT_IN = ("seed", "folder")
MAX_FILE_BYTES = 2**20


def read_space(path: Path) -> tuple[dict[str, Variable], dict[str, Any]]:
    """The variables under [space], and the goal's keywords for `search`."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SnugnetError(f"{path} is over 1 MB, which is too large for a space.")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise SnugnetError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SnugnetError(f"{path} is not valid TOML: {error}.") from None
    variables = document.pop("space", None)
    if not isinstance(variables, dict):
        raise SnugnetError(f"{path} needs a [space] table, with lines such as: width = {{ low = 8, high = 64 }}")
    for key in sorted(document.keys() - GOAL_KEYS):
        raise SnugnetError(f"{path} sets {key!r}, which is unknown. {suggest(key, GOAL_KEYS)}")
    for key in sorted(variables.keys() & GOAL_KEYS):
        raise SnugnetError(f"{path} has {key} under [space]. Move it above that line.")
    if not isinstance(document.get("noisy", True), bool):
        raise SnugnetError(f"{path}: noisy must be true or false, without quotes.")
    space = {}
    for name, entry in variables.items():
        try:
            space[name] = _variable(entry)
        except SnugnetError as error:
            raise SnugnetError(f"{path}, variable {name!r}: {error}") from None
    return space, document


def _variable(entry: Any) -> Variable:
    if not isinstance(entry, dict):
        return Choice(entry if isinstance(entry, list) else [entry])
    for key in sorted(entry.keys() - RANGE_KEYS):
        raise SnugnetError(f"{key!r} is unknown. {suggest(key, RANGE_KEYS)} Write a choice as a list.")
    if not {"low", "high"} <= entry.keys():
        raise SnugnetError("a range needs low and high.")
    is_whole = all(isinstance(entry.get(key, 1), int) for key in ("low", "high", "step"))
    kind = entry.pop("type", None)
    if kind is None and is_whole and (entry["low"], entry["high"], entry.get("step")) == (0, 1, None):
        raise SnugnetError("0 to 1 is ambiguous. Write 0.0 and 1.0 for a real number, or [0, 1] for a choice.")
    if kind not in (None, "int", "float"):
        raise SnugnetError(f'type must be "int" or "float", not {kind!r}.')
    return (Int if kind == "int" or (kind is None and is_whole) else Float)(**entry)


@dataclass(frozen=True)
class CommandTask:
    program: Program
    timeout: float

    @classmethod
    def for_space(cls, template: str, space: dict[str, Variable], timeout: float) -> CommandTask:
        program = Program(template, [*space, *BUILT_IN])
        if unused := [
            name for name, variable in space.items() if variable.size > 1 and name not in program.placeholders
        ]:
            raise SnugnetError(f"The command never uses {{{unused[0]}}}, so searching over it would change nothing.")
        return cls(program, timeout)

    def evaluate(self, config: Config, seed: int) -> dict[str, Any]:
        folder = str(current_trial().folder) if "folder" in self.program.placeholders else None
        return self.program.run({"seed": seed, "folder": folder, **config}, self.timeout)
