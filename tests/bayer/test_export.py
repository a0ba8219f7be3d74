import platform
import shutil
import subprocess

import numpy as np
import pytest

import snugnet
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.onnx_runtime import open_session

MOSAIC = sample(scene(3, 96).astype(np.uint16) * [7, 16, 11]).astype(np.uint16)[:75, :93]
TOOLS = {"x86-64": ("cc",), "arm64": ("aarch64-linux-gnu-gcc", "qemu-aarch64")}


def test_onnx_takes_any_even_size(cli, tmp_path):
    assert cli("export", "fast", "--to", "onnx", "-o", tmp_path / "m.onnx")[0] == 0
    session = open_session((tmp_path / "m.onnx").read_bytes())
    for height, width in ((32, 48), (90, 64)):
        mosaic = sample(scene(3, 96))[:height, :width]
        rgb = session.run(None, {"mosaic": mosaic[None, None] / np.float32(255)})[0][0].transpose(1, 2, 0)
        np.testing.assert_allclose((255 * rgb).clip(0, 255), snugnet.demosaic(mosaic, "RGGB", model="fast"), atol=1.5)
    assert "--force" in cli("export", "fast", "--to", "onnx", "-o", tmp_path / "m.onnx")[2]


@pytest.mark.parametrize("target", TOOLS)
def test_the_c_library_matches_python(target, cli, tmp_path):
    compiler, *emulator = TOOLS[target]
    if platform.machine() != "x86_64" or not all(map(shutil.which, TOOLS[target])):
        pytest.skip(f"needs {TOOLS[target]} on x86-64")
    assert cli("export", "fast", "--to", "c", "--target", target, "-o", tmp_path)[0] == 0
    build = [
        compiler,
        "-O2",
        "-Wall",
        "-Werror",
        "-static",
        "example.c",
        "libsnugnet.a",
        "-lpthread",
        "-ldl",
        "-lm",
        "-o",
        "example",
    ]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    made = subprocess.run(
        [*emulator, tmp_path / "example", "93", "75"], input=MOSAIC.tobytes(), capture_output=True, check=True
    )
    rgb = np.frombuffer(made.stdout, np.uint16).reshape(75, 93, 3)
    assert np.abs(rgb.astype(int) - snugnet.demosaic(MOSAIC, "RGGB", model="fast")).max() <= 1
    if target == "arm64":
        listing = subprocess.run(
            ["aarch64-linux-gnu-objdump", "-d", tmp_path / "libsnugnet.a"], capture_output=True, text=True
        )
        assert listing.stdout.count("smlal") > 100
