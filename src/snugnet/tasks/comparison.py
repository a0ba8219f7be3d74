"""Finished networks side by side, measured after a search has chosen. A run keeps them in comparison.json."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically

FILE = "comparison.json"


@dataclass
class Comparison:
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name; NAME_error is NAME's standard error
    baselines: list[str] = field(default_factory=list)  # the rows that are no candidates of the search
    notes: list[str] = field(default_factory=list)
    measured_on: dict[str, str] = field(default_factory=dict)  # by column

    @classmethod
    def of(cls, run: Path) -> "Comparison":
        if not (run / FILE).exists():
            return cls()
        try:
            stored = json.loads((run / FILE).read_bytes())
            rows = {name: dict(row) for name, row in stored["rows"].items()}
            baselines = [name for name in stored["baselines"] if name in rows]
            return cls(rows, baselines, list(stored["notes"]), dict(stored.get("measured_on", {})))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SnugnetError(f"{run / FILE} is damaged ({error!r}). Delete it, and run the search again.") from None

    def save(self, run: Path) -> None:
        write_atomically(run / FILE, json.dumps(asdict(self), indent=1).encode())
