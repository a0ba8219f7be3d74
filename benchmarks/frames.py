"""Generated camera frames, as arrays and as DNG files, and a way to time things side by side."""

import time

import numpy as np
import tifffile

from snugnet.bayer.curves import srgb_to_linear
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene

BLACK, WHITE, GAINS = 512, 16383, (2.0, 1.0, 1.6)


def frame(height, width):
    """A noisy 14-bit RGGB mosaic."""
    light = sample(srgb_to_linear(scene(2 * 10**6, 500) / 255) / GAINS).astype(np.float32)
    light = np.tile(light, (height // 500 + 1, width // 500 + 1))[:height, :width]
    light += np.sqrt(light / 20_000) * np.random.default_rng(0).standard_normal(light.shape, np.float32)
    return (BLACK + light * (WHITE - BLACK)).clip(0, WHITE).astype(np.uint16)


def write_dng(target, mosaic, black=BLACK, white=WHITE, gains=GAINS):
    """An uncompressed DNG of a camera whose white-balanced colours are those of sRGB."""
    xyz_to_srgb = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])

    def rationals(values):
        return [part for value in np.ravel(values) for part in (round(value * 10_000), 10_000)]

    tags = [
        (271, "s", 0, "snugnet"),
        (272, "s", 0, "generated"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "snugnet generated"),
        (50714, "H", 1, black),
        (50717, "H", 1, white),
        (50721, "2i", 9, rationals(xyz_to_srgb / np.array(gains)[:, None])),
        (50728, "2I", 3, rationals(1 / np.array(gains))),
        (50778, "H", 1, 21),
    ]
    tifffile.imwrite(target, mosaic, photometric="cfa", extratags=tags, metadata=None, subfiletype=0)


def median_seconds(calls, rounds):
    """Each call's median time. They take turns, so that a slow spell of the machine hits them all."""
    seconds = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - began)
    return {name: float(np.median(times)) for name, times in seconds.items()}
