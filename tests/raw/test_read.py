import contextlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from cameras import chart, write_dng
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from snugnet import SnugnetError, develop
from snugnet.bayer.patterns import sample
from snugnet.raw.dump import unpack_mipi
from snugnet.raw.frame import Options
from snugnet.raw.read import read

MOSAIC = np.random.default_rng(0).integers(1024, size=(12, 20), dtype=np.uint16)
WRITERS = {
    "a.tif": lambda path: tifffile.imwrite(path, MOSAIC, byteorder=">", compression="lzw"),
    "a.TIFF": lambda path: tifffile.imwrite(path, np.stack([MOSAIC] * 3), photometric="rgb", planarconfig="separate"),
    "a.png": lambda path: Image.fromarray(MOSAIC).save(path),
    "rgb.png": lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack([MOSAIC] * 3))),
    "a.pgm": lambda path: path.write_bytes(b"P5\n# by a camera\n20 12\n1023\n" + MOSAIC.astype(">u2").tobytes()),
    "text.pgm": lambda path: path.write_text("P2 20 12 1023\n" + "\n".join(map(str, MOSAIC.ravel()))),
    "a.npy": lambda path: np.save(path, np.asfortranarray(MOSAIC.astype(int))),
    "a.fits": lambda path: fits.writeto(path, MOSAIC),
    "a.fz": lambda path: fits.CompImageHDU(MOSAIC).writeto(path),
}


def mosaics(path, **options):
    return np.array([exposure.mosaic for exposure in read(path, Options(**options))])


@pytest.mark.parametrize("name", WRITERS)
def test_plain_mosaics_are_read_as_told_and_never_guessed(name, tmp_path, caplog):
    WRITERS[name](tmp_path / name)
    (exposure,) = read(tmp_path / name, Options(pattern="GBRG"))
    np.testing.assert_array_equal(exposure.mosaic, MOSAIC)
    assert (exposure.pattern, exposure.white) == ("GBRG", 1023)
    assert "white balance estimated" in caplog.text
    with pytest.raises(SnugnetError, match="--pattern"):
        develop(tmp_path / name)


@pytest.mark.parametrize("name", [*WRITERS, "a.dng"])
def test_damage_never_escapes_as_another_error(name, tmp_path):
    path, rng = tmp_path / name, np.random.default_rng(0)
    WRITERS.get(name, write_dng)(path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    path.write_bytes(whole[: len(whole) // 2].tobytes())
    with pytest.raises(SnugnetError, match=r"truncated|damaged"):
        mosaics(path, pattern="RGGB")
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(min(len(whole), 400), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        with contextlib.suppress(SnugnetError):
            mosaics(path, pattern="RGGB")


def test_finished_pictures_and_pickles_are_refused(tmp_path):
    for name in ("a.png", "a.jpg", "a.tif"):
        Image.fromarray(chart()).save(tmp_path / name)
        with pytest.raises(SnugnetError, match="already demosaiced"):
            develop(tmp_path / name, pattern="RGGB")
    np.save(tmp_path / "a.npy", np.array([[print] * 2] * 2))
    with pytest.raises(SnugnetError, match="objects"):
        develop(tmp_path / "a.npy", pattern="RGGB")


def test_mipi_bit_order():
    assert unpack_mipi(np.uint8([[0, 0, 0, 0, 0xE4]]), 4, 10).tolist() == [[0, 1, 2, 3]]
    assert unpack_mipi(np.uint8([[0xAB, 0xCD, 0x21]]), 2, 12).tolist() == [[0xAB1, 0xCD2]]


@given(st.sampled_from([10, 12]), st.integers(2, 40), st.integers(0, 13), st.integers(1, 3))
def test_packed_frames_ignore_their_padding(tmp_path_factory, bits, width, padding, frames):
    rng, group, low = np.random.default_rng(width), {10: 4, 12: 2}[bits], bits - 8
    samples = rng.integers(2**bits, size=(frames * 4, -(-width // group), group))
    lows = ((samples % 2**low) << (low * np.arange(group))).sum(2, keepdims=True)
    rows = np.hstack(
        [np.dstack([samples >> low, lows]).reshape(frames * 4, -1), rng.integers(256, size=(frames * 4, padding))]
    )
    path = tmp_path_factory.mktemp("dump") / "a.raw"
    rows.astype(np.uint8).tofile(path)
    read_back = mosaics(path, size=(width, 4), bits=bits, packed=True, stride=rows.shape[1], pattern="RGGB")
    np.testing.assert_array_equal(read_back, samples.reshape(frames, 4, -1)[..., :width])


def test_dumps_in_either_byte_order_and_their_mistakes(tmp_path):
    path, told = tmp_path / "a.raw", {"size": (20, 12), "bits": 10, "pattern": "RGGB"}
    MOSAIC.astype(">u2").tofile(path)
    np.testing.assert_array_equal(mosaics(path, **told, big_endian=True), [MOSAIC])
    for change, cause in (({}, "--big-endian"), ({"size": (18, 12)}, "stride of 40"), ({"stride": 30}, "takes 40")):
        with pytest.raises(SnugnetError, match=cause):
            mosaics(path, **told | change)
    path.write_bytes(bytes(786_432))  # a length by which LibRaw would recognise a camera
    with pytest.raises(SnugnetError, match="size, bit depth and pattern"):
        develop(path)


@pytest.mark.parametrize("height", [64, 63])
def test_fits_row_order_and_offsets_give_the_same_colours(height, tmp_path):
    picture = chart()[:height].astype(np.uint16) * 257
    files = {
        "top-down": (sample(picture, "GRBG"), {"BAYERPAT": "GRBG"}),
        "bottom-up": (sample(picture, "GRBG")[::-1], {"BAYERPAT": "GRBG", "ROWORDER": "BOTTOM-UP"}),
        "offset": (sample(picture, "GRBG"), {"BAYERPAT": "gbrg ", "XBAYROFF": 1, "YBAYROFF": 3}),
    }
    for name, (data, header) in files.items():
        fits.writeto(tmp_path / f"{name}.fits", data, fits.Header(header))
        np.testing.assert_array_equal(develop(tmp_path / f"{name}.fits", linear=False)[:9, :9], chart()[:9, :9])


@pytest.mark.parametrize("imagej", [False, True])
def test_a_tiff_stack_is_read_whole_with_one_set_of_levels_or_not_at_all(imagej, tmp_path):
    path, stack = tmp_path / "a.tif", np.stack([MOSAIC // 4, MOSAIC * 4, MOSAIC, MOSAIC, MOSAIC])
    tifffile.imwrite(path, stack, imagej=imagej, truncate=imagej)
    np.testing.assert_array_equal(mosaics(path, pattern="RGGB"), stack)
    assert len({exposure.levels for exposure in read(path, Options(pattern="RGGB"))}) == 1
    with pytest.raises(SnugnetError, match="more than 10 bits"):
        mosaics(path, pattern="RGGB", bits=10)
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(SnugnetError, match="truncated"):
        next(read(path, Options(pattern="RGGB")))


def test_a_colour_fits_is_refused_even_with_its_old_pattern(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.stack([MOSAIC] * 3), fits.Header({"BAYERPAT": "RGGB"}))
    with pytest.raises(SnugnetError, match="already demosaiced"):
        develop(tmp_path / "a.fits")
