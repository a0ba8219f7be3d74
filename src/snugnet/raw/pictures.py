"""Folders of ordinary pictures, as people keep them."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.files import files_under

logger = logging.getLogger("snugnet")
SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".avif"}


def find_pictures(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise SnugnetError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    paths = [path for path in files_under(folder) if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise SnugnetError(f"{folder} holds no pictures ({', '.join(sorted(SUFFIXES))}).")
    return paths


def read_picture(path: Path, smallest: int) -> Array | None:
    """8-bit RGB with even sides. A picture that cannot serve is named in the log, and gives None."""
    try:
        with Image.open(path) as image:
            if min(image.size) < smallest:
                raise ValueError(f"it is {image.width} x {image.height}, and sides of {smallest} are needed")
            if image.mode == "F":
                raise ValueError("its values are floats, whose scale is unknown")
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey
                rgb = np.repeat((np.asarray(image)[..., None] / 257).round().clip(0, 255).astype(np.uint8), 3, 2)
            else:
                rgb = np.asarray(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        logger.warning("Skipped %s: %s", path, error)
        return None
    return rgb[: rgb.shape[0] // 2 * 2, : rgb.shape[1] // 2 * 2]
