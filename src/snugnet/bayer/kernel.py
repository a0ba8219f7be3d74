"""The compiled pipeline: built by Halide once, kept on disk, and loaded without Halide or a linker."""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import logging
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from snugnet.bayer.architecture import Architecture
from snugnet.bayer.fixed_point import quantise
from snugnet.bayer.levels import Levels
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import OFFSETS, Array
from snugnet.files import cache_folder, write_atomically

SOURCES = ("architecture", "curves", "fixed_point", "kernel", "pipeline", "schedule")
TYPE_CODES = {"i": 0, "u": 1, "f": 2}
_building = threading.Lock()


class _Buffer(ctypes.Structure):
    """halide_buffer_t of HalideRuntime.h."""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    )


def _buffer(array: Array, *origin: int) -> _Buffer:
    """A view of an array whose first element has the coordinates `origin`, x first."""
    axes = zip(origin, array.shape[::-1], array.strides[::-1], strict=True)
    dim = [number for first, extent, stride in axes for number in (first, extent, stride // array.itemsize, 0)]
    element = TYPE_CODES[array.dtype.kind], 8 * array.itemsize, 1
    return _Buffer(0, None, array.ctypes.data, 0, *element, array.ndim, (ctypes.c_int32 * len(dim))(*dim), None)


@functools.cache
def is_available() -> bool:
    return all(importlib.util.find_spec(name) for name in ("halide", "llvmlite"))


def _compile(architecture: Architecture, dtype: str, linear: bool) -> bytes:
    import halide as hl

    from snugnet.bayer.pipeline import Pipeline
    from snugnet.bayer.schedule import schedule, with_options

    target = hl.get_target_from_environment()  # this processor, unless HL_TARGET names another
    tables = hl.ImageParam(hl.Int(16), 1, "weights"), hl.ImageParam(hl.Float(32), 1, "factors")
    for table in tables:
        table.dim(0).set_min(0)
    pipeline = Pipeline(architecture, dtype, linear, *tables)
    arguments = [pipeline.mosaic, *tables, pipeline.levels]
    schedule(pipeline, target)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.o"
        pipeline.rgb.compile_to_object(str(path), arguments, "demosaic", with_options(target))
        return path.read_bytes()


def _object_code(architecture: Architecture, dtype: str, linear: bool, processor: str) -> bytes:
    """From the cache if it is there and whole. A checksum leads the file, since its contents get executed."""
    identity = hashlib.sha256(
        repr((architecture, dtype, linear, processor, sys.platform, os.environ.get("HL_TARGET"))).encode()
    )
    for name in SOURCES:
        identity.update(Path(__file__).with_name(f"{name}.py").read_bytes())
    path = cache_folder() / f"{identity.hexdigest()[:32]}.kernel"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    logging.getLogger("snugnet").info("Compiling the kernel for this processor. It is kept for next time.")
    code = _compile(architecture, dtype, linear)
    with contextlib.suppress(OSError):  # a read-only cache costs time, nothing more
        write_atomically(path, hashlib.sha256(code).digest() + code)
    return code


@functools.cache
def _load(architecture: Architecture, dtype: str, linear: bool) -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    code = _object_code(architecture, dtype, linear, llvm.get_host_cpu_features().flatten())
    engine = llvm.create_mcjit_compiler(
        llvm.parse_assembly(""), llvm.Target.from_default_triple().create_target_machine()
    )
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.POINTER(_Buffer)] * 5)(
        engine.get_function_address("demosaic")
    )
    function.engine = engine  # it owns the code
    return function


class Kernel:
    """Demosaics bands of one mosaic. Several threads may call it at once."""

    def __init__(self, model: Model, mosaic: Array, pattern: str, levels: Levels) -> None:
        with _building:
            self._function = _load(model.edge, mosaic.dtype.name, levels.linear)
        fixed = quantise(model)
        self._mosaic, self._origin = mosaic, OFFSETS[pattern]
        self._tables = fixed.weights, fixed.factors, levels.table()

    def __call__(self, rgb: Array, top: int) -> None:
        """Fill `rgb` with the rows of the picture from `top` down."""
        x, y = self._origin
        rows = rgb.reshape(len(rgb), -1)
        tables = (_buffer(table, 0) for table in self._tables)
        if status := self._function(_buffer(self._mosaic, x, y), *tables, _buffer(rows, 3 * x, y + top)):
            raise RuntimeError(f"The demosaicing kernel failed with Halide error {status}.")
