"""Results as CSV under results/, so that a long benchmark resumes and its tables can be reprinted."""

import csv
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).parent / "results"
DATA = Path(__file__).parents[2] / "shared" / "data"


def read(name):
    path = RESULTS / f"{name}.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def append(name, row):
    path = RESULTS / f"{name}.csv"
    is_new = not path.exists()
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, row, lineterminator="\n")
        if is_new:
            writer.writeheader()
        writer.writerow({k: f"{v:.5g}" if isinstance(v, float) and not v.is_integer() else v for k, v in row.items()})


def fill(name, cases, measure):
    """Measure every case that the file does not hold yet."""
    held = read(name)
    done = {tuple(row[key] for key in cases[0]) for row in held} if cases else set()
    for case in cases:
        if tuple(map(str, case.values())) not in done:
            append(name, case | measure(**case))


def interval(values, *, geometric=False, digits=2):
    """The mean and the half-width of its 95% interval."""
    values = np.log(values) if geometric else np.asarray(values, float)
    if len(values) == 1:
        return f"{np.exp(values[0]) if geometric else values[0]:.{digits}f}"
    mean, half = values.mean(), 1.96 * values.std(ddof=1) / np.sqrt(len(values))
    if geometric:
        mean, half = np.exp(mean), np.exp(mean) * half
    return f"{mean:.{digits}f} ± {half:.{digits}f}"


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|---|" + "--:|" * (len(header) - 1))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")


def show(name):
    rows = read(name)
    print_table(list(rows[0]), (row.values() for row in rows))
