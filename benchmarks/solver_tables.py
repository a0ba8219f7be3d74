"""Solvers on tables of trained networks: cheapest within a limit, the same under noise, and fronts.

python benchmarks/solver_tables.py [--solver NAME]... [--seeds 20]
"""

import argparse
import csv
import functools

import numpy as np
import records
from rivals import RIVALS, Box

import snugnet

TABLES = {"channel_bench_resnet": "int", "nas_bench_macro": "choice"}
DROPS = (0.25, 0.5, 0.75)
NOISE = 0.14
OURS = ("snugnet", "snugnet without cost")


class Table:
    def __init__(self, name, cost="flops"):
        rows = list(csv.DictReader((records.DATA / "tables" / f"{name}.csv").read_text().splitlines()))
        self.names = [column for column in rows[0] if column[-1].isdigit() and "acc" not in column]
        points = [tuple(int(row[name]) for name in self.names) for row in rows]
        self.row = {point: i for i, point in enumerate(points)}
        self.accuracy = np.array([np.mean([float(row[f"acc{k}"]) for k in "123"]) for row in rows])
        self.cost = np.array([float(row[cost]) for row in rows])
        self.start = int(self.cost.argmax())
        bounds = np.min(points, 0).tolist(), np.max(points, 0).tolist()
        self.box = functools.partial(Box, *bounds, list(points[self.start]), TABLES[name])

    def hypervolume(self, rows):
        """The area that the rows dominate in log cost and accuracy, from the table's worst corner."""
        rows = np.array(rows)[np.argsort(self.cost[rows])]
        widths = np.diff(np.log([*self.cost[rows], self.cost.max()]))
        return float(widths @ (np.maximum.accumulate(self.accuracy[rows]) - self.accuracy.min()))


load = functools.cache(Table)


def solve(solver, table, budget, seed, limit=None, noise=0.0):
    """The rows that the solver tried, in order, and the one that it picks."""
    rng, tried, seen = np.random.default_rng(seed), [], []

    def train(point):
        tried.append(table.row[tuple(round(value) for value in point)])
        seen.append(table.accuracy[tried[-1]] + noise * rng.normal())
        return table.cost[tried[-1]], seen[-1]

    if solver in RIVALS:

        def function(point):
            cost, accuracy = train(point)
            return ([np.log(cost), -accuracy], []) if limit is None else ([cost], [limit - accuracy])

        RIVALS[solver](function, table.box(*((2, 0) if limit is None else (1, 1))), budget, seed)
        passed = [row for row, accuracy in zip(tried, seen, strict=True) if limit and accuracy >= limit]
        return tried, min(passed, key=lambda row: table.cost[row], default=table.start)

    def row_of(config):
        return table.row[tuple(config.values())]

    box = table.box()
    low, high = box.low[0], box.high[0]
    variable = snugnet.Int(low, high) if box.kind == "int" else snugnet.Choice(range(low, high + 1))
    result = snugnet.search(
        lambda config, _: dict(zip(("cost", "accuracy"), train(config.values()), strict=True)),
        space=dict.fromkeys(table.names, variable),
        cost=None if "without" in solver else lambda config: {"cost": table.cost[row_of(config)]},
        minimize="cost",
        **({"maximize": "accuracy"} if limit is None else {"at_least": {"accuracy": limit}}),
        start=dict(zip(table.names, box.start, strict=True)),
        budget=budget,
        noisy=noise > 0,
        seed=seed,
    )
    return tried, row_of(result.best.config) if result.best else table.start


def limit_and_optimum(table, drop):
    limit = table.accuracy[table.start] - drop
    return limit, table.cost[table.accuracy >= limit].min()


def cheapest(solver, table, drop, seed):
    table = load(table)
    limit, optimum = limit_and_optimum(table, drop)
    tried, _ = solve(solver, table, 50, seed, limit)  # without noise, no solver looks at its budget
    ratios = np.where(table.accuracy[tried] >= limit, table.cost[tried] / optimum, np.inf)
    return {f"after {trials}": float(ratios[:trials].min()) for trials in (12, 25, 50)}


def noisy(solver, table, drop, seed):
    table = load(table)
    limit, optimum = limit_and_optimum(table, drop)
    _, pick = solve(solver, table, 50, seed, limit, NOISE)
    return {"feasible": int(table.accuracy[pick] >= limit), "cost": float(table.cost[pick] / optimum)}


def front(solver, table, seed):
    table = load(table)
    tried, _ = solve(solver, table, 100, seed)
    whole = table.hypervolume(np.arange(len(table.cost)))
    return {f"after {trials}": 100 * table.hypervolume(tried[:trials]) / whole for trials in (50, 100)}


def print_results(name, columns):
    rows = records.read(f"solver_{name}")
    for table in TABLES:
        lines = []
        for solver in (*RIVALS, *OURS):
            runs = [row for row in rows if (row["solver"], row["table"]) == (solver, table)]
            if len(runs) > 1:
                cells = [show([float(run[column]) for run in runs]) for column, show in columns.items()]
                lines.append([solver, len(runs), *cells])
        records.print_table([f"{name}, {table}", "runs", *columns], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", action="append", choices=[*RIVALS, *OURS])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--one-limit", action="store_true", help="each seed takes one limit in turn, not all")
    parser.add_argument("--part", action="append", choices=["cheapest", "noisy", "front"])
    options = parser.parse_args()
    for seed in range(options.seeds):
        runs = [{"solver": s, "table": t, "seed": seed} for s in options.solver or (*RIVALS, *OURS) for t in TABLES]
        drops = [DROPS[seed % 3]] if options.one_limit else DROPS
        limited = [run | {"drop": drop} for run in runs for drop in drops]
        for part, cases in ((cheapest, limited), (noisy, limited), (front, runs)):
            if not options.part or part.__name__ in options.part:
                records.fill(f"solver_{part.__name__}", cases, part)
    ratio = functools.partial(records.interval, geometric=True)
    print_results("cheapest", dict.fromkeys(("after 12", "after 25", "after 50"), ratio))
    print_results("noisy", {"feasible": records.interval, "cost": ratio})
    print_results("front", dict.fromkeys(("after 50", "after 100"), records.interval))


if __name__ == "__main__":
    main()
