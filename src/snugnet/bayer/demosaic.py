"""`snugnet.demosaic`."""

import itertools
import math
import numbers
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from snugnet.bayer import kernel
from snugnet.bayer.levels import MAX_FLOAT, resolve_levels
from snugnet.bayer.model import Model, load_model
from snugnet.bayer.patterns import Array, check_pattern, sites
from snugnet.errors import SnugnetError
from snugnet.files import PathLike
from snugnet.machine import cores, in_parallel

MAX_PIXELS = 600_000_000
MIN_BAND_MACS = 5e7  # less work than this takes about as long as starting a thread
MAX_BAND_PIXELS = 4e6  # bounds the copy that a band of another type needs
MAX_BAND_MACS = 2e10  # Ctrl-C is noticed between bands
MIN_BAND_RADII = 32  # thinner bands would spend much of their time on their margins


def demosaic(
    mosaic: ArrayLike,
    pattern: str,
    *,
    model: PathLike | Model = "default",
    black: float = 0,
    white: float | None = None,
    gains: Sequence[float] | None = None,
    linear: bool | None = None,
    threads: int | None = None,
    out: Array | None = None,
) -> Array:
    """Fill in the two colours that each pixel of a Bayer mosaic lacks.

    Args:
        mosaic: H x W, of uint8, uint16 or float.
        pattern: The top-left 2 x 2 cell, row by row: "RGGB", "GRBG", "GBRG" or "BGGR".
        model: "fast", "default", "best", a model file or a loaded model.
        black, white, gains: The sensor's levels and its (R, G, B) white balance. They guide the network
            and are not applied to the result. For linear data, missing ones are estimated.
        linear: Whether the values are linear light. By default uint8 is not, and everything else is.
        threads: By default, one for each core. The result does not depend on it.
        out: A C-contiguous array to fill, which spares a video loop the allocation.

    Returns:
        H x W x 3 in the input's type and units. Measured samples are unchanged.

    >>> demosaic(np.array([[200, 100], [100, 50]], np.uint8), "RGGB")[0, 0].tolist()
    [200, 100, 50]
    """
    given, pattern, network = check_mosaic(mosaic), check_pattern(pattern), load_model(model)
    if threads is not None and (not isinstance(threads, numbers.Integral) or threads < 1):
        raise SnugnetError(f"threads must be a whole number, 1 or more, not {threads!r}.")
    threads = int(threads or cores())
    out = np.empty((*given.shape, 3), given.dtype) if out is None else _check_out(out, given)
    native = np.dtype(np.float32) if given.dtype.kind == "f" else given.dtype.newbyteorder("=")
    samples = _as_rows(given, native)
    bands = _bands(samples.shape, network, threads)
    levels = resolve_levels(
        samples,
        pattern,
        black,
        white,
        gains,
        linear,
        extremes(given if given.itemsize > 4 else samples, white, threads),
    )
    if kernel.runs(network.family):
        engine: Callable[[Array, int], None] = kernel.Kernel(network, samples, pattern, levels)
    else:
        from snugnet.bayer.portable import PortableEngine

        engine = PortableEngine(network, samples, pattern, levels)

    def fill(band: slice) -> None:
        if out.dtype == native:
            return engine(out[band], band.start)
        rows = np.empty(out[band].shape, native)
        engine(rows, band.start)
        largest = np.finfo(np.float16).max
        out[band] = rows.clip(-largest, largest) if out.dtype.name == "float16" else rows
        for where, colour in sites(pattern):  # float64 holds more than the kernel does
            out[band][..., colour][where] = given[band][where]
        return None

    in_parallel(fill, bands, threads)
    return out


def check_mosaic(mosaic: ArrayLike) -> Array:
    array = np.asarray(mosaic)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 or min(array.shape) < 2:
        raise SnugnetError(f"A mosaic is an H x W array of at least 2 x 2; this has shape {array.shape}.")
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "uint16"):
        raise SnugnetError(f"A mosaic holds uint8, uint16 or floats, not {array.dtype}. Convert it with astype.")
    check_size(*array.shape)
    return array


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise SnugnetError(f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} megapixels.")


def _check_out(out: Array, mosaic: Array) -> Array:
    shape = (*mosaic.shape, 3)
    if not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (shape, mosaic.dtype):
        raise SnugnetError(f"out must be a {mosaic.dtype} array of shape {shape}.")
    if not (out.flags.c_contiguous and out.flags.writeable and out.flags.aligned) or np.may_share_memory(out, mosaic):
        raise SnugnetError("out must be writable, C-contiguous and apart from the mosaic.")
    return out


def _as_rows(mosaic: Array, dtype: np.dtype[np.generic]) -> Array:
    """The mosaic itself if the kernel can read it in place, as it can a crop of a larger frame."""
    if mosaic.dtype == dtype and mosaic.strides[1] == mosaic.itemsize and mosaic.flags.aligned:
        return mosaic
    with np.errstate(over="ignore"):
        return np.array(mosaic, dtype, order="C")


def _bands(shape: tuple[int, ...], model: Model, threads: int) -> list[slice]:
    """Split the rows into equal bands for the threads. Each recomputes `radius` cells around it, so use few."""
    height, work = shape[0], math.prod(shape) * model.macs_per_pixel
    count = max(min(threads, int(work / MIN_BAND_MACS), height // 16), 1)
    affordable = height / (MIN_BAND_RADII * model.architecture.radius)
    count *= math.ceil(max(min(work / MAX_BAND_MACS, affordable), math.prod(shape) / MAX_BAND_PIXELS) / count)
    edges = sorted({*(height * index // count // 2 * 2 for index in range(count)), height})
    return [slice(top, bottom) for top, bottom in itertools.pairwise(edges)]


def extremes(mosaic: Array, white: float | None, threads: int | None = None) -> tuple[float, float]:
    """Bounds on the samples. They are looked at only where the levels depend on them."""
    if mosaic.dtype == np.uint8 or (mosaic.dtype == np.uint16 and white is not None):
        return 0, np.iinfo(mosaic.dtype).max
    is_float = mosaic.dtype.kind == "f"
    parts = np.array_split(mosaic, min(mosaic.size // 2**21 + 1, len(mosaic)))
    found = np.array(in_parallel(lambda part: (part.min() if is_float else 0, part.max()), parts, threads), float)
    if not (np.abs(found) <= MAX_FLOAT).all():
        row, column = np.argwhere(~(np.abs(mosaic) <= np.float64(MAX_FLOAT)))[0]
        raise SnugnetError(
            f"The mosaic holds {mosaic[row, column]} at row {row}, column {column}. Fill in bad pixels first."
        )
    return float(found.min()), float(found.max())
