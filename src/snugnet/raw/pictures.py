"""Folders of ordinary pictures, as people keep them."""

import hashlib
import logging
from pathlib import Path

import numpy as np
from PIL import Image

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.files import files_under, without_copies

logger = logging.getLogger("snugnet")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".avif"}


def pictures_under(folder: Path) -> list[Path]:
    """Copies count once, or a held-out picture would also train."""
    return without_copies([path for path in files_under(folder) if path.suffix.lower() in SUFFIXES])


def find_pictures(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise SnugnetError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    if not (paths := pictures_under(folder)):
        raise SnugnetError(f"{folder} holds no pictures ({', '.join(sorted(SUFFIXES))}).")
    return paths


def fingerprint(folder: Path) -> str:
    listing = [(path.relative_to(folder).as_posix(), path.stat().st_size) for path in find_pictures(folder)]
    return f"{len(listing)} files, {hashlib.sha256(repr(listing).encode()).hexdigest()[:12]}"


def decode(path: Path, *, at_least: int | None = None) -> Image.Image:
    """8-bit RGB. With `at_least`, a large JPEG is decoded at a fraction of its size, which is much faster."""
    try:
        with Image.open(path) as image:
            if at_least:
                image.draft("RGB", (at_least, at_least))
            if image.mode == "F":
                raise ValueError("its values are floats, whose scale is unknown")
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey
                return Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8)).convert("RGB")
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SnugnetError(str(error)) from error


def warn_skipped(path: Path, cause: object) -> None:
    logger.warning("Skipped %s: %s", path, cause)


def read_picture(path: Path, smallest: int) -> Array | None:
    """8-bit RGB with even sides. A picture that cannot serve is named in the log, and gives None."""
    try:
        image = decode(path)
        if min(image.size) < smallest:
            raise SnugnetError(f"it is {image.width} x {image.height}, and sides of {smallest} are needed")
    except SnugnetError as error:
        warn_skipped(path, error)
        return None
    return np.asarray(image)[: image.height // 2 * 2, : image.width // 2 * 2]
