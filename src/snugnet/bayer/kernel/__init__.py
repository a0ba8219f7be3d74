"""An edge network as one fused function in 16-bit integers, built as LLVM IR and compiled by llvmlite.

what is computed    ends, layers, fixed_point, winograd, highlights
how it is tiled     plan, step, convolution, lines, program
by which processor  targets, instructions
how it gets to run  code, compiler, interface, job; runtime for Python, and library for C

Only `runtime` is imported here: a process that finds its kernel in the cache builds nothing.
"""

import sys

from snugnet.bayer.kernel.runtime import Kernel, identity
from snugnet.bayer.kernel.targets import host_processor

__all__ = ["Kernel", "identity", "is_available", "runs"]


def is_available() -> bool:
    """On Windows on Arm, where the kernel has not been run, ONNX Runtime serves instead."""
    return sys.platform != "win32" or host_processor() == "x86_64"


def runs(family: str) -> bool:
    return family == "edge" and is_available()
