"""The four Bayer patterns, named by their top-left 2 x 2 cell, row by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugnet.errors import SnugnetError

Array = NDArray[Any]

# How far (x, y) each pattern's first pixel lies into an RGGB cell.
OFFSETS = {"RGGB": (0, 0), "GRBG": (1, 0), "GBRG": (0, 1), "BGGR": (1, 1)}


def check_pattern(pattern: str) -> str:
    name = pattern.strip().upper() if isinstance(pattern, str) else None
    if name not in OFFSETS:
        raise SnugnetError(
            f"{pattern!r} is not a Bayer pattern. Give the top-left 2 x 2 cell, row by row: {', '.join(OFFSETS)}."
        )
    return name


def shifted(pattern: str, x: int, y: int) -> str:
    """The pattern of a mosaic once `x` columns and `y` rows are cut from its top left."""
    left, top = OFFSETS[pattern]
    return next(name for name, offset in OFFSETS.items() if offset == ((left + x) % 2, (top + y) % 2))


def sites(pattern: str) -> list[tuple[tuple[slice, slice], int]]:
    """For each position in the cell, the index of its samples in a mosaic and their colour (0 to 2)."""
    return [(np.s_[i // 2 :: 2, i % 2 :: 2], "RGB".index(letter)) for i, letter in enumerate(pattern)]


def sample(rgb: Array, pattern: str = "RGGB") -> Array:
    """The mosaic that a sensor would record of an H x W x 3 picture."""
    mosaic = np.empty(rgb.shape[:2], rgb.dtype)
    for where, colour in sites(pattern):
        mosaic[where] = rgb[..., colour][where]
    return mosaic
