"""The exported C library beside the Python call: the default model on 1080p, one thread, into a given array."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import frames
import numpy as np
import records

import snugnet
from snugnet.bayer import export

CALLER = """#include "snugnet.h"
int call(void *samples, void *rgb) {
    snugnet_mosaic mosaic = {samples, SNUGNET_UINT16, SNUGNET_RGGB, 1920, 1080, .black = 512, .white = 16383,
                             .gains = {2, 1, 1.6}, .threads = 1};
    return snugnet_demosaic(&mosaic, rgb);
}"""


def built(target, folder):
    folder.mkdir()
    for name, content in zip(export.C_FILES, export.c_library(snugnet.load_model(), target), strict=True):
        (folder / name).write_bytes(content)
    (folder / "call.c").write_text(CALLER)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "call.c", "libsnugnet.a", "-o", "call.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "call.so")).call


def main():
    mosaic, rgb = frames.frame(1080, 1920), np.empty((1080, 1920, 3), np.uint16)
    levels = {"black": frames.BLACK, "white": frames.WHITE, "gains": frames.GAINS}
    calls = {"snugnet.demosaic": partial(snugnet.demosaic, mosaic, "RGGB", threads=1, out=rgb, **levels)}
    with tempfile.TemporaryDirectory() as scratch:
        for target in (None, "x86-64"):
            call = built(target, Path(scratch, str(target)))
            calls[f"C, {target or 'this machine'}"] = partial(
                call, mosaic.ctypes._as_parameter_, rgb.ctypes._as_parameter_
            )
        seconds = frames.median_seconds(calls, 40)
    records.print_table(["call", "ms"], [[name, f"{1000 * time:.1f}"] for name, time in seconds.items()])


if __name__ == "__main__":
    main()
