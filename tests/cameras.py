"""Generated camera files."""

import numpy as np
import tifffile

from snugnet.bayer.curves import srgb_to_linear
from snugnet.bayer.patterns import sample

GAINS = np.array([2, 1, 1.5])
WHITE = 16383
XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
CROSSTALK = np.array([[0.7, 0.25, 0.05], [0.1, 0.75, 0.15], [0.03, 0.27, 0.7]])
QUADRANTS = np.array([[[200, 40, 40], [40, 180, 60]], [[50, 60, 210], [128, 128, 128]]], np.uint8)


def chart(height=64, width=96):
    return QUADRANTS.repeat(height // 2, 0).repeat(width // 2, 1)


def quadrants_of(picture):
    """The mean colour in the middle of each quarter, in 8-bit units."""
    height, width = picture.shape[0] // 8, picture.shape[1] // 8
    means = [
        [picture[y * height :][: 2 * height, x * width :][:, : 2 * width].mean((0, 1)) for x in (1, 5)] for y in (1, 5)
    ]
    return np.array(means) * 255 / np.iinfo(picture.dtype).max


def record(light, pattern="RGGB", black=(512,) * 4, clip=WHITE):
    blacks = np.tile(np.reshape(black, (2, 2)), (len(light), light.shape[1]))[: len(light), : light.shape[1]]
    return (
        (blacks + sample(light @ CROSSTALK.T / GAINS, pattern) * (WHITE - max(black)))
        .round()
        .clip(0, clip)
        .astype(np.uint16)
    )


def write_dng(path, mosaic=None, pattern="RGGB", black=(512,) * 4, tags=(), photometric="cfa"):
    mosaic = record(srgb_to_linear(chart() / 255), pattern, black) if mosaic is None else mosaic
    side = round(len(pattern) ** 0.5)

    def rationals(values):
        return [part for value in np.ravel(values) for part in (round(value * 10_000), 10_000)]

    fields = [
        (271, "s", 0, "Acme"),
        (272, "s", 0, "Pinhole"),
        (315, "s", 0, "Zoë".encode()),
        (33421, "H", 2, (side, side)),
        (33422, "B", len(pattern), ["RGBCMY".index(letter) for letter in pattern]),
        (33434, "2I", 1, (1, 250)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50713, "H", 2, (2, 2)),
        (50714, "H", 4, black),
        (50717, "H", 1, WHITE),
        (50721, "2i", 9, rationals(CROSSTALK @ XYZ_TO_SRGB / GAINS[:, None])),
        (50728, "2I", 3, rationals(1 / GAINS)),
        (50778, "H", 1, 21),
    ]
    layout = {"photometric": photometric, "planarconfig": "contig" if mosaic.ndim == 3 else None}
    tifffile.imwrite(path, mosaic, extratags=[*fields, *tags], metadata=None, subfiletype=0, **layout)
    return path
