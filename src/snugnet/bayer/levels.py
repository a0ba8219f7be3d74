"""What a mosaic's numbers mean: black, white, white balance, and whether they are linear light."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snugnet.bayer.patterns import Array, sites
from snugnet.errors import SnugnetError

SURVEYED_CELLS = 2**15
LARGEST_ESTIMATED_GAIN = 4.0
LARGEST_GAIN_RATIO = 1000.0


@dataclass(frozen=True)
class Levels:
    black: float
    span: float  # from black to what the network sees as 1
    ceiling: float  # integer results stay under it, unless their own sample is above
    gains: tuple[float, float, float]
    linear: bool

    @property
    def scales(self) -> Array:
        """For each colour, what turns a sample less black into the network's input."""
        return np.array(self.gains) / max(self.gains) / self.span

    def table(self) -> Array:
        return np.array([self.black, *self.scales, *(1 / self.scales), self.ceiling], np.float32)


def grey_world(
    mosaic: Array, pattern: str, black: float, largest: float, clipped: float = math.inf
) -> tuple[float, float, float]:
    """Gains that make the mosaic's mean grey, from an even sample of its cells that are not clipped."""
    stride = max(int(math.sqrt(mosaic.size / 4 / SURVEYED_CELLS)), 1)
    whole_cells = mosaic[: len(mosaic) // 2 * 2, : mosaic.shape[1] // 2 * 2]
    cells = np.array([whole_cells[where][::stride, ::stride] for where, _ in sites(pattern)], np.float32).reshape(4, -1)
    usable = (cells.max(0) < clipped).astype(np.float32)
    colours = [colour for _, colour in sites(pattern)]
    means = np.bincount(colours, ((cells - black) * usable).sum(1, dtype=float)) / [1, 2, 1]
    if not (means > 0).all():
        return 1.0, 1.0, 1.0
    red, green, blue = np.clip(means[1] / means, 1 / largest, largest).tolist()
    return red, green, blue


def check_gains(gains: Sequence[float]) -> tuple[float, float, float]:
    try:
        red, green, blue = values = [float(gain) for gain in gains]
    except (TypeError, ValueError):
        raise SnugnetError(f"gains must be three numbers, for R, G and B, not {gains!r}.") from None
    if not all(0 < gain <= LARGEST_GAIN_RATIO * min(values) < math.inf for gain in values):
        raise SnugnetError(
            f"gains must be positive, and within {LARGEST_GAIN_RATIO:g} times of each other, not {gains!r}."
        )
    return red, green, blue


def check_level(name: str, value: float) -> float:
    try:
        if np.ndim(value) == 0 and math.isfinite(value):
            return float(value)
    except TypeError:
        pass
    raise SnugnetError(f"{name} must be one finite number, not {value!r}.")


def resolve_levels(
    mosaic: Array,
    pattern: str,
    black: float,
    white: float | None,
    gains: Sequence[float] | None,
    linear: bool | None,
    extremes: tuple[float, float],
) -> Levels:
    """Check what was given and estimate the rest. `extremes` bound the mosaic's values."""
    black, (lowest, highest) = check_level("black", black), extremes
    linear = mosaic.dtype != np.uint8 if linear is None else bool(linear)
    is_float = mosaic.dtype.kind == "f"
    if white is None:  # the next power of two: 4095 for 12-bit data
        white = 2.0 ** math.ceil(math.log2(max(highest, black + 1, 1) + 1)) - 1 if not is_float else black
    elif (white := check_level("white", white)) <= black:
        raise SnugnetError(f"white ({white:g}) must be above black ({black:g}).")
    reach = max(highest - black, black - lowest)
    if is_float and reach > white - black:
        span = 2.0 ** math.ceil(math.log2(reach))
    else:  # integers far above white saturate inside the network, as they did in the sensor
        span = max(white - black, reach / 2**14)
    if gains is None:
        gains = grey_world(mosaic, pattern, black, LARGEST_ESTIMATED_GAIN) if linear else (1, 1, 1)
    ceiling = white if is_float else min(max(white, 0), np.iinfo(mosaic.dtype).max)
    return Levels(black, max(span, 1e-30), ceiling, check_gains(gains), linear)
