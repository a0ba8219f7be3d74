"""The kernel from Python: compiled once, kept on disk, and loaded without a linker."""

import contextlib
import ctypes
import functools
import hashlib
import threading
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from snugnet.bayer.architecture import Architecture
from snugnet.bayer.kernel.fixed_point import quantise
from snugnet.bayer.kernel.interface import Arguments, Variant
from snugnet.bayer.kernel.plan import CACHE_LINE, Plan
from snugnet.bayer.kernel.targets import Target, host_target
from snugnet.bayer.levels import Levels
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import OFFSETS, Array
from snugnet.files import cache_folder, write_atomically

CHECKSUM_BYTES = 32
_loading = threading.Lock()


@functools.cache
def _source_digest() -> str:
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("*.py")), folder.with_name("architecture.py"), folder.with_name("curves.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def identity(target: Target | None = None) -> str:
    """All that decides the machine code, apart from the network."""
    name, triple = (target or host_target()).name, llvm.get_process_triple()
    return f"kernel {_source_digest()} for {name} on {triple}, by llvmlite {llvmlite.__version__}"


def _object_code(architecture: Architecture, variant: Variant, target: Target) -> bytes:
    """From the cache if it is there and whole. A checksum leads the file, since its contents get executed.

    Processes that race each compile the same code, and replace the file in one step.
    """
    key = f"{identity(target)} {architecture} {variant}".encode()
    path = cache_folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.kernel"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:CHECKSUM_BYTES] == hashlib.sha256(key + stored[CHECKSUM_BYTES:]).digest():
            return stored[CHECKSUM_BYTES:]

    import logging

    from snugnet.bayer.kernel.compiler import object_code
    from snugnet.bayer.kernel.program import Program

    logging.getLogger("snugnet").info("Compiling the kernel for this processor. It is kept for next time.")
    code = object_code(Program(architecture, target, [variant]).module, target, llvm.get_process_triple())
    with contextlib.suppress(OSError):  # a read-only cache costs time, nothing more
        write_atomically(path, hashlib.sha256(key + code).digest() + code)
    return code


def link(code: bytes, name: str, *argument_types: Any) -> Any:
    """A function of an object file, ready to call."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    # LLVM's own memory manager can place code and constants too far apart to link, and then aborts the process.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(None, *argument_types)(engine.get_function_address(name))
    function.engine = engine  # it owns the code
    return function


@functools.cache
def _load(architecture: Architecture, variant: Variant, target: Target) -> tuple[Any, int]:
    """The function, and the bytes of workspace that it needs."""
    code = _object_code(architecture, variant, target)
    return link(code, variant.name, ctypes.POINTER(Arguments), ctypes.c_void_p), Plan(architecture).workspace_bytes


class Kernel:
    """Demosaics bands of one mosaic. Several threads may call it at once."""

    def __init__(self, model: Model, mosaic: Array, pattern: str, levels: Levels) -> None:
        with _loading:
            variant = Variant(mosaic.dtype.name, levels.linear)
            self._function, self._workspace_bytes = _load(model.edge, variant, host_target())
        self._tables, self._mosaic, self._pattern, self._levels = quantise(model), mosaic, pattern, levels

    def __call__(self, rgb: Array, top: int) -> None:
        """Fill `rgb` with the rows of the picture from `top` down."""
        mosaic, levels, (phase_x, phase_y) = self._mosaic, self._levels, OFFSETS[self._pattern]
        arguments = Arguments(
            weights=self._tables.weights.ctypes.data,
            factors=self._tables.factors.ctypes.data,
            mosaic=mosaic.ctypes.data,
            rgb=rgb.ctypes.data,
            mosaic_stride=mosaic.strides[0] // mosaic.itemsize,
            rgb_stride=rgb.strides[0] // rgb.itemsize,
            width=mosaic.shape[1],
            height=len(mosaic),
            phase_x=phase_x,
            phase_y=phase_y,
            left=0,
            top=top,
            right=mosaic.shape[1],
            bottom=top + len(rgb),
            black=levels.black,
            scales=tuple(levels.scales),
            ceiling=levels.ceiling,
            reach=levels.reach,
        )
        workspace = np.zeros(self._workspace_bytes + CACHE_LINE, np.uint8)
        self._function(arguments, workspace.ctypes.data + -workspace.ctypes.data % CACHE_LINE)
