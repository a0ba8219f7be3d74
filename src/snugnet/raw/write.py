"""The output formats."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.raw.fits import write_fits
from snugnet.raw.frame import Tags
from snugnet.raw.read import Exposure
from snugnet.raw.tags import nested
from snugnet.raw.tiff import write_dng, write_tiff

JPEG_QUALITY = 95
JPEG_MAX_SIDE = 65_500


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    depth: int | None  # None if the picture is left undeveloped
    write: Callable[[Path, Array, Exposure, bool], None]  # the last argument asks for compression


def _srgb_profile() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _srgb_tags(exposure: Exposure) -> Tags:
    tags = nested(exposure.frame.exif)
    tags[IFD.Exif][Tag.ColorSpace] = 1
    return tags


def _exif_block(exposure: Exposure) -> bytes:
    exif = Image.Exif()
    exif.update(_srgb_tags(exposure))
    return exif.tobytes()


def _tiff(path: Path, rgb: Array, exposure: Exposure, compress: bool) -> None:
    write_tiff(path, rgb, _srgb_tags(exposure) | {Tag.InterColorProfile: _srgb_profile()}, compress=compress)


def _linear_tiff(path: Path, rgb: Array, exposure: Exposure, compress: bool) -> None:
    write_tiff(path, rgb, nested(exposure.frame.exif), compress=compress)


def _png(path: Path, rgb: Array, exposure: Exposure, _: bool) -> None:
    from snugnet.raw.png import write_png

    write_png(path, rgb, _exif_block(exposure).removeprefix(b"Exif\0\0"))


def _jpeg(path: Path, rgb: Array, exposure: Exposure, _: bool) -> None:
    if max(rgb.shape) > JPEG_MAX_SIDE:
        raise SnugnetError(f"JPEG holds at most {JPEG_MAX_SIDE:,} pixels a side.")
    tags = {"exif": _exif_block(exposure), "icc_profile": _srgb_profile()}
    Image.fromarray(rgb).save(path, "JPEG", quality=JPEG_QUALITY, subsampling=0, **tags)


def _npy(path: Path, rgb: Array, *_: object) -> None:
    with path.open("wb") as file:
        np.save(file, rgb)


FORMATS = {
    "tiff": Format((".tif", ".tiff"), 16, _tiff),
    "png": Format((".png",), 16, _png),
    "jpeg": Format((".jpg", ".jpeg"), 8, _jpeg),
    "linear-tiff": Format((".tif", ".tiff"), None, _linear_tiff),
    "dng": Format((".dng",), None, lambda path, rgb, exposure, _: write_dng(path, rgb, exposure)),
    "npy": Format((".npy",), None, _npy),
    "fits": Format((".fits", ".fit", ".fts"), None, lambda path, rgb, e, _: write_fits(path, rgb, e.frame.fits_header)),
}
