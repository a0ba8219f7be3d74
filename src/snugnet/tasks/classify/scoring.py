"""Finished classifiers on the test pictures, and how finely a set of pictures can tell two of them apart."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from snugnet import model_file
from snugnet.bayer.metrics import standard_error
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.tasks.classify.data import Dataset, Split, load_dataset, locate
from snugnet.tasks.classify.recipe import hits
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import cost
from snugnet.tasks.classify.weights import load_classifier
from snugnet.tasks.comparison import Comparison
from snugnet.training.loop import placed

NORMAL_95 = 1.96


def doubt_about(drop: float, accuracy: float, pictures: int) -> str | None:
    """Against half the 95% interval of a paired difference, if two networks disagree as often as one errs."""
    finest = 100 * NORMAL_95 * math.sqrt(max(1 - accuracy / 100, 1 / pictures) / pictures)
    resolved = f"{pictures:,} validation pictures resolve {finest:.1f} points at {accuracy:.0f}% accuracy"
    return f"{resolved}, and not a drop of {drop:g}." if drop < finest else None


def paired(first: Array, second: Array) -> str:
    """How the second's hits differ from the first's on the same pictures."""
    differences = 100 * (second.astype(float) - first)
    if not differences.any():  # the rule of three
        half = min(300 / len(first), 100)
        return f"+0.00 points (95% interval {-half:+.2f} to {half:+.2f})"
    mean, half = differences.mean(), NORMAL_95 * standard_error(differences.tolist())
    return f"{mean:+.2f} points (95% interval {mean - half:+.2f} to {mean + half:+.2f})"


def check_classes(network: ResNet, data: Dataset, name: object) -> None:
    if network.classes != data.classes:
        odd = sorted(set(network.classes) ^ set(data.classes))
        raise SnugnetError(f"{name} and the pictures have different classes: {', '.join(odd[:5])}.")


def dataset_for(models: Iterable[Path], name: str) -> Dataset:
    """Split as it was when the models were made."""
    halves_test = False
    for path in models:
        with model_file.opened(path) as (about, _):
            halves_test |= bool(about.get("halves_test"))
    return load_dataset(locate(name), halves_test)


def compare(models: Mapping[str, Path], data: Dataset, split: Split) -> Comparison:
    """Each against the first."""
    comparison, found = Comparison(), {}
    for name, path in models.items():
        network = placed(load_classifier(path))
        check_classes(network, data, path)
        found[name] = right = hits(network, split, exact=True)
        accuracy, costs = 100 * float(right.mean()), cost(network.shape)
        error = math.sqrt(accuracy * (100 - accuracy) / len(right))
        scores = {"test accuracy": accuracy, "test accuracy_error": error}
        comparison.rows[name] = {"macs": costs["macs"], "params": costs["params"], **scores}
    first, *others = found
    for name in others:
        ratios = [comparison.rows[first][metric] / comparison.rows[name][metric] for metric in ("macs", "params")]
        savings = "{:.2f} times fewer MACs and {:.2f} times fewer parameters".format(*ratios)
        outcome = f"{paired(found[first], found[name])} on {len(found[first]):,} test pictures"
        comparison.notes.append(f"{name} against {first}: {outcome}, with {savings}.")
    return comparison
