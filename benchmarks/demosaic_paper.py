"""The demosaicing paper's experiment, reduced: its search, its Table 1, tuning, and the edge space in equal time.

python benchmarks/demosaic_paper.py [--runs FOLDER]

It takes about 90 minutes on one core, and resumes.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import records
from commands import snugnet_json

from snugnet.optim.run_folder import RunFolder
from snugnet.tasks.comparison import Comparison
from snugnet.tasks.demosaic.finish import score_on
from snugnet.tasks.demosaic.task import EdgeTask, PaperTask
from snugnet.tasks.tuning import tunings_of

STEPS, MAX_PARAMS, CANDIDATES, TUNING_BUDGET = 800, 120_000, 64, 4
MAX_TUNED = 50_000  # parameters
PHOTOS, TESTS = (records.DATA / "photos").resolve(), ("kodak", "mcmaster")
SEARCHED = {"kind": "separable", "skip": 2}
TABLE_1 = {  # less DMCNN-VD with 20 blocks, which is the search's baseline
    "DMCNN-VD, 10 blocks": {"kind": "dmcnn-vd", "blocks": 10},
    "256 filters, 3 blocks": SEARCHED | {"filters": 256, "blocks": 3},
    "128 filters, 7 blocks": SEARCHED | {"filters": 128, "blocks": 7},
    "128 filters, 5 blocks": SEARCHED | {"filters": 128, "blocks": 5},
}
EDGE = {"edge, as `default`": (3, 10, 6, 0)}


def trained(task, config, steps):
    task.load(steps)
    began = time.process_time()
    model, scores = task.train(config, 0, steps)
    row = {"params": task.cost(config)["params"], "steps": steps, "seconds": time.process_time() - began}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.snug")).write_bytes(model)
        row |= score_on(path, records.DATA / "mcmaster", "mcmaster")
    return row | {"validation": scores["cpsnr"]}


def table_row(network):
    if network in TABLE_1:
        return trained(PaperTask(PHOTOS, STEPS), TABLE_1[network], STEPS)
    task = EdgeTask(PHOTOS, STEPS)
    config, times = dict(zip(task.space, EDGE[network], strict=True)), []
    task.train(config, 0, 200, on_step=lambda _: times.append(time.process_time()))
    quickest = min(float(row["seconds"]) for row in records.read("paper_table") if row["network"] in TABLE_1)
    return trained(task, config, int(quickest * 100 / (times[-1] - times[-101])))


def front_row(run, network):
    result, row = RunFolder(run).result(), Comparison.of(run).rows[network]
    found = next((each for each in result.front if f"trial {each.number}" == network), None)
    tuned = tunings_of(run, [found]).get(found) if found else None
    return {
        "config": " ".join(map(str, found.config.values())) if found else network,
        **{name: row[name] for name in ("params", "macs", "latency", "cpsnr", "cpsnr_error")},
        **{name: row[f"test {name}"] for name in TESTS},
        "tuned": tuned.best.metrics["cpsnr"] if tuned else "",
        "learning rate": tuned.best.config["learning_rate"] if tuned else "",
    }


def effect(trials, variable, first, second):
    """Between the pairs of candidates that differ in this alone."""
    scores = {tuple(sorted(trial["config"].items())): trial["metrics"]["cpsnr"] for trial in trials}
    pairs = [
        (key, tuple(sorted((dict(key) | {variable: second}).items()))) for key in scores if (variable, first) in key
    ]
    return {"pairs": len(pairs), "dB": records.interval([scores[one] - scores[other] for one, other in pairs])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    run = parser.parse_args().runs / "paper"
    records.fill("paper_table", [{"network": name} for name in (*TABLE_1, *EDGE)], table_row)
    if not records.read("paper_effects"):
        tests = [word for name in TESTS for word in ("--test", records.DATA / name)]
        reduced = ["--max-params", MAX_PARAMS, "--steps", STEPS, "--budget", CANDIDATES, "--size", "256x256"]
        trials = snugnet_json("search", "demosaic", PHOTOS, "--space", "paper", *reduced, *tests, "-o", run)["trials"]
        small = [network.number for network in RunFolder(run).result().front if network.metrics["params"] < MAX_TUNED]
        snugnet_json("tune", run, "--budget", TUNING_BUDGET, *(f"--trial={number}" for number in small))
        networks = [{"network": name} for name in Comparison.of(run).rows]
        records.fill("paper_front", networks, functools.partial(front_row, run))
        changes = [{"variable": "skip", "first": 2, "second": 1}]
        changes += [{"variable": "schedule", "first": "cosine", "second": "fixed"}]
        records.fill("paper_effects", changes, functools.partial(effect, trials))
    for name in ("table", "front", "effects"):
        records.show(f"paper_{name}")


if __name__ == "__main__":
    main()
