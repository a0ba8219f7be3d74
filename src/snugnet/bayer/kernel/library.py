"""The kernel and one model's weights as a static library for Linux, made without a compiler or an archiver."""

import struct
from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from snugnet.bayer.kernel.compiler import object_code
from snugnet.bayer.kernel.fixed_point import quantise
from snugnet.bayer.kernel.interface import VARIANTS
from snugnet.bayer.kernel.plan import CACHE_LINE, Plan
from snugnet.bayer.kernel.program import Program
from snugnet.bayer.kernel.targets import Target, host_processor
from snugnet.bayer.model import Model

MAGIC = b"!<arch>\n"


def static_library(model: Model, target: Target) -> bytes:
    """It defines the symbols that c/snugnet.h declares. Every target is little-endian, as this machine is."""
    module, tables = Program(model.edge, target, VARIANTS).module, quantise(model)
    constants = {
        "snugnet_weights": tables.weights,
        "snugnet_factors": tables.factors,
        "snugnet_workspace_bytes": np.array(Plan(model.edge).workspace_bytes, np.int64),
    }
    for name, array in constants.items():
        kind = ir.ArrayType(ir.IntType(8), array.nbytes)
        constant = ir.GlobalVariable(module, kind, name)
        constant.initializer, constant.global_constant = kind(bytearray(array.tobytes())), True
        constant.align = CACHE_LINE
    code = object_code(module, target, f"{target.processor or host_processor()}-unknown-linux-gnu")
    return _archive(code, [*constants, *(variant.name for variant in VARIANTS)])


def _archive(code: bytes, symbols: Sequence[str]) -> bytes:
    """The System V `ar` format: a first member named "/" gives the offset of the member that has each symbol."""

    def index(offset: int) -> bytes:
        numbers = struct.pack(f">{1 + len(symbols)}I", len(symbols), *[offset] * len(symbols))
        return _member("/", numbers + "".join(f"{symbol}\0" for symbol in symbols).encode())

    return MAGIC + index(len(MAGIC) + len(index(0))) + _member("snugnet.o/", code)


def _member(name: str, content: bytes) -> bytes:
    """The header holds a name, date, owner, group, mode and size. Members begin at even offsets."""
    header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)
