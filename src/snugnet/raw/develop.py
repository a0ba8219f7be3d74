"""From a mosaic to an upright sRGB picture. It is a faithful rendering: no tone curve, sharpening or denoising."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from snugnet.bayer.curves import linear_to_srgb
from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array, sites
from snugnet.errors import SnugnetError
from snugnet.files import PathLike
from snugnet.machine import in_parallel
from snugnet.raw.frame import Options
from snugnet.raw.read import Exposure, read

LEVELS = 2**16 - 1  # of linear light, on the way into the curve
PIXELS_AT_ONCE = 2**14  # so that the steps of the conversion meet in the cache, and BLAS starts no threads


def develop(
    path: PathLike, *, model: PathLike | Model = "default", depth: int = 8, threads: int | None = None, **options: Any
) -> Array:
    """A camera file as an upright H x W x 3 sRGB picture; of a file of several frames, the first.

    Args:
        depth: 8 for uint8, or 16 for uint16.
        options: What the file lacks or has wrong: `pattern`, `black`, `white`, `gains`, `linear` and
            `bits`; for a headerless dump also `size` (width, height), `stride`, `packed` and `big_endian`.
    """
    if depth not in (8, 16):
        raise SnugnetError(f"depth must be 8 or 16, not {depth!r}.")
    return render(next(read(Path(path).expanduser(), Options(**options))), model, depth, threads)


def interpolate(exposure: Exposure, model: PathLike | Model, threads: int | None) -> Array:
    """Undeveloped: the sensor's own colours, units and orientation."""
    levels = exposure.levels
    # A float's estimated white may be that of one hot sample, which `demosaic` would see past.
    is_guess = exposure.is_white_estimated and exposure.mosaic.dtype.kind == "f"
    about: dict[str, Any] = {
        "black": levels.black,
        "white": None if is_guess else exposure.white,
        "gains": levels.gains,
        "linear": levels.linear,
    }
    return demosaic(exposure.mosaic, exposure.pattern, model=model, threads=threads, **about)


def render(exposure: Exposure, model: PathLike | Model, depth: int, threads: int | None) -> Array:
    """It uses up the exposure's mosaic."""
    levels = exposure.levels
    gains = np.array(levels.gains) / min(levels.gains)
    # Every colour clips where the first one does, so that highlights come out white.
    ceilings = levels.black + levels.span / gains
    mosaic = exposure.mosaic
    cell = np.empty((2, 2))
    for where, colour in sites(exposure.pattern):
        cell[where] = ceilings[colour]
    for parity, row in enumerate(np.tile(cell, mosaic.shape[1] // 2 + 1)[:, : mosaic.shape[1]]):
        np.minimum(mosaic[parity::2], _as_samples(row, mosaic.dtype), out=mosaic[parity::2])
    mosaic, pattern = _upright(mosaic, exposure.pattern, exposure.frame.orientation, threads)
    rgb = interpolate(Exposure(mosaic, pattern, levels, exposure.frame), model, threads)
    to_srgb = np.eye(3) if exposure.frame.to_srgb is None else exposure.frame.to_srgb
    picture = _to_srgb(
        rgb, levels.black, ceilings, to_srgb * gains / levels.span, _curve(depth, levels.linear), threads
    )
    aspect = exposure.frame.pixel_aspect
    return _square_pixels(picture, 1 / aspect if exposure.frame.orientation > 4 else aspect)


def _as_samples(levels: Array, dtype: Any) -> Array:
    return levels.astype(dtype) if dtype.kind == "f" else np.ceil(levels).clip(0, np.iinfo(dtype).max).astype(dtype)


def _upright(mosaic: Array, pattern: str, orientation: int, threads: int | None) -> tuple[Array, str]:
    """Turning the mosaic moves a third of the bytes that turning the picture would."""
    if orientation == 1:
        return mosaic, pattern

    def turned(array: Array) -> Array:
        array = array[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
        return array.T if orientation > 4 else array

    source, upright = turned(mosaic), np.empty(turned(mosaic).shape, mosaic.dtype)

    def copy(top: int) -> None:  # in blocks, since a transposed copy of whole rows thrashes the cache
        for left in range(0, source.shape[1], 256):
            upright[top : top + 256, left : left + 256] = source[top : top + 256, left : left + 256]

    in_parallel(copy, range(0, len(source), 256), threads)
    letters = np.tile(np.array(list(pattern)).reshape(2, 2), (2, 2))[: 2 + len(mosaic) % 2, : 2 + mosaic.shape[1] % 2]
    return upright, "".join(turned(letters)[:2, :2].ravel())


@functools.cache
def _curve(depth: int, linear: bool) -> Array:
    light = np.arange(LEVELS + 1) / LEVELS
    encoded = (linear_to_srgb(light) if linear else light) * (2**depth - 1)
    return np.asarray(encoded.round(), f"uint{depth}")


def _to_srgb(rgb: Array, black: float, ceilings: Array, matrix: Array, curve: Array, threads: int | None) -> Array:
    picture = rgb if rgb.dtype == curve.dtype else np.empty(rgb.shape, curve.dtype)
    pixels, results = rgb.reshape(-1, 3), picture.reshape(-1, 3)
    tops = np.tile(ceilings.astype(np.float32), (PIXELS_AT_ONCE, 1))
    weights = np.ascontiguousarray(matrix.T * LEVELS, np.float32)

    def convert(first: int) -> None:
        for start in range(first, min(first + 16 * PIXELS_AT_ONCE, len(pixels)), PIXELS_AT_ONCE):
            light = pixels[start : start + PIXELS_AT_ONCE].astype(np.float32)
            np.minimum(light, tops[: len(light)], out=light)
            light -= np.float32(black)
            light = light @ weights
            light += np.float32(0.5)
            curve.take(light.astype(np.intp), out=results[start : start + PIXELS_AT_ONCE], mode="clip")

    in_parallel(convert, range(0, len(pixels), 16 * PIXELS_AT_ONCE), threads)
    return picture


def _square_pixels(picture: Array, aspect: float) -> Array:
    """Stretches, and so loses nothing."""
    height, width = picture.shape[:2]
    size = round(width * max(aspect, 1)), round(height / min(aspect, 1))
    if size == (width, height):
        return picture
    planes = (
        Image.fromarray(plane.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
        for plane in np.moveaxis(picture, 2, 0)
    )
    stretched = np.stack([np.asarray(plane) for plane in planes], 2)
    return np.asarray(stretched.round().clip(0, np.iinfo(picture.dtype).max), picture.dtype)
