"""The two ways in which a demosaicer is scored. Each turns a true picture into the demosaicer's version of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from snugnet.bayer.curves import linear_to_srgb, srgb_to_linear
from snugnet.bayer.patterns import Array, sample, sites

Demosaicer = Callable[..., Array]

# A typical camera: 14 bits above a black level, and its white balance and colour matrix in daylight.
BLACK, WHITE, GAINS = 512, 16383, (2.0, 1.0, 1.6)
CAMERA_TO_SRGB = np.array([[1.75, -0.62, -0.13], [-0.20, 1.52, -0.32], [0.03, -0.52, 1.49]])
BASE_ISO, HIGH_ISO, READ_NOISE = 50_000, 1_500, 2.0  # electrons: at white, at white, and per reading


def textbook(truth: Array) -> Callable[[Demosaicer], Array]:
    """8-bit sRGB sampled as RGGB, as in the literature."""
    mosaic = sample(truth)
    return lambda demosaicer: demosaicer(mosaic, "RGGB")


def sensor(truth: Array, electrons: int = BASE_ISO) -> Callable[[Demosaicer], Array]:
    """The picture as a camera records it, noise included, demosaiced and developed back to sRGB."""
    light = sample(srgb_to_linear(np.arange(256) / 255)[truth] @ (np.linalg.inv(CAMERA_TO_SRGB).T / GAINS))
    rng = np.random.default_rng(0)
    recorded = rng.normal(rng.poisson(light.clip(0) * electrons), READ_NOISE) * ((WHITE - BLACK) / electrons)
    mosaic = (recorded + BLACK).round().clip(0, WHITE).astype(np.uint16)
    to_srgb = (CAMERA_TO_SRGB * GAINS / (WHITE - BLACK)).T.astype(np.float32)

    def develop(demosaicer: Demosaicer) -> Array:
        rgb = demosaicer(mosaic, "RGGB", black=BLACK, white=WHITE, gains=GAINS).astype(np.float32)
        return np.asarray(255 * linear_to_srgb(((rgb - BLACK) @ to_srgb).clip(0, 1)))

    return develop


def bilinear(mosaic: Array, pattern: str, **_: Any) -> Array:
    """The baseline: each missing value is the mean of its nearest samples."""
    planes = np.zeros((3, *mosaic.shape), np.float32)
    for where, colour in sites(pattern):
        planes[colour][where] = mosaic[where]
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "reflect")
    across = padded[..., 1:-1] + (padded[..., :-2] + padded[..., 2:]) / 2
    rgb = across[:, 1:-1] + (across[:, :-2] + across[:, 2:]) / 2
    green = padded[1]
    rgb[1] = planes[1] + (green[:-2, 1:-1] + green[2:, 1:-1] + green[1:-1, :-2] + green[1:-1, 2:]) / 4
    return np.moveaxis(rgb, 0, 2)
