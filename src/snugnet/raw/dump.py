"""Headerless sensor dumps: 8 to 16 bits a sample, or MIPI CSI-2 packed RAW10 and RAW12."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from snugnet.bayer.demosaic import check_size
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.raw.frame import Frame, Options


def unpack_mipi(rows: Array, width: int, bits: int) -> Array:
    """A group is each sample's top 8 bits, then one byte of their low bits, the first sample's lowest."""
    low_bits = bits - 8
    samples = 8 // low_bits
    groups = rows[:, : math.ceil(width / samples) * (samples + 1)].reshape(len(rows), -1, samples + 1)
    mosaic = np.empty((*groups.shape[:2], samples), np.uint16)
    for index in range(samples):
        low = (groups[..., samples] >> (low_bits * index)) & (2**low_bits - 1)
        mosaic[..., index] = (groups[..., index].astype(np.uint16) << low_bits) | low
    return mosaic.reshape(len(rows), -1)[:, :width]


def read_dump(path: Path, options: Options) -> Iterator[Frame]:
    if options.size is None or options.bits is None or options.pattern is None:
        raise SnugnetError(
            "It has no header that snugnet knows. If it is a sensor dump, give its size, bit depth and pattern, "
            "as in --size 1920x1080 --bits 10 --pattern RGGB."
        )
    (width, height), bits = options.size, options.bits
    check_size(height, width)
    if options.packed and bits not in (10, 12):
        raise SnugnetError(f"Packed dumps have 10 or 12 bits, not {bits}.")
    if options.packed:
        samples = 8 // (bits - 8)
        row_bytes = math.ceil(width / samples) * (samples + 1)
    else:
        row_bytes = width * math.ceil(bits / 8)
    stride, length = options.stride or row_bytes, path.stat().st_size
    if stride < row_bytes:
        raise SnugnetError(f"The stride is {stride} bytes, but a row of {width} samples takes {row_bytes}.")
    count, rest = divmod(length, stride * height)
    if rest:
        hint = f" One frame would have a stride of {length // height}." if length % height == 0 else ""
        raise SnugnetError(
            f"Its {length:,} bytes are not a whole number of frames of {stride * height:,}. "
            f"It is truncated, or --size, --bits, --packed or --stride is wrong.{hint}"
        )
    with path.open("rb") as file:
        for index in range(count):
            rows = np.fromfile(file, np.uint8, stride * height).reshape(height, stride)
            if options.packed:
                mosaic = unpack_mipi(rows, width, bits)
            elif bits == 8:
                mosaic = rows[:, :width]
            else:
                mosaic = rows[:, :row_bytes].view(">u2" if options.big_endian else "<u2").astype(np.uint16)
            yield Frame(mosaic, index=index if count > 1 else None)
