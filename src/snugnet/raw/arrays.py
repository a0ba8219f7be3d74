"""Mosaics stored as plain arrays: TIFF, PNG, PGM and NPY."""

import contextlib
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
    """A grey picture saved as RGB, or with alpha, is still a mosaic. The channels come last."""
    if array.shape[-1] > 2 and (array[..., 1:3] != array[..., :1]).any():
        raise refuse("already demosaiced")
    return array[..., 0]


def frames_of(array: Array, **about: Any) -> Iterator[Frame]:
    """H x W, or a stack of those."""
    if array.ndim not in (2, 3) or not array.size:
        raise SnugnetError(f"It holds an array of shape {array.shape}, which is neither a mosaic nor a stack of them.")
    check_size(*array.shape[-2:])
    stack = array.reshape(-1, *array.shape[-2:])
    if len(stack) == 1:
        return iter([Frame(stack[0], **about)])
    peak = float(stack.max())
    return (Frame(mosaic, index=index, peak=peak, **about) for index, mosaic in enumerate(stack))


def read_npy(path: Path, _: Options) -> Iterator[Frame]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim == 3 and array.shape[2] <= 4:
        check_size(*array.shape[:2])
        array = one_channel(array)
    return frames_of(array)


def read_png(path: Path, _: Options) -> Iterator[Frame]:
    import imagecodecs

    data = path.read_bytes()
    width, height = struct.unpack(">II", data[16:24])
    check_size(height, width)
    if b"IEND" not in data[-1024:]:
        raise SnugnetError("It is truncated.")
    return frames_of(one_channel(np.atleast_3d(imagecodecs.png_decode(data))))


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
        main = max([first, *(first.pages or ())], key=lambda page: (page.photometric in (CFA, LINEAR_RAW), page.size))
        check_size(main.imagelength, main.imagewidth)
        _check_whole(main)
        if main.photometric == LINEAR_RAW:
            raise refuse("monochrome" if main.samplesperpixel == 1 else "already demosaiced")
        pattern = _stated_pattern(main)
        if first.is_dng or path.suffix.lower() not in (".tif", ".tiff") or main is not first:
            return iter([read_camera_file(path, main.tags.valueof("ActiveArea"))])
        stack = _pages(tiff)
    if first.samplesperpixel > 1:
        try:
            stack = one_channel(np.moveaxis(stack, 1 + first.axes.index("S"), -1))
        except SnugnetError as error:  # some cameras call their raw files .tif, and lead with a preview
            with contextlib.suppress(SnugnetError):
                return iter([read_camera_file(path)])
            raise error from None
    with path.open("rb") as file:
        return frames_of(stack, pattern=pattern, exif=read_tags(file)[0])


def _check_whole(page: Any) -> None:
    ends = (offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(ends, default=0) > page.parent.filehandle.size:
        raise SnugnetError("It is truncated: its picture runs past the end of the file.")


def _pages(tiff: Any) -> Array:
    """Every page of the first one's shape, stacked. tifffile would make do with what is left of a cut file."""
    first = tiff.pages.first
    indices = [index for index, page in enumerate(tiff.pages) if page.shape == first.shape]
    _check_whole(tiff.pages[indices[-1]])
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    ends_properly = tiff.filehandle.read(4) == bytes(4)
    # ImageJ may describe a whole stack in one page.
    stated = (tiff.imagej_metadata or {}).get("images", 1)
    stack = tiff.asarray(
        key=indices if len(indices) > 1 else None, out="memmap" if max(len(indices), stated) > 1 else None
    )
    stack = stack.reshape(-1, *first.shape)
    if not ends_properly or len(stack) < stated:
        raise SnugnetError("It is truncated: some of its frames are missing.")
    return np.asarray(stack)


def _stated_pattern(page: Any) -> str | None:
    size, colours = (page.tags.valueof(name) for name in ("CFARepeatPatternDim", "CFAPattern"))
    if page.photometric != CFA or size is None or colours is None:
        return None
    return check_layout(CFA_COLOURS[np.minimum(list(colours), 7)].reshape(size))
