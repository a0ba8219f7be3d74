"""A model for use without snugnet: an ONNX file, or a static C library from the kernel's own definition."""

from pathlib import Path

import numpy as np

from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.kernel.library import static_library
from snugnet.bayer.kernel.targets import TARGETS, host_target
from snugnet.bayer.model import Model
from snugnet.bayer.onnx_graph import to_onnx
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.errors import SnugnetError
from snugnet.onnx_runtime import open_session

C_FILES = ("libsnugnet.a", "snugnet.h", "example.c")
C_TARGETS = {"arm64": "neon", "x86-64": "avx2", "x86-64-avx512": "avx512"}
ONNX_TOLERANCE = 1e-3  # root mean square, of white: the kernel is fixed-point


def checked_onnx(model: Model, *, linear: bool) -> bytes:
    """The graph, once it has given the same picture as `demosaic`."""
    graph = to_onnx(model, linear=linear)
    mosaic = sample(scene(0, 96))[:64].astype(np.float32) / 255
    exported = np.moveaxis(open_session(graph).run(None, {"mosaic": mosaic[None, None]})[0][0], 0, 2)
    expected = demosaic(mosaic, "RGGB", model=model, white=1, gains=(1, 1, 1), linear=linear)
    if not (difference := np.sqrt(np.mean((exported - expected) ** 2))) < ONNX_TOLERANCE:
        raise SnugnetError(
            f"The ONNX graph differs from the model by {difference:.2g} of white, so it was not written."
        )
    return graph


def c_library(model: Model, target_name: str | None) -> list[bytes]:
    """The contents of `C_FILES`. With no target named, the library is for this machine's processor."""
    library = static_library(model, TARGETS[C_TARGETS[target_name]] if target_name else host_target())
    return [library, *((Path(__file__).parent / "c" / name).read_bytes() for name in C_FILES[1:])]
