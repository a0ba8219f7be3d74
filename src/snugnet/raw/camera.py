"""Camera raw files, through LibRaw."""

import contextlib
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rawpy
from PIL.ExifTags import Base as Tag

from snugnet.bayer.demosaic import check_size
from snugnet.bayer.metrics import SRGB_TO_XYZ
from snugnet.bayer.patterns import OFFSETS, Array, shifted
from snugnet.errors import SnugnetError
from snugnet.raw.frame import Frame, Tags, refuse
from snugnet.raw.tags import read_tags

ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # LibRaw's bits: 1 mirrors, 2 turns upside down, 4 transposes
CLIPPED_SHARE = 1e-4
NAME_REGION = 2**16


def read_camera_file(path: Path, active_area: Sequence[int] | None = None) -> Frame:
    """`active_area` is a DNG's: top, left, bottom, right."""
    try:
        with rawpy.RawPy() as raw, contextlib.ExitStack() as stack:
            if str(path).isascii():
                raw.open_file(str(path))
            else:  # LibRaw cannot take every name
                raw.open_buffer(stack.enter_context(path.open("rb")))
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            raw.unpack()
            return _frame(raw, path, active_area)
    except rawpy.LibRawFileUnsupportedError:
        raise SnugnetError("LibRaw does not know it as a camera raw file. It may be truncated or damaged.") from None
    except (rawpy.LibRawError, rawpy.NotSupportedError) as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise SnugnetError(f"It is truncated or damaged (LibRaw: {cause}).") from None


