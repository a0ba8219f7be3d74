"""The scaling paper's experiments, reduced: ResNet-18 on CIFAR-10 and ResNet-50 on flowers.

python benchmarks/classify.py CIFAR_FOLDER [--runs FOLDER] [--part outputs|search|longer|full|scratch|latency]...

It takes about four hours on one core, and resumes. The pretrained weights come from the Hugging Face hub.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import frames
import numpy as np
import records
import torch
from commands import snugnet_json
from scipy.stats import spearmanr

import snugnet
from snugnet.optim.run_folder import RunFolder
from snugnet.tasks.base import MODEL_FILE, stored_task
from snugnet.tasks.classify import export, recipe, scoring, weights
from snugnet.tasks.classify.batches import Lessons
from snugnet.tasks.classify.resnet import DEVIATION, MEAN, ResNet
from snugnet.tasks.classify.shape import Shape
from snugnet.tasks.classify.timer import one_picture

CIFAR = ["--steps", 100, "--max-drop", 0.5]
SEARCHES = {
    "flowers": ["--baseline", "resnet50", "--steps", 30, "--max-drop", 2],
    "cifar-params": [*CIFAR, "--minimize", "params"],
    "cifar-params-tpe": [*CIFAR, "--minimize", "params", "--solver", "tpe"],
    "cifar-macs": CIFAR,
}
LONGER = 400  # steps
TRAINED_LONGER = ["1 1 32", "1 0.40625 32"]  # depth, width and resolution of the baseline, and of cifar-params' pick
# These cost about the same, since networks of unlike sizes are easy to rank.
TRAINED_IN_FULL = ["1 0.25 32", "0.5 0.375 32", "1 0.375 24", "1 0.5 16", "0.75 0.3125 28"]


def config_of(network):
    depth, width, resolution = network.split()
    return {"depth": float(depth), "width": float(width), "resolution": int(resolution)}


def outputs(weights_of):
    """The largest difference to the logits of transformers' ResNet, whose checkpoint holds the same weights."""
    from transformers import ResNetForImageClassification

    ours = ResNet(Shape.named("resnet50", "imagenet", 224, 1000)).eval()
    weights.load_weights(ours, weights.find_weights(weights_of))
    theirs = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    pictures = torch.rand(4, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = theirs((pictures - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(DEVIATION).view(3, 1, 1)).logits
        return {"difference": (ours(pictures) - expected).abs().max().item(), "largest": expected.abs().max().item()}


class Experiments:
    def __init__(self, cifar, runs):
        self.cifar, self.runs = cifar, runs

    def task(self, search):
        folder = RunFolder(self.runs / search)
        return stored_task(folder.path, folder.manifest()["task"]), folder.result()

    def search(self, search):
        """CIFAR-10's searches share a baseline."""
        command, source = ["search", "classify", records.DATA / "flowers"], "timm/resnet50.a1_in1k"
        if search.startswith("cifar"):
            command, source = ["search", "classify", self.cifar], self.runs / "cifar-baseline" / "baseline.snug"
            if not source.exists():
                snugnet_json(*command, "--baseline-steps", 4500, "--steps", 1, "--budget", 1, "-o", source.parent)
        found = snugnet_json(*command, "--weights", source, *SEARCHES[search], "-o", self.runs / search)
        before, after = found["baseline"]["metrics"], found["best"]["metrics"]
        tested = [row["test accuracy"] for row in found["comparison"]["rows"].values()]
        return {
            "pick": " ".join(f"{value:g}" for value in found["best"]["config"].values()),
            **{f"times fewer {metric}": before[metric] / after[metric] for metric in ("params", "macs")},
            "validation": f"{before['accuracy']:.2f} to {after['accuracy']:.2f}",
            "test": f"{tested[0]:.2f} to {tested[-1]:.2f}",
            "paired": found["comparison"]["notes"][0].partition(": ")[2].partition(" on ")[0],
            "minutes": sum(trial["seconds"] for trial in found["trials"]) / 60,
        }

    def longer(self, network):
        """Against the baseline after as many steps."""
        task, _ = self.task("cifar-params")
        model, scores = task.train(config_of(network), 0, LONGER)
        (path := self.runs / f"longer {network}.snug").write_bytes(model)
        hits = recipe.hits(recipe.placed(snugnet.load_classifier(path)), task.dataset.test, exact=True)
        np.save(path.with_suffix(".npy"), hits)
        full, cost = task.cost(config_of(TRAINED_LONGER[0])), task.cost(config_of(network))
        return {
            **{f"times fewer {metric}": full[metric] / cost[metric] for metric in ("params", "macs")},
            "validation": scores["accuracy"],
            "test": 100 * float(hits.mean()),
            "paired": scoring.paired(np.load(self.runs / f"longer {TRAINED_LONGER[0]}.npy"), hits),
        }

    def full(self, network):
        """Validation accuracy after a trial, and after the training that `snugnet train` gives."""
        task, _ = self.task("cifar-macs")
        config = config_of(network)
        trial, full = (task.train(config, 0, steps)[1]["accuracy"] for steps in (task.steps, task.full_steps))
        return {"macs": task.cost(config)["macs"], "trial": trial, "full": full}

    def scratch(self, search):
        """The pick from random weights, for five times as long as its trials took. It must run on one thread."""
        task, result = self.task(search)
        seconds = np.median([trial.seconds for trial in result.trials if trial.config == result.best.config])
        shape, data = task.scaled(result.best.config), task.dataset
        rates = replace(task, from_scratch=True).rates

        def train(steps):
            network, began = recipe.untrained(shape, data.classes, 0), time.process_time()
            recipe.train(network, Lessons(data.train, shape.resolution), steps, 0, grows=True, **rates)
            return network, time.process_time() - began

        train(3)  # the first step at each size is slow
        steps = int(5 * seconds / train(20)[1] * 20)
        network, taken = train(steps)
        inherited = {"seconds": seconds, "inherited": result.best.metrics["accuracy"]}
        return inherited | {
            "steps": steps,
            "their seconds": taken,
            "scratch": recipe.accuracy(network, data.validation),
        }

    def latency(self, search):
        """Milliseconds a picture under ONNX Runtime, and what int8 does to validation accuracy."""
        task, result = self.task(search)
        before, after = (snugnet.load_classifier(c.folder / MODEL_FILE) for c in (result.baseline, result.best))
        graph, side = export.to_onnx(after), after.resolution
        int8 = export.to_int8(graph, task.dataset.train, side)
        calls = {"baseline": one_picture(export.to_onnx(before), before.resolution)}
        calls |= {"pick": one_picture(graph, side), "pick in int8": one_picture(int8, side)}
        change = scoring.paired(*(export.onnx_hits(each, task.dataset.validation, side) for each in (graph, int8)))
        return {name: 1000 * seconds for name, seconds in frames.median_seconds(calls, 30).items()} | {"int8": change}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument(
        "--part", action="append", choices=["outputs", "search", "longer", "full", "scratch", "latency"]
    )
    options = parser.parse_args()
    experiments = Experiments(options.cifar, options.runs)
    cases = {
        outputs: [{"weights_of": "timm/resnet50.a1_in1k"}],
        experiments.search: [{"search": name} for name in SEARCHES],
        experiments.longer: [{"network": network} for network in TRAINED_LONGER],
        experiments.full: [{"network": network} for network in TRAINED_IN_FULL],
        experiments.scratch: [{"search": "cifar-params"}],
        experiments.latency: [{"search": "flowers"}],
    }
    for part, its_cases in cases.items():
        if not options.part or part.__name__ in options.part:
            records.fill(f"classify_{part.__name__}", its_cases, part)
            records.show(f"classify_{part.__name__}")
    if shrunk := records.read("classify_full"):
        print("Rank correlation:", spearmanr(*([float(row[c]) for row in shrunk] for c in ("trial", "full")))[0])


if __name__ == "__main__":
    main()
