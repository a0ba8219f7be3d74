"""What a mosaic's numbers mean: black, white, white balance, and whether they are linear light.

The C library has no NumPy, so c/snugnet.h repeats `resolve_levels`. A test holds the two together.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snugnet.bayer.patterns import Array, sites
from snugnet.errors import SnugnetError

SURVEYED_CELLS = 2**12  # enough to guide the network, and quick beside a video frame
LARGEST_ESTIMATED_GAIN = 4.0
LARGEST_GAIN_RATIO = 1000.0
MAX_FLOAT = float(np.float32(1e30))  # so that the kernel's products stay within float32
SMALLEST_SPAN = 1 / MAX_FLOAT
CLIPPED = 0.98  # of white: a cell this bright may have lost its colour
GREY_ROUNDS = 2  # more change little
LEAST_DETAIL = 1e-4  # of a cell's level, so that a picture with no detail still has an estimate
PRIOR_CELLS = 2  # gains of 1 count as much as this many cells
GAIN_STEPS = 16  # to a stop. Estimates are rounded, so that one changed sample does not change the whole picture.
OUTLIER_STOPS = 5  # above the upper quartile
NOISE_FLOOR = 10  # times the mean depth below black: 4 standard deviations, where there is only noise


@dataclass(frozen=True)
class Levels:
    black: float
    span: float  # from black to what the network sees as 1
    ceiling: float  # integer results stay under it, unless their own sample is above
    gains: tuple[float, float, float]
    linear: bool
    reach: float = 0  # no sample is further from black

    @property
    def scales(self) -> Array:
        """For each colour, what turns a sample less black into the network's input."""
        return np.array(self.gains) / max(self.gains) / self.span


def survey(mosaic: Array, pattern: str, black: float, count: int = SURVEYED_CELLS) -> Array:
    """An even sample of `count` cells or somewhat more, less black, as four rows: R, G, G and B."""
    stride = max(int(math.sqrt(mosaic.size / 4 / count)), 1)
    whole_cells = mosaic[: len(mosaic) // 2 * 2, : mosaic.shape[1] // 2 * 2]
    by_colour = sorted(sites(pattern), key=lambda site: site[1])
    return np.array([whole_cells[where][::stride, ::stride] for where, _ in by_colour], float).reshape(4, -1) - black


def colours_of(cells: Array) -> Array:
    return np.array([cells[0], (cells[1] + cells[2]) / 2, cells[3]])


def gains_for_grey(colour: Array, largest: float) -> Array:
    return np.clip(colour[1] / colour, 1 / largest, largest) if (colour > 0).all() else np.ones(3)


def estimate_gains(cells: Array, span: float) -> Array:
    """Gains that make the picture's fine detail grey, since that is what the network carries between colours.

    It is the grey-world estimate, with each cell weighted by the difference of its two greens, so that flat areas
    hardly count (compare the grey-edge method of van de Weijer, Gevers and Gijsenij 2007). Later rounds also weight
    a cell by (min / max)^8 of its balanced colours, so that strong colours hardly count. Cells that are clipped,
    or are only noise around black, look grey whatever the light, so they are left out.
    """
    lowest, highest, floor = cells.min(0), cells.max(0), -NOISE_FLOOR * cells.clip(-span, 0).mean()
    is_usable = (lowest > floor) & (highest < CLIPPED * min(span, highest.max()))
    if not is_usable.any():
        return np.ones(3)
    cells, lowest = cells.compress(is_usable, axis=1), lowest[is_usable]
    # The upper bound keeps one hot pixel from outweighing the picture.
    colours, detail = colours_of(cells), np.abs(cells[1] - cells[2]).clip(LEAST_DETAIL * lowest, lowest)
    gains = gains_for_grey(np.einsum("ci,i", colours, detail), LARGEST_ESTIMATED_GAIN)
    for _ in range(GREY_ROUNDS):
        balanced = colours * gains[:, None]
        weights = detail * np.square(np.square(np.square(balanced.min(0) / balanced.max(0))))
        gains = gains_for_grey(np.einsum("ci,i", colours, weights), LARGEST_ESTIMATED_GAIN)
    # Few cells, as in a star field, give a noisy estimate: shrink it by Kish's effective sample size.
    shares = weights * colours[1]
    evidence = shares.sum() ** 2
    trust = evidence / (evidence + PRIOR_CELLS * np.square(shares).sum()) if evidence else 0
    return np.exp2(np.round(trust * np.log2(gains) * GAIN_STEPS) / GAIN_STEPS)


def power_of_two_above(reach: float) -> float:
    return 2.0 ** math.ceil(math.log2(reach)) if reach > 0 else 0.0


def _float_span(cells: Array, reach: float) -> float:
    """The power of two that holds the surveyed samples, less any that are far brighter than most."""
    peaks = np.abs(cells).max(0)
    stops = np.sort(np.ceil(np.log2(peaks[peaks > 0])))
    if not len(stops):
        return power_of_two_above(reach)
    return float(2 ** stops[stops <= stops[-1 - len(stops) // 4] + OUTLIER_STOPS][-1])


def check_gains(gains: Sequence[float]) -> tuple[float, float, float]:
    try:
        red, green, blue = values = [float(gain) for gain in gains]
    except TypeError, ValueError:
        raise SnugnetError(f"gains must be three numbers, for R, G and B, not {gains!r}.") from None
    if not all(0 < gain <= LARGEST_GAIN_RATIO * min(values) < math.inf for gain in values):
        raise SnugnetError(
            f"gains must be positive, and within {LARGEST_GAIN_RATIO:g} times of each other, not {gains!r}."
        )
    return red, green, blue


def check_level(name: str, value: float) -> float:
    try:
        if np.ndim(value) == 0 and abs(value) <= MAX_FLOAT:
            return float(value)
    except TypeError:
        pass
    raise SnugnetError(f"{name} must be one finite number, within ±{MAX_FLOAT:g}, not {value!r}.")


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
    is_float, reach = mosaic.dtype.kind == "f", max(highest - black, black - lowest)
    cells = functools.cache(lambda: survey(mosaic, pattern, black))
    if white is not None and (white := check_level("white", white)) <= black:
        raise SnugnetError(f"white ({white:g}) must be above black ({black:g}).")
    if is_float:  # brighter samples are kept, so nothing is a ceiling
        span, ceiling = _float_span(cells(), reach) if white is None else white - black, math.inf
    else:
        if white is None:  # 4095 for 12-bit data
            white = power_of_two_above(max(highest, black + 1, 1) + 1) - 1
        span, ceiling = white - black, min(max(white, 0), np.iinfo(mosaic.dtype).max)
    if gains is None:
        gains = estimate_gains(cells(), span).tolist() if linear else (1, 1, 1)
    return Levels(black, max(span, SMALLEST_SPAN), ceiling, check_gains(gains), linear, reach)
