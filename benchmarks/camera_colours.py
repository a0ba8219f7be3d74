"""Whether other programs agree with snugnet's colours: mean CIEDE2000 on pictures reduced to 96 x 64.

LibRaw renders each sample file. darktable and RawTherapee render it, and then snugnet's linear DNG of it.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rawpy
import records
from PIL import Image

import snugnet

with warnings.catch_warnings(action="ignore"):
    import colour

FILES = ("Canon_PowerShot_S40_CRW_0119.CRW", "Kodak_DC120_P003911.KDC", "colorchart.dng")
# Without a profile, RawTherapee applies no tone curve. Its own table of cameras must not outrank the file.
NEUTRAL_PROFILE = "[Color Management]\nInputProfile=(camera)\nOutputProfile=RTv4_sRGB\n"


def difference(first, second):
    """Editors trim different margins, so both pictures are cut to the part that they share."""
    height, width = np.minimum(first.shape[:2], second.shape[:2])

    def lab(picture):
        top, left = (picture.shape[0] - height) // 2, (picture.shape[1] - width) // 2
        small = Image.fromarray(picture[top : top + height, left : left + width]).resize((96, 64), Image.Resampling.BOX)
        return colour.XYZ_to_Lab(colour.sRGB_to_XYZ(np.asarray(small) / 255))

    return f"{colour.delta_E(lab(first), lab(second), 'CIE 2000').mean():.2f}"


def libraw(path):
    with rawpy.imread(str(path)) as raw:
        light = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
        )
    return (255 * colour.cctf_encoding(light / 65535)).round().astype(np.uint8)


def darktable(path, output):
    settings = ["--configdir", output.parent / "darktable", "--conf", "plugins/darkroom/workflow=none"]
    return ["darktable-cli", path, output, "--apply-custom-presets", "false", "--core", *settings]


def rawtherapee(path, output):
    (output.parent / "neutral.pp3").write_text(NEUTRAL_PROFILE)
    return ["rawtherapee-cli", "-o", output, "-p", output.parent / "neutral.pp3", "-t", "-b8", "-Y", "-c", path]


def rendered(editor, path, folder):
    output = folder / f"{editor.__name__}-{path.name}.tif"
    subprocess.run(editor(path, output), capture_output=True, check=False)
    return np.asarray(Image.open(output).convert("RGB")) if output.exists() else None


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in FILES:
            source, folder = (records.DATA / "raw" / name).resolve(), Path(scratch)
            dng = folder / f"linear-{source.stem}.dng"
            subprocess.run(
                [sys.executable, "-m", "snugnet", "demosaic", source, "-o", dng], capture_output=True, check=True
            )
            row = [name, difference(snugnet.develop(source), libraw(source))]
            for editor in (darktable, rawtherapee):
                theirs, ours = (rendered(editor, path, folder) for path in (source, dng))
                problem = (
                    "cannot open the DNG"
                    if ours is None
                    else "opens the DNG, not the source"
                    if theirs is None
                    else None
                )
                row.append(problem or difference(theirs, ours))
            rows.append(row)
    records.print_table(["file", "snugnet and LibRaw", "darktable", "RawTherapee"], rows)


if __name__ == "__main__":
    main()
