"""EXIF and DNG tags: which are kept, and reading them from a camera file."""

import contextlib
import struct
import warnings
from typing import IO

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from snugnet.raw.frame import Tags

# Location and serial numbers are left out: nobody expects a converter to pass them on.
MAIN_FIELDS = (Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright)
SHOT_FIELDS = (
    *(Tag.ExposureTime, Tag.FNumber, Tag.ISOSpeedRatings, Tag.ExposureBiasValue, Tag.ExposureProgram),
    *(Tag.DateTimeOriginal, Tag.DateTimeDigitized, Tag.OffsetTimeOriginal, Tag.SubsecTimeOriginal),
    *(Tag.FocalLength, Tag.FocalLengthIn35mmFilm, Tag.LensMake, Tag.LensModel, Tag.MeteringMode, Tag.Flash),
)
TEXT, SHORT, RATIONAL, SIGNED_RATIONAL = 2, 3, 5, 10
DNG_COLOUR_FIELDS: dict[int, int] = {
    Tag.UniqueCameraModel: TEXT,
    Tag.AnalogBalance: RATIONAL,
    Tag.BaselineExposure: SIGNED_RATIONAL,
    **dict.fromkeys((Tag.CalibrationIlluminant1, Tag.CalibrationIlluminant2), SHORT),
    **dict.fromkeys((Tag.ColorMatrix1, Tag.ColorMatrix2, Tag.ForwardMatrix1, Tag.ForwardMatrix2), SIGNED_RATIONAL),
    **dict.fromkeys((Tag.CameraCalibration1, Tag.CameraCalibration2), SIGNED_RATIONAL),
}


def read_tags(file: IO[bytes], *, is_jpeg: bool = False) -> tuple[Tags, Tags]:
    """The main EXIF fields and the DNG colour fields. Damaged ones are no reason to lose the picture."""
    found: Tags = {}
    with contextlib.suppress(OSError, ValueError, SyntaxError, TypeError, struct.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exif = Image.open(file).getexif() if is_jpeg else Image.Exif()
        if not is_jpeg:
            exif.load_from_fp(file)
        found.update((tag, exif[tag]) for tag in (*MAIN_FIELDS, *SHOT_FIELDS, *DNG_COLOUR_FIELDS) if tag in exif)
        found.update(exif.get_ifd(IFD.Exif))
    kept = {tag: value.strip("\0 ") if isinstance(value, str) else value for tag, value in found.items()}
    kept = {tag: value for tag, value in kept.items() if value != "" and getattr(value, "denominator", 1)}
    return tuple({t: kept[t] for t in fields if t in kept} for fields in (MAIN_FIELDS + SHOT_FIELDS, DNG_COLOUR_FIELDS))  # type: ignore[return-value]


def nested(exif: Tags, orientation: int = 1) -> Tags:
    """The fields as TIFF holds them, with those about the shot in their own directory."""
    # Pillow reads text as Latin-1 and would write it as ASCII. As bytes, it stays what it was.
    exif = {tag: value.encode("latin-1", "replace") if isinstance(value, str) else value for tag, value in exif.items()}
    tags: Tags = {tag: exif[tag] for tag in MAIN_FIELDS if tag in exif}
    tags |= {
        Tag.Orientation: orientation,
        Tag.Software: "snugnet",
    }
    tags |= {Tag.XResolution: 300, Tag.YResolution: 300, Tag.ResolutionUnit: 2}  # required, though arbitrary
    return {**tags, IFD.Exif: {Tag.ExifVersion: b"0231", **{tag: exif[tag] for tag in SHOT_FIELDS if tag in exif}}}
