import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from cameras import QUADRANTS, chart, quadrants_of, record, write_dng
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from snugnet import SnugnetError, develop
from snugnet.bayer.curves import linear_to_srgb, srgb_to_linear
from snugnet.bayer.patterns import OFFSETS
from snugnet.raw.png import write_png

LIGHT = srgb_to_linear(chart() / 255)


@pytest.mark.parametrize("pattern", OFFSETS)
def test_a_dng_develops_to_its_true_colours(pattern, tmp_path):
    path = write_dng(tmp_path / "é.dng", pattern=pattern)
    for depth in (8, 16):
        np.testing.assert_allclose(quadrants_of(develop(path, depth=depth)), QUADRANTS, atol=1)


@pytest.mark.parametrize(("top", "left"), [(0, 0), (1, 0), (0, 1), (3, 5)])
def test_an_odd_active_area_and_four_black_levels(top, left, tmp_path):
    black = (500, 620, 700, 560)
    mosaic = np.pad(record(LIGHT, black=black), ((top, 0), (left, 0)))
    path = write_dng(tmp_path / "a.dng", mosaic, black=black, tags=[(50829, "I", 4, (top, left, *mosaic.shape))])
    picture = develop(path)
    np.testing.assert_allclose(quadrants_of(picture), QUADRANTS, atol=1)
    assert np.ptp(picture[-12:, -12:]) <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_picture_comes_out_upright(orientation, tmp_path):
    path = write_dng(tmp_path / "a.dng", record(LIGHT)[:-1], tags=[(274, "H", 1, orientation)])
    stored = Image.fromarray(chart()[:-1])
    stored.getexif()[274] = orientation
    upright, picture = np.asarray(ImageOps.exif_transpose(stored)), develop(path)
    assert picture.shape == upright.shape
    np.testing.assert_allclose(quadrants_of(picture), quadrants_of(upright), atol=1)


@pytest.mark.parametrize("clip", [16383, 14000])
def test_clipped_highlights_are_white_and_hold_no_black(clip, tmp_path):
    radius = np.hypot(*np.mgrid[-64:64, -64:64])
    for bright, is_inside in ((radius < 40, radius < 36), (np.sin(radius**2 / 150) > 0, np.sin(radius**2 / 150) > 0.8)):
        light = np.where(bright, 6.0, 0.3)[..., None].repeat(3, 2)
        picture = develop(write_dng(tmp_path / "a.dng", record(light, clip=clip)))
        assert picture.max(2).min() > 90
        assert np.quantile(picture[is_inside].min(1), 0.01) >= 235


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"pattern": "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"}, "X-Trans"),
        ({"pattern": "RRGGRRGGGGBBGGBB"}, "Quad Bayer"),
        ({"pattern": "CYGM"}, "CYGM"),
        ({"pattern": "GGGG"}, "monochrome"),
        ({"mosaic": np.zeros((64, 64, 3), np.uint16), "photometric": 34892}, "already demosaiced"),
    ],
)
def test_other_sensors_are_refused_by_name(settings, name, tmp_path):
    with pytest.raises(SnugnetError, match=name):
        develop(write_dng(tmp_path / "a.dng", **{"mosaic": record(LIGHT), **settings}))


def test_truncated_empty_missing_and_oversized_files(tmp_path):
    path = write_dng(tmp_path / "a.dng")
    whole = path.read_bytes()
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(60_000)
    for content, cause in (
        (path.read_bytes(), "limit"),
        (whole[:-100], "truncated"),
        (whole[:30], "truncated"),
        (b"", "empty"),
    ):
        path.write_bytes(content)
        with pytest.raises(SnugnetError, match=cause):
            develop(path)
    with pytest.raises(SnugnetError, match="No such file"):
        develop(tmp_path / "b.dng")


@pytest.mark.parametrize("name", ["Canon_PowerShot_S40_CRW_0119.CRW", "Kodak_DC120_P003911.KDC", "colorchart.dng"])
def test_real_files_agree_with_libraw_and_are_refused_when_cut_short(name, shared, tmp_path):
    path = shared / "data" / "raw" / name
    with rawpy.imread(str(path)) as raw:
        light = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
        )
    ours, theirs = develop(path), (255 * linear_to_srgb(light / 65535)).round().astype(np.uint8)
    assert ours.shape == theirs.shape
    small = [np.asarray(Image.fromarray(picture).reduce(24), int) for picture in (ours, theirs)]
    assert np.abs(small[0] - small[1]).mean() < 1.5
    (tmp_path / name).write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(SnugnetError, match="truncated"):
        develop(tmp_path / name)


@given(st.integers(1, 40), st.integers(1, 9))
def test_libpng_reads_back_every_value(tmp_path_factory, height, width):
    rgb = np.random.default_rng(height).integers(2**16, size=(width, height, 3), dtype=np.uint16).swapaxes(0, 1)
    write_png(path := tmp_path_factory.mktemp("png") / "a.png", rgb, Image.Exif().tobytes()[6:])
    np.testing.assert_array_equal(imagecodecs.png_decode(path.read_bytes()), rgb)
