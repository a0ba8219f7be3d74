"""Many workers, on trials that only sleep, for uneven times: how busy they stay, and how much sooner MADS is done.

python benchmarks/workers.py [--seeds 10]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import records
from solver_tables import limit_and_optimum, load

import snugnet

TABLE, DROP = "channel_bench_resnet", 0.5
ROUNDS, ALONE, TOGETHER = 16, 50, 200  # trials: for each worker; of one worker; of eight


def search(workers, seconds, **options):
    """Each trial's end, length and cost over the optimum. Lengths are even between a third and 5/3 of `seconds`."""
    table, ended = load(TABLE), []
    limit, optimum = limit_and_optimum(table, DROP)

    def evaluate(config, seed):
        time.sleep(length := seconds * np.random.default_rng(seed).uniform(1 / 3, 5 / 3))
        row = table.row[tuple(config.values())]
        ratio = table.cost[row] / optimum if table.accuracy[row] >= limit else np.inf
        ended.append((time.perf_counter() - began, length, ratio))
        return {"accuracy": table.accuracy[row]}

    began = time.perf_counter()
    with ThreadPoolExecutor(workers) as executor:
        snugnet.search(
            evaluate,
            dict.fromkeys(table.names, snugnet.Int(1, 4)),
            cost=lambda config: {"cost": table.cost[table.row[tuple(config.values())]]},
            minimize="cost",
            at_least={"accuracy": limit},
            start=dict(zip(table.names, table.box().start, strict=True)),
            noisy=False,
            executor=executor,
            **options,
        )
    return np.array(ended).T


def busy(solver, workers):
    ends, lengths, _ = search(workers, 6, solver=solver, budget=ROUNDS * workers)
    return {"trials": len(ends), "busy": float(100 * lengths.sum() / (workers * ends.max()))}


def progress(workers, seed):
    """The best cost so far, after each second."""
    ends, _, ratios = search(workers, 1, budget=ALONE if workers == 1 else TOGETHER, seed=seed)
    costliest = load(TABLE).cost.max() / limit_and_optimum(load(TABLE), DROP)[1]
    best = [ratios[ends <= second].min(initial=costliest) for second in range(1, 2 * ALONE)]
    return {"seconds": float(ends.max()), "best": " ".join(f"{ratio:.3f}" for ratio in best)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    solvers = ("mads", "tpe", "random", "exhaustive")
    records.fill("workers_busy", [{"solver": s, "workers": n} for s in solvers for n in (8, 32)], busy)
    records.fill("workers_progress", [{"workers": n, "seed": seed} for seed in seeds for n in (1, 8)], progress)
    records.show("workers_busy")

    alone, together = ([row for row in records.read("workers_progress") if row["workers"] == n] for n in "18")
    one, eight = (np.exp(np.log([[*map(float, row["best"].split())] for row in r]).mean(0)) for r in (alone, together))
    seconds, reached = np.mean([float(row["seconds"]) for row in alone]), np.flatnonzero(eight <= one[-1]) + 1
    print(f"\nOne worker: {one[-1]:.3f} times the optimum in {seconds:.0f} s. Eight: in {reached[:1]} s.")


if __name__ == "__main__":
    main()
