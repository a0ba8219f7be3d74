"""Writing TIFF and linear DNG. Pillow lays out the tags, since tifffile writes no EXIF directory."""

from pathlib import Path

import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2

from snugnet.bayer.curves import srgb_to_linear
from snugnet.bayer.metrics import SRGB_TO_XYZ
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.machine import in_parallel
from snugnet.raw.arrays import LINEAR_RAW
from snugnet.raw.frame import Tags
from snugnet.raw.read import Exposure
from snugnet.raw.tags import DNG_COLOUR_FIELDS, RATIONAL, SIGNED_RATIONAL, nested

BYTE, LONG = 1, 4
TYPES: dict[int, int] = {
    **DNG_COLOUR_FIELDS,
    **dict.fromkeys((Tag.DNGVersion, Tag.DNGBackwardVersion), BYTE),
    **dict.fromkeys((Tag.AsShotNeutral, Tag.DefaultScale), RATIONAL),
    **dict.fromkeys((Tag.WhiteLevel, Tag.StripOffsets, Tag.StripByteCounts), LONG),
}
RGB, DEFLATE, D65 = 2, 8, 21
STRIP_ROWS = 32
MAX_BYTES = 2**32 - 2**24


def write_tiff(path: Path, rgb: Array, tags: Tags, *, compress: bool = False) -> None:
    rgb = np.ascontiguousarray(rgb, rgb.dtype.newbyteorder("<"))
    is_float = rgb.dtype.kind == "f"
    rows = STRIP_ROWS if compress else len(rgb)
    strips = [rgb.reshape(-1).view(np.uint8).data]
    if compress:
        import imagecodecs

        def deflate(top: int) -> memoryview:
            strip = rgb[top : top + rows]
            return memoryview(
                imagecodecs.deflate_encode(strip if is_float else imagecodecs.delta_encode(strip, axis=1), level=1)
            )

        strips = in_parallel(deflate, range(0, len(rgb), rows))
    counts = [len(strip) for strip in strips]
    if sum(counts) > MAX_BYTES:
        raise SnugnetError("The picture is over TIFF's limit of 4 GB. Write it as NPY or FITS.")
    layout = {
        Tag.ImageWidth: rgb.shape[1],
        Tag.ImageLength: len(rgb),
        Tag.BitsPerSample: (8 * rgb.itemsize,) * 3,
        Tag.SampleFormat: (3 if is_float else 1,) * 3,
        Tag.SamplesPerPixel: 3,
        Tag.PhotometricInterpretation: RGB,
        Tag.PlanarConfiguration: 1,
        Tag.Compression: DEFLATE if compress else 1,
        Tag.RowsPerStrip: rows,
        Tag.StripOffsets: tuple(np.cumsum([0, *counts[:-1]]).tolist()),  # Pillow adds the directory's length
        Tag.StripByteCounts: tuple(counts),
        **({Tag.Predictor: 2} if compress and not is_float else {}),
    }
    directory = ImageFileDirectory_v2()
    for tag, value in (layout | tags).items():
        if tag in TYPES:
            directory.tagtype[tag] = TYPES[tag]
        if TYPES.get(tag) in (RATIONAL, SIGNED_RATIONAL):
            value = tuple(IFDRational(round(float(number) * 10_000), 10_000) for number in np.ravel(value))
        directory[tag] = value
    with path.open("wb") as file:
        directory.save(file)
        file.writelines(strips)


def write_dng(path: Path, rgb: Array, exposure: Exposure) -> None:
    """Demosaiced, but with the camera's colours and white balance left for an editor to apply."""
    frame, levels = exposure.frame, exposure.levels
    gains = np.array(levels.gains) ** (1 if levels.linear else 2.2)
    scaled = np.empty(rgb.shape, np.uint16)

    def scale(top: int) -> None:  # to the full range, because darktable ignores a linear DNG's black level
        light = (rgb[top : top + STRIP_ROWS].astype(np.float32) - np.float32(levels.black)) / np.float32(levels.span)
        scaled[top : top + STRIP_ROWS] = (light if levels.linear else srgb_to_linear(light)).clip(0, 1) * 65535 + 0.5

    in_parallel(scale, range(0, len(rgb), STRIP_ROWS))
    colour = frame.dng_colour
    if Tag.ColorMatrix1 not in colour:
        from_xyz = frame.from_xyz
        if from_xyz is None:  # the matrix that makes an editor render what snugnet does
            to_xyz = SRGB_TO_XYZ @ (np.eye(3) if frame.to_srgb is None else frame.to_srgb)
            from_xyz = np.linalg.inv(to_xyz * gains / gains[1])
        colour = {Tag.ColorMatrix1: from_xyz, Tag.CalibrationIlluminant1: D65}
    tags: Tags = {
        Tag.NewSubfileType: 0,
        Tag.PhotometricInterpretation: LINEAR_RAW,
        Tag.DNGVersion: bytes((1, 4, 0, 0)),
        Tag.DNGBackwardVersion: bytes((1, 1, 0, 0)),
        Tag.UniqueCameraModel: frame.exif.get(Tag.Model, "Unknown camera"),
        Tag.WhiteLevel: (65535,) * 3,
        Tag.AsShotNeutral: gains[1] / gains,
        Tag.DefaultScale: (max(frame.pixel_aspect, 1), max(1 / frame.pixel_aspect, 1)),
    }
    names: Tags = {Tag.Make: "Unknown", Tag.Model: "Unknown camera"}  # editors refuse a DNG without them
    write_tiff(path, scaled, {**nested(names | frame.exif, frame.orientation), **tags, **colour})
