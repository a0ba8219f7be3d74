"""From any file to mosaics that are fully described."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from snugnet.bayer.demosaic import check_mosaic, extremes
from snugnet.bayer.levels import (
    CLIPPED,
    Levels,
    check_level,
    colours_of,
    gains_for_grey,
    power_of_two_above,
    resolve_levels,
    survey,
)
from snugnet.bayer.patterns import Array, check_pattern, sites
from snugnet.errors import SnugnetError
from snugnet.raw import arrays
from snugnet.raw.camera import read_camera_file
from snugnet.raw.dump import read_dump
from snugnet.raw.fits import read_fits
from snugnet.raw.frame import Frame, Options, refuse

logger = logging.getLogger("snugnet")
Reader = Callable[[Path, Options], Iterator[Frame]]

CAMERA_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".k25", ".kdc", ".mdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
FITS_SUFFIXES = {".fits", ".fit", ".fts", ".fz"}
ARRAY_SUFFIXES = {".tif", ".tiff", ".png", ".pgm", ".npy"}
DUMP_SUFFIXES = {".raw", ".bin", ".raw8", ".raw10", ".raw12", ".raw14", ".raw16", ".bayer"}
LARGEST_GAIN = 8.0
BALANCED_CELLS = 2**15  # that an estimated white balance looks at


def _camera(path: Path, _: Options) -> Iterator[Frame]:
    yield read_camera_file(path)


def _finished_picture(path: Path, _: Options) -> Iterator[Frame]:
    raise refuse("already demosaiced")


SIGNATURES: dict[tuple[bytes, ...], Reader] = {
    (b"\x89PNG",): arrays.read_png,
    (b"\x93NUMPY",): arrays.read_npy,
    (b"SIMPLE  =",): read_fits,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): arrays.read_tiff,
    (b"IIU\0", b"IIRO", b"IIRS", b"MMOR", b"II\x1a\0", b"FUJIFILM", b"\0MRM", b"FOVb"): _camera,
    (b"P2", b"P5"): arrays.read_pgm,
    (b"\xff\xd8\xff", b"P6", b"RIFF"): _finished_picture,
}


@dataclass(frozen=True)
class Exposure:
    """A mosaic with one black level, and every level settled."""

    mosaic: Array
    pattern: str
    levels: Levels
    frame: Frame
    is_white_estimated: bool = False

    @property
    def white(self) -> float:
        return self.levels.black + self.levels.span


def _reader(path: Path, options: Options) -> Reader:
    if path.exists() and not path.is_file():
        raise SnugnetError("It is a folder, a pipe or a device, not a file.")
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        raise SnugnetError("It is empty.")
    suffix = path.suffix.lower()
    if options.size and suffix not in CAMERA_SUFFIXES | FITS_SUFFIXES | ARRAY_SUFFIXES:
        return read_dump  # its first samples may look like anything
    reader = next((reader for heads, reader in SIGNATURES.items() if head.startswith(heads)), None)
    if reader is None and suffix in FITS_SUFFIXES | ARRAY_SUFFIXES:
        raise SnugnetError(f"It is damaged, or not a {suffix} file.")
    # LibRaw would guess an unknown file's camera from its length, so it sees only those named as camera files.
    return reader or (_camera if suffix in CAMERA_SUFFIXES and not options.size else read_dump)


def read(path: Path, options: Options) -> Iterator[Exposure]:
    """Each frame of a file. Errors name the file, and estimates are logged."""
    if options.bits is not None and options.bits not in range(8, 17):
        raise SnugnetError(f"bits must be from 8 to 16, not {options.bits!r}.")
    try:
        for frame in _reader(path, options)(path, options):
            exposure, estimates = _settle(frame, options)
            if estimates and not frame.index:
                logger.warning("%s: %s.", path, "; ".join(estimates))
            options = replace(options, gains=exposure.levels.gains)  # one estimate a file, or a video would flicker
            yield exposure
    except SnugnetError as error:
        raise SnugnetError(f"{path}: {error}") from None
    except Exception as error:  # each decoder fails in its own way
        cause = getattr(error, "strerror", None) or f"It is truncated or damaged ({error})"
        raise SnugnetError(f"{path}: {cause}.") from error


def _supported(samples: Array) -> Array:
    """In memory of its own, in a type that can be demosaiced."""
    if samples.dtype.kind not in "uif":
        raise SnugnetError(f"Its samples are {samples.dtype}, not numbers.")
    kind = samples.dtype.newbyteorder("=")
    if kind.kind != "f" and kind not in (np.uint8, np.uint16):
        kind = np.dtype(np.uint16 if samples.min() >= 0 and samples.max() < 2**16 else np.float32)
    return check_mosaic(np.require(samples, kind, ["C", "W", "E"]))


def _settle(frame: Frame, options: Options) -> tuple[Exposure, list[str]]:
    if (stated := options.pattern or frame.pattern) is None:
        raise SnugnetError(
            "It does not say its Bayer pattern. Give --pattern RGGB, GRBG, GBRG or BGGR, unless it is monochrome."
        )
    pattern, mosaic = check_pattern(stated), _supported(frame.mosaic)
    blacks = [
        check_level("black", level) for level in np.ravel(frame.black if options.black is None else options.black)
    ]
    if len(blacks) not in (1, 4):
        raise SnugnetError(f"Give one black level, or four for the 2 x 2 cell, not {len(blacks)}.")
    if options.bits and (peak := mosaic.max()) >= 2**options.bits:
        raise SnugnetError(
            f"It holds the value {peak}, which is more than {options.bits} bits. For samples in the top bits of "
            "each word, give --bits 16. For a dump, also check --big-endian and --packed."
        )
    black, frame.black = max(blacks), blacks
    for (where, _), level in zip(sites(pattern), blacks, strict=False):
        if level < black:  # raising, not lowering, keeps the noise below black
            lift = black - level if mosaic.dtype.kind == "f" else round(black - level)
            top = np.inf if mosaic.dtype.kind == "f" else np.iinfo(mosaic.dtype).max
            mosaic[where] = np.minimum(mosaic[where], top - lift) + lift
    white = options.white if options.white is not None else 2**options.bits - 1 if options.bits else frame.white
    gains = frame.gains if options.gains is None else options.gains
    linear = frame.linear if options.linear is None else options.linear
    estimates = []
    if linear is None and mosaic.dtype == np.uint8:
        estimates.append("8-bit samples are taken as gamma-encoded (--linear if they are not)")
    is_float, bounds = mosaic.dtype.kind == "f", extremes(mosaic, white)
    bounds = bounds[0], max(bounds[1], frame.peak or bounds[1])
    is_white_estimated = white is None and not (is_float and bounds[1] < 2)
    if white is None and is_float:  # a picture's white holds all of its samples
        reach = max(bounds[1] - black, black - bounds[0])
        white = black + (power_of_two_above(reach) or 1) if is_white_estimated else 1.0
    levels = resolve_levels(mosaic, pattern, black, white, (1, 1, 1) if gains is None else gains, linear, bounds)
    if is_white_estimated and mosaic.dtype != np.uint8:
        estimates.append(f"white level estimated as {black + levels.span:g} (set it with --white or --bits)")
    if gains is None and levels.linear:
        levels = replace(levels, gains=_grey_world(mosaic, pattern, levels))
        estimates.append("white balance estimated as {:.3g},{:.3g},{:.3g} (set it with --gains)".format(*levels.gains))
    frame.mosaic = mosaic
    return Exposure(mosaic, pattern, levels, frame, is_white_estimated), estimates


def _grey_world(mosaic: Array, pattern: str, levels: Levels) -> tuple[float, float, float]:
    """Gains that make the mean of the cells that are not clipped grey."""
    cells = survey(mosaic, pattern, levels.black, BALANCED_CELLS)
    total = colours_of(cells.compress(cells.max(0) < CLIPPED * levels.span, axis=1)).sum(1)
    red, green, blue = gains_for_grey(total, LARGEST_GAIN).tolist()
    return red, green, blue
