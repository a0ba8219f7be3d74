"""Scoring finished demosaicers on a folder of pictures."""

import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.bayer import metrics, protocols
from snugnet.bayer.crops import WorstCrops
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.machine import in_parallel
from snugnet.raw.pictures import read_picture

PROTOCOLS = {"textbook": protocols.textbook, "sensor": protocols.sensor}
SMALLEST_SIDE = 2 * metrics.BORDER + 12


def score(
    paths: Iterable[Path], demosaicers: Mapping[str, protocols.Demosaicer]
) -> tuple[list[dict[str, Any]], WorstCrops]:
    """A row for each protocol and demosaicer, of means over the pictures, and the last one's worst crops."""
    scores: dict[tuple[str, str], list[dict[str, float]]] = {}
    crops = WorstCrops()
    for path in paths:
        if (truth := read_picture(path, SMALLEST_SIDE)) is None:
            continue
        measure = functools.partial(_measure, truth, metrics.Artefacts(truth))
        for protocol, record in PROTOCOLS.items():
            estimates = list(map(record(truth), demosaicers.values()))
            for name, measured in zip(demosaicers, in_parallel(measure, estimates), strict=True):
                scores.setdefault((protocol, name), []).append(measured)
            if protocol == "textbook":
                crops.add(truth, estimates)
    if not scores:
        raise SnugnetError("None of the pictures could be used.")
    rows = []
    for (protocol, name), pictures in scores.items():
        means = {key: float(np.mean([picture[key] for picture in pictures])) for key in pictures[0]}
        error = metrics.standard_error([picture["cpsnr"] for picture in pictures])
        about = {"protocol": protocol, "model": name, "pictures": len(pictures)}
        rows.append({**about, **means, "cpsnr_error": None if math.isnan(error) else error})
    return rows, crops


def _measure(truth: Array, artefacts: metrics.Artefacts, estimate: Array) -> dict[str, float]:
    errors = dict(zip("rgb", metrics.channel_mse(truth, estimate).tolist(), strict=True))
    return {
        "cpsnr": metrics.psnr(sum(errors.values()) / 3),
        **{f"psnr_{colour}": metrics.psnr(mse) for colour, mse in errors.items()},
        **{f"mse_{colour}": mse for colour, mse in errors.items()},
        **artefacts(estimate),
    }
