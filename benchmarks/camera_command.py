"""The whole command, from 24-megapixel DNG to uncompressed 16-bit TIFF, beside RawTherapee and a rawpy script."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import frames
import numpy as np
import records

RAWPY_SCRIPT = """
import pathlib, sys, rawpy, tifffile
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    with rawpy.imread(str(path)) as raw:
        rgb = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92), output_bps=16)
    tifffile.imwrite(pathlib.Path(sys.argv[2], path.stem + ".tif"), rgb)
"""
COMMANDS = {
    "snugnet": lambda source, output: [sys.executable, "-m", "snugnet", "demosaic", source, "-o", output],
    "rawpy, AHD": lambda source, output: [sys.executable, "-c", RAWPY_SCRIPT, source, output],
    "rawtherapee-cli, neutral": lambda source, output: [
        "rawtherapee-cli",
        "-q",
        "-o",
        output,
        "-t",
        "-b16",
        "-c",
        source,
    ],
}


def run(command, source, output):
    """Seconds and peak megabytes, by GNU time."""
    output.mkdir()
    timed = subprocess.run(
        ["time", "-f", "%e %M", *command(source, output)], capture_output=True, text=True, check=True
    )
    assert len(list(output.glob("*.tif"))) == len(list(source.iterdir()))
    shutil.rmtree(output)
    seconds, kilobytes = map(float, timed.stderr.split()[-2:])
    return seconds, kilobytes * 1024 / 1e6


def main():
    cells = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as scratch:
        source, output, mosaic = Path(scratch, "in"), Path(scratch, "out"), frames.frame(4000, 6000)
        source.mkdir()
        for count, rounds in ((1, 5), (20, 1)):
            for index in range(count):
                frames.write_dng(source / f"{index}.dng", mosaic)
            runs = [[run(command, source, output) for command in COMMANDS.values()] for _ in range(rounds)]
            for name, (seconds, megabytes) in zip(COMMANDS, np.median(runs, 0), strict=True):
                cells[name] += [f"{seconds:.2f}", f"{megabytes:.0f}"]
    records.print_table(
        ["program", "1 file, s", "peak MB", "20 files, s", "peak MB"], [[n, *c] for n, c in cells.items()]
    )


if __name__ == "__main__":
    main()
