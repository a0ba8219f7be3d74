"""Writing 16-bit PNG. Pillow cannot, and libpng takes four times as long as ISA-L for a file of the same size."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib

from snugnet.bayer.patterns import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
RGB, FILTER_UP, PERCEPTUAL = 2, 2, b"\0"
STRIP_ROWS = 16


def write_png(path: Path, rgb: Array, exif: bytes) -> None:
    """`rgb` is uint16 sRGB."""
    height, width = rgb.shape[:2]
    with path.open("wb") as file:

        def chunk(kind: bytes, content: bytes) -> None:
            checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
            file.writelines((struct.pack(">I", len(content)), kind, content, struct.pack(">I", checksum)))

        file.write(SIGNATURE)
        chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, RGB, 0, 0, 0))
        chunk(b"sRGB", PERCEPTUAL)
        chunk(b"eXIf", exif)
        deflate, above = isal_zlib.compressobj(1), np.zeros(6 * width, np.uint8)
        for top in range(0, height, STRIP_ROWS):
            rows = rgb[top : top + STRIP_ROWS].astype(">u2", order="C").reshape(-1, 3 * width).view(np.uint8)
            lines = np.empty((len(rows), 1 + 6 * width), np.uint8)
            lines[:, 0], lines[0, 1:], above = FILTER_UP, rows[0] - above, rows[-1]
            np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
            chunk(b"IDAT", deflate.compress(lines.data))
        chunk(b"IDAT", deflate.flush())
        chunk(b"IEND", b"")
