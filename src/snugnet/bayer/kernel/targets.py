"""The instruction sets that the kernel is built for, and which of them this processor has."""

import functools
import os
from dataclasses import dataclass

from llvmlite import binding as llvm

from snugnet.errors import SnugnetError, suggest


@dataclass(frozen=True)
class Target:
    name: str
    processor: str | None  # as an LLVM triple begins; None for any
    features: tuple[str, ...]  # what the processor must report, by LLVM's names
    lanes: int  # 32-bit words in a vector
    outputs_at_once: int  # the micro-kernel keeps four sums for each in registers


_AVX2 = ("avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
FASTEST_FIRST = (
    Target("avx512-vnni", "x86_64", (*_AVX512, "avx512vnni"), lanes=16, outputs_at_once=6),
    Target("avx512", "x86_64", _AVX512, lanes=16, outputs_at_once=6),
    Target("avx2-vnni", "x86_64", (*_AVX2, "avxvnni"), lanes=8, outputs_at_once=3),
    Target("avx2", "x86_64", _AVX2, lanes=8, outputs_at_once=3),
    Target("neon", "aarch64", (), lanes=4, outputs_at_once=6),
    Target("generic", None, (), lanes=4, outputs_at_once=2),
)
TARGETS = {target.name: target for target in FASTEST_FIRST}


def host_processor() -> str:
    name: str = llvm.get_process_triple().partition("-")[0]
    return "aarch64" if name == "arm64" else name  # Apple's name for it


@functools.cache
def supported() -> list[Target]:
    """Those that run here. It goes by reported features, since a virtual machine may hide some of its model's."""
    processor = host_processor()
    reported = llvm.get_host_cpu_features() if processor == "x86_64" else {}
    return [t for t in FASTEST_FIRST if t.processor in (processor, None) and all(map(reported.get, t.features))]


def host_target() -> Target:
    """The fastest that runs here, unless SNUGNET_INSTRUCTIONS names another."""
    known = {target.name: target for target in supported()}
    name = os.environ.get("SNUGNET_INSTRUCTIONS", "").strip().lower() or supported()[0].name
    if name not in TARGETS:
        raise SnugnetError(f"SNUGNET_INSTRUCTIONS is {name!r}, which is no instruction set. {suggest(name, known)}")
    if name not in known:
        raise SnugnetError(f"SNUGNET_INSTRUCTIONS is {name!r}, which this processor lacks. It has {', '.join(known)}.")
    return known[name]
