import shutil
import subprocess

import c_programs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snugnet
from snugnet.bayer import export
from snugnet.bayer.kernel.targets import TARGETS, host_target
from snugnet.bayer.patterns import OFFSETS, sample
from snugnet.bayer.scenes import scene
from snugnet.machine import cores
from snugnet.onnx_runtime import open_session

MOSAIC = sample(scene(3, 96).astype(np.uint16) * [7, 16, 11]).astype(np.uint16)[:75, :93]
LARGE = scene(4, 300)


def test_onnx_takes_any_even_size(cli, tmp_path):
    assert cli("export", "fast", "--to", "onnx", "-o", tmp_path / "m.onnx")[0] == 0
    session = open_session((tmp_path / "m.onnx").read_bytes())
    for height, width in ((32, 48), (90, 64)):
        mosaic = sample(scene(3, 96))[:height, :width]
        rgb = session.run(None, {"mosaic": mosaic[None, None] / np.float32(255)})[0][0].transpose(1, 2, 0)
        np.testing.assert_allclose((255 * rgb).clip(0, 255), snugnet.demosaic(mosaic, "RGGB", model="fast"), atol=1.5)
    assert "--force" in cli("export", "fast", "--to", "onnx", "-o", tmp_path / "m.onnx")[2]


@pytest.mark.parametrize("target", ["x86-64", "arm64"])
def test_the_c_example_matches_python(target, cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")  # exporting needs no compiler or archiver
        assert cli("export", "fast", "--to", "c", "--target", target, "-o", tmp_path)[0] == 0
    example = c_programs.build(tmp_path, "example.c", TARGETS[export.C_TARGETS[target]])
    made = subprocess.run([*example, "93", "75"], input=MOSAIC.tobytes(), capture_output=True, check=True)
    rgb = np.frombuffer(made.stdout, np.uint16).reshape(75, 93, 3)
    assert np.abs(rgb.astype(int) - snugnet.demosaic(MOSAIC, "RGGB", model="fast")).max() <= 1
    if target == "arm64":
        listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", tmp_path / "libsnugnet.a"], text=True)
        assert listing.count("smlal") > 100


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return c_programs.Driver(tmp_path_factory.mktemp("c"), snugnet.load_model("fast"), host_target())


@given(
    st.tuples(st.integers(2, 300), st.integers(2, 300)),
    st.sampled_from(list(OFFSETS)),
    st.sampled_from([(np.uint8, 1), (np.uint16, 16), (np.float32, 1 / 255), (np.float32, 300)]),
    st.fixed_dictionaries(
        {}, optional={"linear": st.booleans(), "gains": st.just((2, 1, 1.5)), "threads": st.integers(1, 5)}
    ),
    st.fixed_dictionaries({}, optional={"black": st.just(12), "white": st.just(200)}),
)
def test_c_estimates_what_python_does(driver, shape, pattern, kind, options, levels):
    dtype, scale = kind
    mosaic = (sample(LARGE * [0.5, 1, 0.7], pattern)[: shape[0], : shape[1]] * scale).astype(dtype)
    mosaic[: len(mosaic) // 3] = 0  # below any black level
    if dtype == np.float32:
        mosaic[len(mosaic) // 2, 0] = 1e5 * scale
    options = options | {name: level * scale for name, level in levels.items()}
    expected = snugnet.demosaic(mosaic, pattern, model="fast", **options).astype(float)
    np.testing.assert_allclose(driver(mosaic, pattern, **options), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"fail": "malloc"}, "SNUGNET_OUT_OF_MEMORY"),
        ({"black": 300, "white": 200}, "SNUGNET_BAD_ARGUMENT"),
        ({"black": np.nan}, "SNUGNET_BAD_ARGUMENT"),
        ({"gains": (1, 0, 1)}, "SNUGNET_BAD_ARGUMENT"),
        ({"mosaic": np.float32([[0, 1], [np.inf, 0]])}, "SNUGNET_NOT_FINITE"),
    ],
)
def test_c_returns_why_it_failed(driver, change, status):
    with pytest.raises(c_programs.StatusError, match=status):
        driver(**{"mosaic": MOSAIC, "pattern": "RGGB", **change})


def test_the_header_suits_cpp_and_still_finds_nan_under_fast_math(driver, tmp_path):
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    (tmp_path / "a.cpp").write_text("""#include "snugnet.h"
        int main() {
            float samples[4], rgb[12];
            snugnet_mosaic m{};
            m.samples = samples, m.type = SNUGNET_FLOAT32, m.width = m.height = 2;
            return fread(samples, 4, 4, stdin) == 4 && snugnet_demosaic(&m, rgb) == SNUGNET_NOT_FINITE ? 0 : 1;
        }""")
    options, folder = ["-std=c++20", "-O2", "-ffast-math", "-Wall", "-Wextra", "-Werror"], driver.command[0].parent
    subprocess.run(
        ["c++", *options, "-I", folder, "a.cpp", folder / "libsnugnet.a", "-lpthread"], cwd=tmp_path, check=True
    )
    assert subprocess.run(tmp_path / "a.out", input=np.float32([0, np.nan, 1, 1]).tobytes()).returncode == 0


def test_c_does_without_threads_that_cannot_start(driver):
    np.testing.assert_array_equal(driver(MOSAIC, "RGGB", threads=4, fail="threads"), driver(MOSAIC, "RGGB"))


def test_c_counts_the_cores_that_python_does(driver):
    assert int(subprocess.check_output(driver.command)) == cores()
