"""Seconds that users wait for, through the command line and Python, on small and large inputs."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import frames
import numpy as np
import records
from PIL import Image

import snugnet
from snugnet.bayer.scenes import scene
from snugnet.raw.write import FORMATS
from snugnet.report.page import write_report
from snugnet.tasks.demosaic.data import load_pictures

SPACE = {name: snugnet.Int(1, 64) for name in "abcd"}


def command(*words):
    subprocess.run([sys.executable, "-m", "snugnet", *map(str, words)], capture_output=True, check=True)


def search(out, trials):
    def evaluate(config, seed):
        return {"accuracy": 99 - sum(9 / size for size in config.values()) + seed % 9 / 100}

    goal = {"minimize": "size", "at_least": {"accuracy": 96}, "cost": lambda config: {"size": sum(config.values())}}
    snugnet.search(evaluate, SPACE, **goal, solver="random", noisy=False, budget=trials, out=out)


def jobs(folder):
    yield "`snugnet --help`", partial(command, "--help")
    yield "`search demosaic --dry-run`", partial(command, "search", "demosaic", "--dry-run")
    for trials in (50, 5000):
        run = folder / f"run{trials}"
        yield f"random search of {trials} trials, with a run folder", partial(search, run, trials)
        yield f"resuming {trials} trials", partial(search, run, trials)
        yield f"report of {trials} trials, from Python", partial(write_report, run)
        yield f"`report` of {trials} trials", partial(command, "report", run)
    (photos := folder / "photos").mkdir()
    for index in range(20):
        Image.fromarray(np.tile(scene(index % 2, 500), (6, 8, 1))).save(photos / f"{index}.jpg", quality=92)
    yield "reading 20 JPEGs of 12 MP for training", partial(load_pictures, photos, 0)
    for height, width in ((480, 640), (4000, 6000)):
        frames.write_dng(dng := folder / f"{width}.dng", frames.frame(height, width))
        snugnet.develop(dng), snugnet.develop(dng, depth=16)  # compiles the kernels
        yield f"`develop`, {width} x {height}", partial(snugnet.develop, dng)
        for name in FORMATS if width > 640 else ["tiff"]:
            words = ["demosaic", dng, "--format", name, "-o", folder / name]
            yield f"`demosaic`, {width} x {height} to {name}", partial(command, *words)


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(Path(folder)):
            began = time.perf_counter()
            job()
            rows.append([name, f"{time.perf_counter() - began:.2f}"])
    records.print_table(["job", "seconds"], rows)


if __name__ == "__main__":
    main()
