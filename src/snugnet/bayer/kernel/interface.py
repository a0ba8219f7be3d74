"""How the kernel is called, from Python and from C: `void name(const Arguments *, void *workspace)`."""

import ctypes
from dataclasses import dataclass

SAMPLE_TYPES = ("uint8", "uint16", "float32")


@dataclass(frozen=True)
class Variant:
    """Each has its own two ends, around the same layers."""

    dtype: str
    linear: bool

    @property
    def name(self) -> str:
        return f"snugnet_{self.dtype}_{'linear' if self.linear else 'gamma'}"


VARIANTS = tuple(Variant(dtype, linear) for dtype in SAMPLE_TYPES for linear in (False, True))


class Arguments(ctypes.Structure):
    """The same as `snugnet_arguments_` in c/snugnet.h. Strides count samples."""

    _fields_ = (
        ("weights", ctypes.c_void_p),
        ("factors", ctypes.c_void_p),
        ("mosaic", ctypes.c_void_p),
        ("rgb", ctypes.c_void_p),  # the pixel at (left, top)
        ("mosaic_stride", ctypes.c_int64),
        ("rgb_stride", ctypes.c_int64),
        ("width", ctypes.c_int64),
        ("height", ctypes.c_int64),
        ("phase_x", ctypes.c_int64),  # how far the first pixel lies into an RGGB cell
        ("phase_y", ctypes.c_int64),
        ("left", ctypes.c_int64),  # the pixels to fill; right and bottom are the first that are not
        ("top", ctypes.c_int64),
        ("right", ctypes.c_int64),
        ("bottom", ctypes.c_int64),
        ("black", ctypes.c_float),  # the rest are those of `Levels`
        ("scales", ctypes.c_float * 3),
        ("ceiling", ctypes.c_float),
        ("reach", ctypes.c_float),
    )
