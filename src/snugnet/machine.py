"""The processor and the cores that this process may use, and sharing work among them."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

CONTROL_GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """Those that the process may run on, or its container's CPU quota if that is less."""
    return min([os.process_cpu_count() or 1, *_quotas()])


@functools.cache
def _quotas() -> list[int]:
    """In cores: those of its version 2 control group and that group's parents, and of a version 1 container.

    loky reads fewer of these, and importing it would add a sixth to the wait for a first frame.
    """
    group = Path(_read(MEMBERSHIP).partition("0::/")[2].partition("\n")[0])
    texts = [_read(CONTROL_GROUPS / folder / "cpu.max") for folder in (group, *group.parents)]
    texts.append(" ".join(_read(CONTROL_GROUPS / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")))
    pairs = (text.split() for text in texts)  # microseconds allowed in each period; "max" or -1 for no limit
    return [math.ceil(int(pair[0]) / int(pair[1])) for pair in pairs if len(pair) == 2 and pair[0].isdigit()]


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def processor() -> str:
    """What a timing on this machine depends on: the kind of processor, and how many cores may be used."""
    from llvmlite import binding as llvm

    models = {
        line.partition(":")[2].strip() for line in _read(Path("/proc/cpuinfo")).splitlines() if "model name" in line
    }
    return f"{cores()} cores of {' '.join([llvm.get_host_cpu_name(), *sorted(models)])}"


def in_parallel[Item, Made](
    function: Callable[[Item], Made], items: Sequence[Item], threads: int | None = None
) -> list[Made]:
    """`map` on threads, for functions that release the GIL."""
    threads = min(threads or cores(), len(items))
    if threads <= 1:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor  # slow to import, beside a first small frame

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
