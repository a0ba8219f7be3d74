"""FITS, with the keywords that capture programs use: BAYERPAT, XBAYROFF, YBAYROFF and ROWORDER.

The pattern and its offsets describe the upright picture, as in Siril.
A file without ROWORDER is taken as top-down, which is how cameras deliver their rows.
"""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from snugnet.bayer.demosaic import check_size
from snugnet.bayer.patterns import Array, check_pattern, shifted
from snugnet.errors import SnugnetError, needs_extra
from snugnet.raw.arrays import frames_of
from snugnet.raw.frame import Frame, Options, refuse

OFFSET_KEYWORDS = (("XBAYROFF", "BAYOFFX"), ("YBAYROFF", "BAYOFFY"))
MOSAIC_KEYWORDS = ("BAYERPAT", "COLORTYP", *OFFSET_KEYWORDS[0], *OFFSET_KEYWORDS[1])


def _is_bottom_up(header: Any) -> bool:
    order = str(header.get("ROWORDER", "TOP-DOWN")).strip().upper()
    if order not in ("TOP-DOWN", "BOTTOM-UP"):
        raise SnugnetError(f"Its ROWORDER is {order!r}, which is neither TOP-DOWN nor BOTTOM-UP.")
    return order == "BOTTOM-UP"


def read_fits(path: Path, options: Options) -> Iterator[Frame]:
    with needs_extra("fits"):
        from astropy.io import fits

    with warnings.catch_warnings(action="ignore"), fits.open(path) as units:
        image = next((unit for unit in units if unit.is_image and unit.header.get("NAXIS", 0) >= 2), None)
        if image is None:
            raise SnugnetError("It holds no image, or is truncated.")
        check_size(*image.shape[-2:])
        image.verify("silentfix+ignore")
        header = image.header.copy()
        header.extend(units[0].header, unique=True)
        if not isinstance(image, fits.CompImageHDU) and image.fileinfo()["datLoc"] + image.size > path.stat().st_size:
            raise SnugnetError("It is truncated: its picture runs past the end of the file.")
        stated = None if options.pattern else header.get("BAYERPAT")
        if len(image.shape) == 3 and image.shape[0] == 3:
            raise refuse("already demosaiced")
        data = image.data
    pattern = None
    if stated:
        if math.isqrt(len(stated := str(stated).strip())) == 6:
            raise refuse("from an X-Trans sensor")
        x, y = (int(float(header.get(name, header.get(alias, 0)))) for name, alias in OFFSET_KEYWORDS)
        pattern = shifted(check_pattern(stated), x, y)
    return frames_of(data[..., ::-1, :] if _is_bottom_up(header) else data, pattern=pattern, fits_header=header)


def write_fits(path: Path, rgb: Array, source_header: Any) -> None:
    """Three planes. Rows keep a FITS source's order, so that its sky coordinates still hold."""
    with needs_extra("fits"):
        from astropy.io import fits

    header = fits.Header()
    for card in () if source_header is None else source_header.copy(strip=True).cards:
        with contextlib.suppress(ValueError, fits.VerifyError), warnings.catch_warnings(action="ignore"):
            header.append((card.keyword, card.value, card.comment))  # an unwritable card is left out
    for keyword in (*MOSAIC_KEYWORDS, "CHECKSUM", "DATASUM", "BLANK"):
        header.remove(keyword, ignore_missing=True, remove_all=True)
    header.setdefault("ROWORDER", "TOP-DOWN")
    planes = np.ascontiguousarray(np.moveaxis(rgb[::-1] if _is_bottom_up(header) else rgb, 2, 0))
    fits.PrimaryHDU(planes, header).writeto(path, output_verify="silentfix+ignore")
