"""The places where a demosaicer does worst, side by side with the truth and with others."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from snugnet.bayer.metrics import inside
from snugnet.bayer.patterns import Array

SIDE, ZOOM, GAP, TITLE = 40, 5, 4, 22


class WorstCrops:
    """Keeps one crop of each picture, where the last of the estimates errs most, and the worst few of those."""

    def __init__(self, count: int = 3) -> None:
        self._count = count
        self._rows: list[tuple[float, list[Array]]] = []

    def add(self, truth: Array, estimates: Sequence[Array]) -> None:
        pictures = [inside(picture) for picture in (truth, *estimates)]
        side = min(SIDE, *pictures[0].shape[:2])
        sums = np.pad(np.square(pictures[-1] - pictures[0]).sum(2, dtype=float), (1, 0)).cumsum(0).cumsum(1)
        errors = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
        top, left = np.unravel_index(errors.argmax(), errors.shape)
        self._rows.append((errors.max(), [p[top : top + side, left : left + side].astype(np.uint8) for p in pictures]))
        self._rows = sorted(self._rows, key=lambda row: -row[0])[: self._count]

    def sheet(self, titles: Sequence[str] = ()) -> Image.Image:
        pitch, top = SIDE * ZOOM + GAP, TITLE if titles else 0
        sheet = Image.new("RGB", (pitch * len(self._rows[0][1]) - GAP, top + pitch * len(self._rows) - GAP), "white")
        for column, title in enumerate(titles):
            ImageDraw.Draw(sheet).text((column * pitch + 2, 2), title, "black", font_size=15)
        for row, (_, crops) in enumerate(self._rows):
            for column, crop in enumerate(crops):
                enlarged = Image.fromarray(crop).resize((SIDE * ZOOM,) * 2, Image.Resampling.NEAREST)
                sheet.paste(enlarged, (column * pitch, top + row * pitch))
        return sheet