def check_layout(letters: Array) -> str:
    """The Bayer pattern of a colour filter's repeating tile, or a refusal that names what it is."""
    name = "".join(letters[:2, :2].ravel())
    if (
        name in OFFSETS
        and letters.size % 4 == 0
        and (letters == np.tile(letters[:2, :2], np.array(letters.shape) // 2)).all()
    ):
        return name
    if len(set(letters.ravel())) == 1:
        raise refuse("monochrome")
    if not set(letters.ravel()) <= set("RGB"):
        colours = "".join(sorted(set(letters.ravel()), key="RCYGMBEW?".find))
        raise refuse(f"from a sensor with {colours} filters")
    known = {(6, 6): "from an X-Trans sensor", (4, 4): "from a Quad Bayer sensor"}
    raise refuse(known.get(letters.shape, f"from a sensor with the pattern {''.join(letters.ravel()[:16])}"))


def _frame(raw: Any, path: Path, active_area: Sequence[int] | None) -> Frame:
    if raw.raw_type != rawpy.RawType.Flat:
        raise refuse("already demosaiced")
    if raw.num_colors == 1:
        raise refuse("monochrome")
    try:
        tile = raw.raw_pattern
    except NotImplementedError:
        raise refuse("from a sensor with an unusual colour filter") from None
    sizes = raw.sizes
    colours = np.roll(tile, (-sizes.top_margin, -sizes.left_margin), (0, 1))
    pattern = check_layout(np.array(list(raw.color_desc.decode().ljust(8, "?")))[colours])
    # LibRaw drops the first row or column of an active area that starts on an odd one, but leaves the
    # black levels in the order of the area's own corner. Taking it back makes them fit again.
    dropped = (sizes.top_margin - active_area[0], sizes.left_margin - active_area[1]) if active_area else (0, 0)
    y, x = (int(count == 1) for count in dropped)
    top, left = sizes.top_margin, sizes.left_margin
    mosaic = raw.raw_image[top - y : top + sizes.height, left - x : left + sizes.width].copy()
    red, green, blue, _ = raw.camera_whitebalance
    to_srgb, from_xyz = _matrices(raw)
    exif, dng_colour = _tags(raw, path)
    return Frame(
        mosaic,
        shifted(pattern, x, y),
        black=[raw.black_level_per_channel[colour] for colour in colours[:2, :2].ravel()],
        white=_white(mosaic, raw.white_level),
        gains=(red / green, 1, blue / green) if min(red, green, blue) > 0 else None,
        linear=True,
        to_srgb=to_srgb,
        from_xyz=from_xyz,
        orientation=ORIENTATION_OF_FLIP[sizes.flip & 7],
        pixel_aspect=sizes.pixel_aspect,
        exif=exif,
        dng_colour=dng_colour,
    )


def _white(mosaic: Array, stated: int) -> float:
    """Many sensors clip somewhat below their stated level, which would leave highlights magenta."""
    rows = mosaic[::7]
    peak = int(rows.max())
    if not 0.75 * stated < peak < stated:
        return stated
    band = peak // 512
    at_peak = int(np.count_nonzero(rows >= peak - band))
    just_below = int(np.count_nonzero(rows >= peak - 2 * band - 1)) - at_peak
    return peak - band if at_peak > max(CLIPPED_SHARE * rows.size, 10 * just_below, 16) else stated


def _matrices(raw: Any) -> tuple[Array, Array | None]:
    """LibRaw prefers a matrix in the file to the one in its table of cameras."""
    embedded, from_xyz = raw.color_matrix[:, :3].astype(float), raw.rgb_xyz_matrix[:3].astype(float)
    if embedded[0, 0] > 0.125 and abs(np.linalg.det(embedded)) > 1e-3:
        return embedded, None
    if abs(np.linalg.det(from_xyz)) < 1e-6:
        return _probed_matrix(raw), None
    from_srgb = from_xyz @ SRGB_TO_XYZ
    return np.linalg.inv(from_srgb / from_srgb.sum(1, keepdims=True)), from_xyz


def _probed_matrix(raw: Any) -> Array:
    """For some cameras LibRaw has a matrix that rawpy does not show. Rendering known colours reveals it."""
    colours = np.array([[2, 1.5, 1.5, 1.5], [1.5, 2, 1.5, 2], [1.5, 1.5, 2, 1.5]]) / 4  # R, G, B, G
    samples, filters = raw.raw_image_visible, raw.raw_colors_visible
    band = len(samples) // 3
    for index, colour in enumerate(colours):
        rows = slice(index * band, (index + 1) * band)
        samples[rows] = (np.array(raw.black_level_per_channel) + 4000 * colour)[filters[rows]]
    plain = {"gamma": (1, 1), "no_auto_bright": True, "no_auto_scale": True, "user_flip": 0, "user_wb": [1, 1, 1, 1]}
    picture = raw.postprocess(half_size=True, output_bps=16, **plain)
    rendered = picture[np.array([1, 3, 5]) * len(picture) // 6, picture.shape[1] // 2] / 4000
    matrix = np.linalg.solve(colours[:, :3], rendered).T
    return np.asarray(matrix / matrix.sum(1, keepdims=True)) if (matrix.sum(1) > 0.1).all() else np.eye(3)


def _tags(raw: Any, path: Path) -> tuple[Tags, Tags]:
    """From the file if it is a TIFF; otherwise from its preview, and from what LibRaw has read."""
    with path.open("rb") as file:
        exif, dng_colour = read_tags(file)
        if Tag.Make in exif and Tag.ExposureTime in exif:
            return exif, dng_colour
        file.seek(0)
        ends = file.read(NAME_REGION)
        file.seek(max(file.seek(0, io.SEEK_END) - NAME_REGION, 0))
        ends += file.read()
    shot = raw.other
    numbers = {
        Tag.ExposureTime: shot.shutter_speed,
        Tag.FNumber: round(shot.aperture, 1),
        Tag.FocalLength: round(shot.focal_length, 2),
        Tag.ISOSpeedRatings: min(round(shot.iso_speed), 65535),
    }
    found: Tags = {tag: value for tag, value in numbers.items() if value > 0}
    if shot.timestamp and shot.timestamp.year > 1970:
        found[Tag.DateTimeOriginal] = f"{shot.timestamp:%Y:%m:%d %H:%M:%S}"
    with contextlib.suppress(rawpy.LibRawError, rawpy.NotSupportedError):
        if (preview := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            found = read_tags(io.BytesIO(preview.data), is_jpeg=True)[0] | found
    if names := re.search(rb"(Canon)\0(Canon [ -~]+)\0", ends):  # CRW and CR3 hold them as plain text
        found |= {Tag.Make: names[1].decode(), Tag.Model: names[2].decode()}
    return found | exif, dng_colour
