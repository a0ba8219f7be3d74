"""Running a model on ONNX Runtime, in tiles: the paper's networks, and any network on Windows on Arm."""

import functools
from typing import Any

import numpy as np

from snugnet.bayer.levels import Levels
from snugnet.bayer.model import Model
from snugnet.bayer.onnx_graph import to_onnx
from snugnet.bayer.paper import TILE
from snugnet.bayer.patterns import OFFSETS, Array, sample, shifted, sites
from snugnet.onnx_runtime import open_session


@functools.lru_cache(maxsize=4)
def _session(model: Model, linear: bool) -> Any:
    return open_session(to_onnx(model, linear=linear, mirror=False))


class PortableEngine:
    """The same contract as `Kernel`."""

    def __init__(self, model: Model, mosaic: Array, pattern: str, levels: Levels) -> None:
        self._session, self._margin = _session(model, levels.linear), 2 * model.architecture.radius
        self._mosaic, self._pattern, self._levels = mosaic, pattern, levels

    def __call__(self, rgb: Array, top: int) -> None:
        for row in range(0, len(rgb), TILE):
            for column in range(0, rgb.shape[1], TILE):
                self._fill(rgb[row : row + TILE, column : column + TILE], top + row, column)

    def _fill(self, tile: Array, top: int, left: int) -> None:
        levels, (height, width, _) = self._levels, tile.shape
        pattern = shifted(self._pattern, left, top)
        x, y = OFFSETS[pattern]
        rows, columns = self._mirrored(top - y, height + y, 0), self._mirrored(left - x, width + x, 1)
        scales = levels.scales.astype(np.float32)
        balanced = (self._mosaic[rows[:, None], columns] - np.float32(levels.black))[..., None] * scales
        made = self._session.run(None, {"mosaic": sample(balanced)[None, None]})[0][0]
        made = np.moveaxis(made[:, y : y + height, x : x + width], 0, 2) / scales + np.float32(levels.black)
        measured = self._mosaic[top : top + height, left : left + width]
        tile[:] = made if tile.dtype.kind == "f" else made.round().clip(0, max(levels.ceiling, measured.max()))
        for where, colour in sites(pattern):
            tile[..., colour][where] = measured[where]

    def _mirrored(self, first: int, count: int, axis: int) -> Array:
        """The indices of whole cells and their margins, folded back into the mosaic."""
        span = self._mosaic.shape[axis] - 1
        indices = np.arange(first - self._margin, first + count + count % 2 + self._margin)
        return np.asarray(span - np.abs(indices % (2 * span) - span))
