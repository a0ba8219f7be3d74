"""Solvers on public smooth problems of 2 to 10 variables: how many each solves.

python benchmarks/solver_problems.py [--solver NAME]... [--seeds 20]

A problem is solved by a feasible point with f <= f* + 1e-3 (f0 - f*). For Moré-Wild, f0 is the start's
value, and since every solver needs a box, it reaches 10 max(1, |x0|) to each side of the start. The G
problems start in the middle of their box, and f0 is the value there or f* + max(1, |f*|), whichever
is larger.
"""

import argparse
import contextlib
import functools
import time

import numpy as np
import optimagic
import records
from pymoo.problems import get_problem
from rivals import RIVALS, Box, Done

import snugnet

TOLERANCE = 1e-3
BUDGETS = (25, 100)  # evaluations for each variable


@functools.cache
def problems():
    """By name: the function, its box, and the value that solves it."""
    found = {}
    for name, problem in optimagic.get_benchmark_problems("more_wild").items():
        start, best = np.array(problem["inputs"]["params"], float), problem["solution"]["value"]
        if 2 <= len(start) <= 10:

            def squares(x, residuals=problem["noise_free_fun"]):
                return [float(np.sum(np.square(residuals(np.array(x)))))], []

            reach = 10 * np.maximum(1, np.abs(start))
            box = Box((start - reach).tolist(), (start + reach).tolist(), start.tolist(), "float")
            found[name] = squares, box, best + TOLERANCE * (squares(start)[0][0] - best)
    for number in range(1, 25):
        problem = get_problem(f"g{number}")
        if problem.n_eq_constr == 0 and 2 <= problem.n_var <= 10:

            def constrained(x, problem=problem):
                return [values.tolist() for values in problem.evaluate(np.array(x, float), return_values_of=["F", "G"])]

            start, best = (problem.xl + problem.xu) / 2, float(problem.pareto_front().min())
            box = Box(problem.xl.tolist(), problem.xu.tolist(), start.tolist(), "float", 1, problem.n_ieq_constr)
            found[f"g{number}"] = (
                constrained,
                box,
                best + TOLERANCE * max(constrained(start)[0][0] - best, 1, abs(best)),
            )
    return found


def ours(function, box, budget, seed):
    def evaluate(config, _):
        (objective,), constraints = function(list(config.values()))
        return {"f": objective} | {f"c{i}": value for i, value in enumerate(constraints)}

    space = {f"x{i}": snugnet.Float(*bounds) for i, bounds in enumerate(zip(box.low, box.high, strict=True))}
    limits = {f"c{i}": 0 for i in range(box.constraints)}
    start = dict(zip(space, box.start, strict=True))
    with contextlib.suppress(Done, snugnet.SnugnetError):
        snugnet.search(
            evaluate, space, minimize="f", at_most=limits, start=start, budget=budget, noisy=False, seed=seed
        )


def measure(solver, problem, seed):
    function, box, target = problems()[problem]
    calls, solved_at = 0, np.inf

    def counted(x):
        nonlocal calls, solved_at
        calls += 1
        with np.errstate(all="ignore"):
            objectives, constraints = function(x)
        if objectives[0] <= target and all(value <= 0 for value in constraints):
            solved_at = calls
            raise Done
        return objectives, constraints

    (RIVALS | {"snugnet": ours})[solver](counted, box, BUDGETS[-1] * len(box.start), seed)
    return {"evaluations per variable": solved_at / len(box.start)}


def own_time():
    """Milliseconds a trial, on a noisy problem of 7 variables with a known cost."""
    space = {f"w{i}": snugnet.Int(1, 64) for i in range(7)}
    times = [time.perf_counter()]

    def evaluate(config, seed):
        times.append(time.perf_counter())
        return {
            "accuracy": 95
            - sum(i / w for i, w in enumerate(config.values()))
            + np.random.default_rng(seed).normal(0, 0.1)
        }

    def cost(config):
        return {"size": sum(width**2 for width in config.values())}

    snugnet.search(evaluate, space, cost=cost, minimize="size", maximize="accuracy", budget=1000)
    gaps = 1000 * np.diff(times)
    records.print_table(["trial", "solver's ms a trial"], [[n, f"{gaps[n - 20 : n].mean():.0f}"] for n in (100, 1000)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", action="append", choices=[*RIVALS, "snugnet"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--own-time", action="store_true", help="also time the solver itself")
    options = parser.parse_args()
    for seed in range(options.seeds):
        cases = [
            {"solver": s, "problem": p, "seed": seed}
            for s in options.solver or ("snugnet", "NOMAD")
            for p in problems()
        ]
        records.fill("solver_problems", cases, measure)
    rows, lines = records.read("solver_problems"), []
    for solver in (*RIVALS, "snugnet"):
        by_seed = {}
        for row in (row for row in rows if row["solver"] == solver):
            by_seed.setdefault(row["seed"], {})[row["problem"]] = float(row["evaluations per variable"])
        runs = [[run[name] for name in problems()] for run in by_seed.values() if len(run) == len(problems())]
        is_g = np.array([name[1:].isdigit() for name in problems()])
        if runs:
            solved = [(np.array(runs)[:, family] <= budget).sum(1) for family in (~is_g, is_g) for budget in BUDGETS]
            lines.append([solver, len(runs), *(records.interval(counts, digits=1) for counts in solved)])
    sizes = {"Moré-Wild": sum(~is_g), "G": sum(is_g)}
    records.print_table(
        ["solver", "seeds", *(f"{f} of {n}, within {b}" for f, n in sizes.items() for b in BUDGETS)], lines
    )
    if options.own_time:
        own_time()


if __name__ == "__main__":
    main()
