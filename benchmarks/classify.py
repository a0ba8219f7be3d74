"""The scaling paper's experiments, reduced: ResNet-18 on CIFAR-10 and ResNet-50 on flowers.

python benchmarks/classify.py CIFAR_FOLDER [--runs FOLDER] [--part outputs|search|longer|scratch|latency]...

It takes about two hours on one core, and resumes. The pretrained weights come from the Hugging Face hub.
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
from snugnet.tasks.classify.resnet import DEVIATION, MEAN, ResNet
from snugnet.tasks.classify.shape import Shape
from snugnet.tasks.classify.timer import one_picture

LONGER = 180  # steps
SEARCHES = {
    "flowers": ["--steps", 30, "--max-drop", 2],
    "cifar-params": ["--steps", 15, "--max-drop", 0.5, "--minimize", "params"],
    "cifar-macs": ["--steps", 1, "--max-drop", 0.5],
    "cifar-macs-tpe": ["--steps", 1, "--max-drop", 0.5, "--solver", "tpe"],
}
# Depth, width, taper and resolution: the baseline, the two targets' sizes, and others of about their cost.
TRAINED_LONGER = [
    "1 1 1 32",
    "1 1 0.375 32",
    "1 0.6875 1 32",
    "1 1 1 20",
    "0.5 1 1 32",
    "1 0.75 0.5 24",
]


def config_of(network):
    *shares, resolution = network.split()
    return dict(zip(("depth", "width", "taper"), map(float, shares), strict=True)) | {"resolution": int(resolution)}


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
        self.runs = runs
        self.data = {"cifar": [cifar], "flowers": [records.DATA / "flowers", "--baseline", "resnet50"]}

    def task(self, search):
        folder = RunFolder(self.runs / search)
        return stored_task(folder.path, folder.manifest()["task"]), folder.result()

    def search(self, search):
        """The searches of one data set share a baseline."""
        name = search.split("-")[0]
        command, baseline = ["search", "classify", *self.data[name]], self.runs / f"{name}-baseline" / "baseline.snug"
        if not baseline.exists():
            source = (
                ["timm/resnet18.a1_in1k", "--baseline-steps", 560] if name == "cifar" else ["timm/resnet50.a1_in1k"]
            )
            snugnet_json(*command, "--weights", *source, "--steps", 1, "--budget", 1, "-o", baseline.parent)
        found = snugnet_json(*command, "--weights", baseline, *SEARCHES[search], "-o", self.runs / search)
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
        task, _ = self.task("cifar-params")
        config = config_of(network)
        brief, (model, scores) = task.train(config, 0, task.steps)[1], task.train(config, 0, LONGER)
        (path := self.runs / f"longer {network}.snug").write_bytes(model)
        models = {"baseline": self.runs / f"longer {TRAINED_LONGER[0]}.snug", "it": path}
        hits = [recipe.hits(recipe.placed(snugnet.load_classifier(m)), task.dataset.test) for m in models.values()]
        full, cost = task.cost({"depth": 1, "width": 1, "resolution": 32}), task.cost(config)
        return {
            **{f"times fewer {metric}": full[metric] / cost[metric] for metric in ("params", "macs")},
            "brief": brief["accuracy"],
            "longer": scores["accuracy"],
            "test": 100 * float(hits[1].mean()),
            "paired": scoring.paired(*hits),
        }

    def scratch(self, network):
        """From random weights, for five times as long as a trial takes once the baseline is ranked."""
        task, config, times = self.task("cifar-params")[0], config_of(network), []
        for _ in range(2):
            began = time.process_time()
            inherited = task.train(config, 0, task.steps)[1]["accuracy"]
        seconds, task = time.process_time() - began, replace(task, from_scratch=True)
        task.train(config, 0, 6, on_step=lambda _: times.append(time.process_time()))
        steps = int(5 * seconds / np.median(np.diff(times)))
        scratch = task.train(config, 0, steps)[1]["accuracy"]
        return {"seconds": seconds, "inherited": inherited, "steps": steps, "scratch": scratch}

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
    parser.add_argument("--part", action="append", choices=["outputs", "search", "longer", "scratch", "latency"])
    options = parser.parse_args()
    experiments = Experiments(options.cifar, options.runs)
    cases = {
        outputs: [{"weights_of": "timm/resnet50.a1_in1k"}],
        experiments.search: [{"search": name} for name in SEARCHES],
        experiments.longer: [{"network": network} for network in TRAINED_LONGER],
        experiments.scratch: [{"network": TRAINED_LONGER[1]}],
        experiments.latency: [{"search": "flowers"}],
    }
    for part, its_cases in cases.items():
        if not options.part or part.__name__ in options.part:
            records.fill(f"classify_{part.__name__}", its_cases, part)
            records.show(f"classify_{part.__name__}")
    if shrunk := records.read("classify_longer")[1:]:
        print("Rank correlation:", spearmanr(*([float(row[c]) for row in shrunk] for c in ("brief", "longer")))[0])


if __name__ == "__main__":
    main()
