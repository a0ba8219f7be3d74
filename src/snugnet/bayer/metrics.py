"""How far a demosaiced picture lies from the truth. Both are H x W x 3 on a scale of 0 to 255."""

import numpy as np

from snugnet.bayer.curves import srgb_to_linear
from snugnet.bayer.patterns import Array

BORDER = 10
SMALLEST_MSE = 1e-3  # a perfect picture must not swamp a mean of decibels
JUST_NOTICEABLE = 2.3  # CIE76
SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)


def inside(picture: Array) -> Array:
    """Rounded to 8 bits, less the border."""
    return np.asarray(picture[BORDER:-BORDER, BORDER:-BORDER], np.float32).round().clip(0, 255)


def channel_mse(truth: Array, estimate: Array) -> Array:
    return np.asarray(np.square(inside(estimate) - inside(truth)).mean((0, 1), dtype=float))


def psnr(mse: float) -> float:
    return float(10 * np.log10(255**2 / max(mse, SMALLEST_MSE)))


def cpsnr(truth: Array, estimate: Array) -> float:
    return psnr(channel_mse(truth, estimate).mean())


def standard_error(values: list[float]) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else float("nan")


def to_lab(picture: Array) -> Array:
    """CIELAB under D65, channels first."""
    to_xyz = (SRGB_TO_XYZ / SRGB_TO_XYZ.sum(1, keepdims=True)).astype(np.float32)
    light = srgb_to_linear(np.arange(256, dtype=np.float32) / 255)[inside(picture).astype(np.uint8)]
    xyz = np.tensordot(to_xyz, light, (1, 2))
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


class Artefacts:
    """The percentages of pixels with zipper effect and with false colour, against one true picture.

    Zipper: the difference to the neighbour that is most alike in the truth has grown noticeably.
    False colour: the chroma (a*, b*) is noticeably wrong.
    """

    def __init__(self, truth: Array) -> None:
        self._lab = to_lab(truth)
        _, height, width = self._lab.shape
        self._pixels = np.arange(height * width).reshape(height, width)[1:-1, 1:-1].ravel()
        self._differences, self._neighbours = np.full(len(self._pixels), np.inf, np.float32), self._pixels
        for offset in (dy * width + dx for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx):
            differences = self._difference(self._lab, self._pixels + offset)
            self._neighbours = np.where(differences < self._differences, self._pixels + offset, self._neighbours)
            self._differences = np.minimum(differences, self._differences)

    def _difference(self, lab: Array, neighbours: Array) -> Array:
        steps = lab[:, 1:-1, 1:-1].reshape(3, -1) - lab.reshape(3, -1).take(neighbours, 1)
        return np.asarray(np.sqrt(np.square(steps).sum(0)))

    def __call__(self, estimate: Array) -> dict[str, float]:
        lab = to_lab(estimate)
        growth = self._difference(lab, self._neighbours) - self._differences
        chroma_error = np.sqrt(np.square(lab[1:] - self._lab[1:]).sum(0))
        errors = {"zipper": growth, "false_colour": chroma_error}
        return {name: 100 * float(np.mean(error > JUST_NOTICEABLE)) for name, error in errors.items()}
