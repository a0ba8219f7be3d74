"""Finished networks side by side, measured after a search has chosen. A run keeps them in comparison.json."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically

FILE = "comparison.json"
WEIGHTS_NOTE = "The pick's weights are "


def _relocated(note: str, run: Path) -> str:
    """The note that gives a path gives it in the folder where the run is now."""
    path = re.fullmatch(rf"{WEIGHTS_NOTE}.*\b(trials)[/\\](\d+)[/\\](\w+\.snug)\.", note, re.DOTALL)
    return f"{WEIGHTS_NOTE}{run.joinpath(*path.groups())}." if path else note


@dataclass
class Comparison:
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name; NAME_error is NAME's standard error
    baselines: list[str] = field(default_factory=list)  # the rows that are no candidates of the search
    notes: list[str] = field(default_factory=list)
    measured_on: dict[str, str] = field(default_factory=dict)  # by column

    @classmethod
    def of(cls, run: Path) -> Comparison:
        if not (run / FILE).exists():
            return cls()
        try:
            stored = json.loads((run / FILE).read_bytes())
            rows = {name: dict(row) for name, row in stored["rows"].items()}
            baselines = [name for name in stored["baselines"] if name in rows]
            notes = [_relocated(note, run) for note in stored["notes"]]
            return cls(rows, baselines, notes, dict(stored.get("measured_on", {})))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SnugnetError(f"{run / FILE} is damaged ({error!r}). Delete it, and run the search again.") from None

    def save(self, run: Path) -> None:
        write_atomically(run / FILE, json.dumps(asdict(self), indent=1).encode())
