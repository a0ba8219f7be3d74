"""Building and running C programs on an exported library, natively or under qemu."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from snugnet.bayer import export
from snugnet.bayer.kernel.interface import SAMPLE_TYPES
from snugnet.bayer.kernel.library import static_library
from snugnet.bayer.kernel.targets import supported
from snugnet.bayer.patterns import OFFSETS

STATUSES = ("SNUGNET_OK", "SNUGNET_BAD_ARGUMENT", "SNUGNET_NOT_FINITE", "SNUGNET_OUT_OF_MEMORY")


class StatusError(Exception):
    pass


def tools_for(target):
    """The compiler, and any emulator. Skips the test if the target cannot run here."""
    is_native = target in supported()
    tools = ["cc"] if is_native else ["aarch64-linux-gnu-gcc", "qemu-aarch64"]
    if not (is_native or target.processor == "aarch64") or not all(map(shutil.which, tools)):
        pytest.skip(f"{target.name} cannot be built and run here")
    return tools


def build(folder, source, target):
    """Returns the command that runs the program."""
    compiler, *emulator = tools_for(target)
    options = ["-O2", "-std=c99", "-Wall", "-Wextra", "-Werror", "-static", "-I.", "-o", "program"]
    subprocess.run([compiler, *options, source, "libsnugnet.a", "-lpthread", "-ldl", "-lm"], cwd=folder, check=True)
    return [*emulator, folder / "program"]


class Driver:
    """`snugnet.demosaic` through the C library."""

    def __init__(self, folder, model, target):
        tools_for(target)
        (folder / "libsnugnet.a").write_bytes(static_library(model, target))
        shutil.copy(Path(export.__file__).parent / "c/snugnet.h", folder)
        self.command = build(folder, Path(__file__).with_name("driver.c"), target)

    def __call__(self, mosaic, pattern, *, linear=None, black=0, white=0, gains=(0, 0, 0), threads=0, fail="nothing"):
        kinds = SAMPLE_TYPES.index(mosaic.dtype.name), list(OFFSETS).index(pattern), [None, False, True].index(linear)
        arguments = map(str, [fail, *kinds, *mosaic.shape, threads, black, white, *gains])
        done = subprocess.run([*self.command, *arguments], input=mosaic.tobytes(), stdout=subprocess.PIPE)
        if done.returncode:
            raise StatusError(dict(enumerate(STATUSES)).get(done.returncode, done.returncode))
        return np.frombuffer(done.stdout, mosaic.dtype).reshape(*mosaic.shape, 3)
