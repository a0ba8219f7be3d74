"""Mosaics stored as plain arrays: TIFF, PNG, PGM and NPY."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.bayer.demosaic import check_size
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.raw.camera import check_layout, read_camera_file
from snugnet.raw.frame import Frame, Options, refuse
from snugnet.raw.tags import read_tags

CFA, LINEAR_RAW = 32803, 34892  # photometric interpretations
CFA_COLOURS = np.array(list("RGBCMYW?"))
PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\n\r]*[\n\r])+(\d{1,9})" * 3 + rb"\s")


def one_channel(array: Array) -> Array:
    """A grey picture saved as RGB, or with alpha, is still a mosaic."""
    if array.ndim == 3 and array.shape[2] in (3, 4) and (array[..., 1:3] != array[..., :1]).any():
        raise refuse("already demosaiced")
    return array[..., 0] if array.ndim == 3 and array.shape[2] <= 4 else array


def frames_of(array: Array, **about: Any) -> Iterator[Frame]:
    """H x W, or a stack of those."""
    if array.ndim not in (2, 3) or not array.size:
        raise SnugnetError(f"It holds an array of shape {array.shape}, which is neither a mosaic nor a stack of them.")
    check_size(*array.shape[-2:])
    stack = array.reshape(-1, *array.shape[-2:])
    for index, mosaic in enumerate(stack):
        yield Frame(mosaic, index=index if len(stack) > 1 else None, **about)


def read_npy(path: Path, _: Options) -> Iterator[Frame]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim == 3:
        check_size(*array.shape[:2])
    return frames_of(one_channel(array))


def read_png(path: Path, _: Options) -> Iterator[Frame]:
    import imagecodecs

    data = path.read_bytes()
    width, height = struct.unpack(">II", data[16:24])
    check_size(height, width)
    if b"IEND" not in data[-1024:]:
        raise SnugnetError("It is truncated.")
    return frames_of(one_channel(imagecodecs.png_decode(data)))


def read_pgm(path: Path, _: Options) -> Iterator[Frame]:
    """By hand, because Pillow rescales the samples to its own maximum."""
    with path.open("rb") as file:
        if not (header := PGM_HEADER.match(file.read(2**16))):
            raise SnugnetError("Its PGM header is truncated or damaged.")
        kind, width, height, white = map(int, header.groups())
        check_size(height, width)
        file.seek(header.end())
        stored, sep = (np.dtype(">u2" if white > 255 else "u1"), "") if kind == 5 else (np.dtype(np.uint16), " ")
        samples = np.fromfile(file, stored, width * height, sep=sep)
    if samples.size < width * height:
        raise SnugnetError(f"It is truncated: it holds {samples.size:,} of {width * height:,} samples.")
    mosaic = samples.astype(np.uint16 if white > 255 else np.uint8).reshape(height, width)
    return frames_of(mosaic, white=None if white == 65535 else white)  # 65535 is what tools write for any depth


def read_tiff(path: Path, _: Options) -> Iterator[Frame]:
    """Most camera files are TIFFs too. LibRaw gets those, once they are known to be whole and Bayer."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        first: Any = tiff.pages.first
        pages = [first, *(first.pages or ())]
        main = max(pages, key=lambda page: (page.photometric in (CFA, LINEAR_RAW), page.size))
        check_size(main.imagelength, main.imagewidth)
        ends = (offset + count for offset, count in zip(main.dataoffsets, main.databytecounts, strict=False))
        if max(ends, default=0) > path.stat().st_size:
            raise SnugnetError("It is truncated: its picture runs past the end of the file.")
        if main.photometric == LINEAR_RAW:
            raise refuse("monochrome" if main.samplesperpixel == 1 else "already demosaiced")
        pattern = _stated_pattern(main)
        is_plain = not first.is_dng and path.suffix.lower() in (".tif", ".tiff") and main is first
        if not is_plain:
            yield read_camera_file(path)
            return
        with path.open("rb") as file:
            exif = read_tags(file)[0]
        planes = [page.aspage() for page in tiff.pages if page.shape == first.shape]
        for index, page in enumerate(planes):
            array = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else page.asarray()
            try:
                mosaic = one_channel(array)
            except SnugnetError as error:  # some cameras call their raw files .tif, and lead with a preview
                try:
                    yield read_camera_file(path)
                except SnugnetError:
                    raise error from None
                return
            yield Frame(mosaic, pattern, exif=exif, index=index if len(planes) > 1 else None)


def _stated_pattern(page: Any) -> str | None:
    size, colours = (page.tags.valueof(name) for name in ("CFARepeatPatternDim", "CFAPattern"))
    if page.photometric != CFA or size is None or colours is None:
        return None
    return check_layout(CFA_COLOURS[np.minimum(list(colours), 7)].reshape(size))
