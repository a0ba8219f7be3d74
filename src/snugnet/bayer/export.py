"""A model for use without snugnet: an ONNX file, or a static C library from the kernel's own definition."""

import tempfile
from pathlib import Path

import numpy as np

from snugnet.bayer import kernel
from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.fixed_point import quantise
from snugnet.bayer.model import Model
from snugnet.bayer.onnx_graph import to_onnx
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.errors import SnugnetError
from snugnet.onnx_runtime import open_session

C_FILES = ("libsnugnet.a", "snugnet.h", "example.c")
AVX2 = "x86-64-linux-sse41-avx-avx2-f16c-fma"
TARGETS = {"arm64": "arm-64-linux", "x86-64": AVX2, "x86-64-avx512": f"{AVX2}-avx512-avx512_skylake"}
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
    """The contents of `C_FILES`."""
    if not kernel.is_available():
        raise SnugnetError("C export needs Halide, which has no wheel for this platform. Export on an x86-64 machine.")
    import halide as hl

    from snugnet.bayer.pipeline import TYPES, Pipeline
    from snugnet.bayer.schedule import schedule, with_options

    target = hl.Target(TARGETS[target_name]) if target_name else hl.get_host_target()
    fixed, modules = quantise(model), []
    for dtype in TYPES:
        for encoding in ("gamma", "linear"):
            name = f"snugnet_{dtype}_{encoding}"
            tables = hl.Buffer(fixed.weights, f"{name}_weights"), hl.Buffer(fixed.factors, f"{name}_factors")
            pipeline = Pipeline(model.edge, dtype, encoding == "linear", *tables)
            schedule(pipeline, target)
            modules.append(
                pipeline.rgb.compile_to_module([pipeline.mosaic, pipeline.levels], name, with_options(target))
            )
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / C_FILES[0]
        hl.link_modules("snugnet", modules).compile({hl.OutputFileType.static_library: str(library)})
        return [library.read_bytes(), *((Path(__file__).parent / "c" / name).read_bytes() for name in C_FILES[1:])]
