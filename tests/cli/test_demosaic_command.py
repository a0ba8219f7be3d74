import dataclasses
import errno
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from astropy.io import fits
from cameras import QUADRANTS, quadrants_of, write_dng
from PIL import Image

import snugnet
from snugnet.bayer.curves import linear_to_srgb
from snugnet.bayer.patterns import sample
from snugnet.raw.write import FORMATS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dng("a.dng")


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("arguments", [["b.tif"], ["b.TIFF", "--compress"], ["b.png"], ["b.jpg"]])
def test_developed_files_are_tagged_and_keep_their_exif(arguments, cli):
    assert cli("demosaic", "a.dng", "-o", *arguments)[0] == 0
    with Image.open(arguments[0]) as image:
        assert "icc_profile" in image.info or "srgb" in image.info
        exif = image.getexif()
        assert (exif[272], exif[315].encode("latin-1").decode(), exif.get_ifd(0x8769)[33434]) == (
            "Pinhole",
            "Zoë",
            1 / 250,
        )
        np.testing.assert_allclose(quadrants_of(np.asarray(image)), QUADRANTS, atol=2)
    if image.format != "JPEG":
        np.testing.assert_array_equal(imagecodecs.imread(arguments[0]), snugnet.develop("a.dng", depth=16))


def test_undeveloped_files_keep_the_measured_samples(cli):
    for arguments in (["b.tif", "--format", "linear-tiff"], ["b.npy"], ["b.fits"]):
        assert cli("demosaic", "a.dng", "-o", *arguments)[0] == 0
    for rgb in (tifffile.imread("b.tif"), np.load("b.npy"), np.moveaxis(fits.getdata("b.fits"), 0, 2)):
        np.testing.assert_array_equal(sample(rgb), tifffile.imread("a.dng"))


def test_a_linear_dng_renders_like_its_source(cli):
    assert cli("demosaic", "a.dng", "-o", "b.dng")[0] == 0
    with rawpy.imread("b.dng") as raw:
        light = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
        )
    np.testing.assert_allclose(
        quadrants_of((255 * linear_to_srgb(light / 65535)).round().astype(np.uint8)), QUADRANTS, atol=1
    )
    with tifffile.TiffFile("b.dng") as tiff:
        assert tiff.pages[0].tags["CalibrationIlluminant1"].value == 21


def test_fits_keeps_its_header_and_row_order(cli):
    mosaic = tifffile.imread("a.dng")
    fits.writeto("a.fits", mosaic[::-1], fits.Header({"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP", "EXPTIME": 30}))
    assert cli("demosaic", "a.fits", "-o", "b.fits")[0] == 0
    planes, header = fits.getdata("b.fits", header=True)
    np.testing.assert_array_equal(sample(np.moveaxis(planes, 0, 2)[::-1]), mosaic)
    assert (header["EXPTIME"], "BAYERPAT" in header) == (30, False)


def test_one_bad_file_does_not_stop_a_folder(cli, tmp_path):
    (tmp_path / "in" / "day 2").mkdir(parents=True)
    for name in ("x.dng", "x.NEF", "day 2/x.dng"):
        write_dng(tmp_path / "in" / name)
    for name in ("bad.cr2", "notes.txt", "._x.dng"):
        (tmp_path / "in" / name).write_bytes(b"junk" * 99)
    status, _, messages = cli("demosaic", "in", "in/x.dng", "-o", "out", "--format", "jpeg")
    assert files(tmp_path / "out") == ["day 2/x.jpg", "x.NEF.jpg", "x.dng.jpg"]
    assert (status, "bad.cr2" in messages, "1 of 4" in messages) == (1, True, True)


def test_nothing_is_overwritten_by_accident(cli, tmp_path):
    (tmp_path / "b.tif").write_text("mine")
    (tmp_path / "other").mkdir()
    before = write_dng(tmp_path / "other" / "a.dng").read_bytes()
    for arguments, cause in (
        (["a.dng", "-o", "b.tif"], "--force"),
        (["a.dng", "-o", "other/../a.dng", "--force"], "is an input"),
        (["a.dng", "other/a.dng", "-o", "out"], "both"),
        (["a.dng", "other/a.dng", "-o", "c.tif"], "Give a folder"),
        (["a.dng", "-o", "c.webp"], "snugnet writes"),
    ):
        status, _, messages = cli("demosaic", *arguments)
        assert (status, cause in messages) == (1, True)
    assert files(tmp_path) == ["a.dng", "b.tif", "other/a.dng"]
    assert ((tmp_path / "b.tif").read_text(), (tmp_path / "a.dng").read_bytes()) == ("mine", before)
    assert cli("demosaic", "a.dng", "-o", "b.tif", "--force")[0] == 0


def test_a_full_disk_leaves_no_half_file(cli, tmp_path, monkeypatch):
    def fill(path, *_):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(FORMATS, "tiff", dataclasses.replace(FORMATS["tiff"], write=fill))
    status, _, messages = cli("demosaic", "a.dng", "-o", "b.tif")
    assert (status, "No space left" in messages, files(tmp_path)) == (1, True, ["a.dng"])


def test_each_frame_of_a_dump_gets_its_own_file(cli, tmp_path):
    np.arange(3, dtype=np.uint16).repeat(48).tofile("v.raw")
    assert cli("demosaic", "v.raw", "-o", "out/v.npy", "--size", "8x6", "--bits", "10", "--pattern", "bggr")[0] == 0
    assert [np.load(tmp_path / "out" / name).mean() for name in files(tmp_path / "out")] == [0, 1, 2]


def test_only_the_kernel_that_a_file_needs_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("SNUGNET_CACHE", str(tmp_path / "cache"))
    Image.new("L", (32, 32), 100).save("a.png")
    arguments = ["demosaic", "a.png", "--pattern", "RGGB", "--gamma", "--model", "fast", "-o", "b.png"]
    subprocess.run([sys.executable, "-m", "snugnet", *arguments], check=True)
    assert len(list(tmp_path.glob("cache/*.kernel"))) == 1
