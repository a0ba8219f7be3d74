"""One mosaic from a file with all that is known about it, and what the user says about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError

Tags = dict[int, Any]  # by TIFF tag number


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each supplies what a file lacks, or overrides what it says."""

    pattern: str | None = None
    black: float | Sequence[float] | None = None  # one level, or one for each position in the cell
    white: float | None = None
    gains: Sequence[float] | None = None
    linear: bool | None = None
    bits: int | None = None
    size: tuple[int, int] | None = None  # width and height. It and the rest describe headerless dumps.
    stride: int | None = None
    packed: bool = False
    big_endian: bool = False


@dataclass
class Frame:
    """As a reader finds it: None means that the file does not say."""

    mosaic: Array
    pattern: str | None = None
    black: Sequence[float] = (0,)
    white: float | None = None
    gains: Sequence[float] | None = None
    linear: bool | None = None
    to_srgb: Array | None = None  # from white-balanced camera colours
    from_xyz: Array | None = None  # to camera colours, under daylight
    orientation: int = 1  # as in EXIF
    pixel_aspect: float = 1.0  # width over height
    exif: Tags = field(default_factory=dict)
    dng_colour: Tags = field(default_factory=dict)  # a DNG's own colour description
    fits_header: Any = None
    index: int | None = None  # in a file of several frames
    peak: float | None = None  # the highest sample of all those frames


def refuse(kind: str) -> SnugnetError:
    return SnugnetError(f"It is {kind}, and snugnet reads only Bayer mosaics.")
