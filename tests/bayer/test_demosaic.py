import importlib.util
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import snugnet
from snugnet import SnugnetError, demosaic
from snugnet.bayer import kernel, protocols
from snugnet.bayer.curves import srgb_to_linear
from snugnet.bayer.levels import estimate_gains, survey
from snugnet.bayer.metrics import cpsnr
from snugnet.bayer.patterns import OFFSETS, sample, shifted
from snugnet.bayer.scenes import scene

PICTURE = scene(10**7, 128)
SENSOR = {"black": 512, "white": 16383, "gains": (2, 1, 1.5)}
patterns = st.sampled_from(list(OFFSETS))
dtypes = st.sampled_from([np.uint8, np.uint16, np.float32])
shapes = st.tuples(st.integers(2, 70), st.integers(2, 70))


@pytest.fixture(params=["kernel", "portable"], scope="class")
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "portable":
            patch.setattr(kernel, "is_available", lambda: False)
        yield


def noise(shape, dtype, seed=0):
    top = 3 if dtype == np.float32 else np.iinfo(dtype).max
    return (np.random.default_rng(seed).random(shape) * top).astype(dtype)


@pytest.mark.usefixtures("engine")
class TestOnBothEngines:
    @pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
    def test_measured_samples_are_unchanged_at_any_size(self, dtype):
        for seed, (shape, pattern) in enumerate(zip([(2, 2), (3, 2), (131, 257), (5, 2100)], OFFSETS, strict=True)):
            mosaic = noise(shape, dtype, seed)
            rgb = demosaic(mosaic, pattern, model="fast")
            assert (rgb.shape, rgb.dtype) == ((*shape, 3), dtype)
            np.testing.assert_array_equal(sample(rgb, pattern), mosaic)

    @pytest.mark.parametrize("pattern", OFFSETS)
    @pytest.mark.parametrize(
        "colour", [np.uint8([255, 0, 0]), np.uint16([65535, 3, 40001]), np.float32([7.5, 0.1, -0.01])]
    )
    def test_flat_colour_is_exact_to_the_corners(self, pattern, colour):
        field = np.tile(colour, (33, 47, 1))
        tolerance = 1e-4 * (colour.dtype.kind == "f" and not kernel.is_available())
        np.testing.assert_allclose(
            demosaic(sample(field, pattern), pattern, model="fast"), field, atol=tolerance, rtol=0
        )

    def test_a_hard_edge_does_not_wrap_around(self):
        edge = np.zeros((32, 64), np.uint8)
        edge[:, 31:] = 255
        rgb = demosaic(edge, "RGGB")
        assert rgb[:, :31].max() < 80
        assert rgb[:, 31:].min() > 175

    def test_a_ramp_has_no_seams(self):
        ramp = np.add.outer(np.arange(600) * 3, np.arange(2300) * 5).astype(np.uint16) + 2000
        error = demosaic(ramp, "GBRG", model="fast", white=16383, gains=(1, 1, 1)).astype(int) - ramp[..., None]
        assert np.abs(error[8:-8, 8:-8]).max() <= 6


@given(shapes, patterns, dtypes, st.integers(0, 9))
def test_the_engines_agree_to_the_last_row_and_column(shape, pattern, dtype, seed):
    scale = 1 / 255 if dtype == np.float32 else np.iinfo(dtype).max // 255
    mosaic = (sample(PICTURE[seed:, seed:], pattern)[: shape[0], : shape[1]].astype(dtype) * scale).astype(dtype)
    fused = demosaic(mosaic, pattern, model="fast")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "is_available", lambda: False)
        np.testing.assert_allclose(demosaic(mosaic, pattern, model="fast") / scale, fused / scale, atol=1.5)


@pytest.mark.parametrize("model", ["fast", "default", "best"])
def test_shipped_models_lose_nothing_to_fixed_point_and_beat_bilinear(model, monkeypatch):
    mosaic = sample(PICTURE)
    fused = cpsnr(PICTURE, demosaic(mosaic, "RGGB", model=model))
    monkeypatch.setattr(kernel, "is_available", lambda: False)
    assert fused == pytest.approx(cpsnr(PICTURE, demosaic(mosaic, "RGGB", model=model)), abs=0.05)
    assert fused > cpsnr(PICTURE, protocols.bilinear(mosaic, "RGGB")) + 4


@given(st.integers(0, 3), st.integers(0, 3))
def test_a_shifted_pattern_gives_the_same_picture(x, y):
    mosaic = sample(PICTURE)
    whole, cropped = demosaic(mosaic, "RGGB"), demosaic(mosaic[y:, x:], shifted("RGGB", x, y))
    np.testing.assert_array_equal(cropped[20:, 20:], whole[20 + y :, 20 + x :])


def test_threads_change_nothing():
    mosaic = noise((701, 1203), np.uint16)
    alone = demosaic(mosaic, "BGGR", threads=1)
    with ThreadPoolExecutor(4) as pool:
        for rgb in pool.map(lambda threads: demosaic(mosaic, "BGGR", threads=threads), (1, 2, 3, 7)):
            np.testing.assert_array_equal(rgb, alone)


def test_noise_around_black_keeps_its_mean():
    mosaic = np.random.default_rng(0).normal(512, 6, (256, 256)).round().astype(np.uint16)
    np.testing.assert_allclose(demosaic(mosaic, "RGGB", **SENSOR).mean((0, 1)), 512, atol=0.5)


def test_twelve_bits_with_no_options_come_out_as_well_as_with_them():
    light = srgb_to_linear(PICTURE / 255) / (2, 1, 1.5)
    mosaic = sample(4095 * light).round().astype(np.uint16)

    def error(**options):
        return np.sqrt(np.mean((np.sqrt(demosaic(mosaic, "RGGB", **options) / 4095) - np.sqrt(light)) ** 2))

    assert error() < 1.12 * error(white=4095, gains=(2, 1, 1.5))


@pytest.mark.parametrize("scale", [1, 300, 1e6])
def test_floats_work_on_any_scale(scale):
    mosaic = sample(PICTURE) / 255 * scale
    rgb = demosaic(mosaic, "RGGB", model="fast", linear=False)
    np.testing.assert_array_equal(sample(rgb), mosaic)
    assert cpsnr(PICTURE, rgb / scale * 255) == pytest.approx(
        cpsnr(PICTURE, demosaic(sample(PICTURE), "RGGB", model="fast")), abs=0.1
    )


def psnr_in_light(rgb, light, where):
    return -10 * np.log10(np.mean((np.sqrt(rgb[where].clip(0)) - np.sqrt(light[where])) ** 2))


@pytest.mark.usefixtures("engine")
class TestOnePartOfTheFrameDoesNotHarmTheRest:
    LIGHT = (srgb_to_linear(scene(10**7, 256) / 255) / (2, 1, 1.5)).clip(0)

    @pytest.mark.parametrize("options", [{"white": 1, "gains": (2, 1, 1.5)}, {"white": 1}, {}, {"linear": False}])
    @pytest.mark.parametrize("outlier", [1e4, -1e4, 1e29])
    def test_one_wild_float_changes_only_its_neighbours(self, options, outlier):
        mosaic = sample(self.LIGHT).astype(np.float32)
        expected = demosaic(mosaic, "RGGB", **options)
        mosaic[100, 100] = outlier
        rgb = demosaic(mosaic, "RGGB", **options)
        assert np.isfinite(rgb).all()
        rgb[84:116, 84:116] = expected[84:116, 84:116]
        np.testing.assert_array_equal(rgb, expected)

    @pytest.mark.parametrize("brighter", [3, 100, 1e6])
    def test_floats_far_above_white_are_as_good_as_the_rest(self, brighter):
        mosaic, options = sample(self.LIGHT).astype(np.float32), {"white": 1, "gains": (2, 1, 1.5)}
        plain = demosaic(mosaic, "RGGB", **options)
        mosaic[128:] *= brighter
        rgb = demosaic(mosaic, "RGGB", **options)
        np.testing.assert_array_equal(rgb[:112], plain[:112])
        bright = np.s_[144:]
        assert psnr_in_light(rgb / brighter, self.LIGHT, bright) > psnr_in_light(plain, self.LIGHT, bright) - 1

    def test_a_large_bright_region_does_not_set_the_estimated_white(self):
        mosaic = sample(self.LIGHT).astype(np.float32)
        plain = psnr_in_light(demosaic(mosaic, "RGGB"), self.LIGHT, np.s_[64:])
        mosaic[:48] *= 1e4
        assert psnr_in_light(demosaic(mosaic, "RGGB"), self.LIGHT, np.s_[64:]) > plain - 0.3

    @pytest.mark.parametrize(
        "colour",
        [(1, 0, 0), (0.6, 0.05, 0.02), (0.01, 0.1, 0.6), (0.6, 0.3, 0.3), (0.7, 0.1, 0.7), (1, 1, 1), (0.8, 0.8, 0.8)],
    )
    def test_a_coloured_or_clipped_band_does_not_sway_the_estimated_gains(self, colour):
        def score(light):
            rgb = demosaic(sample(4095 * light).round().astype(np.uint16), "RGGB", white=4095)
            return psnr_in_light(rgb / 4095, light, np.s_[-240:])

        light = 0.75 * self.LIGHT
        assert score(np.concatenate([np.tile(colour, (64, 256, 1)), light])) > score(light) - 0.3


def test_gains_come_from_the_stars_and_not_from_the_noise_between_them():
    rng, stars = np.random.default_rng(0), np.zeros((256, 256))
    stars[*rng.integers(256, size=(2, 30))] = rng.uniform(0.1, 3, 30)
    light = gaussian_filter(stars, 2)[..., None] / (2, 1, 1.6) + rng.normal(0, 1e-3, (256, 256, 3))
    np.testing.assert_allclose(estimate_gains(survey(sample(light), "RGGB", 0), 1), (2, 1, 1.6), rtol=0.15)


@pytest.mark.parametrize(("dtype", "top"), [(np.float16, 65504), (np.float32, 1e30), (np.float64, 1e30)])
def test_the_largest_floats_give_finite_results(dtype, top):
    mosaic = (np.random.default_rng(0).integers(2, size=(32, 32)) * top).astype(dtype)
    assert np.isfinite(demosaic(mosaic, "RGGB", model="fast")).all()


def test_highlights_do_not_depend_on_the_threads():
    mosaic = noise((401, 701), np.float32) ** 12
    np.testing.assert_array_equal(*(demosaic(mosaic, "GBRG", white=1e4, threads=threads) for threads in (1, 3)))


def test_memory_layouts_and_out():
    mosaic = noise((40, 60), np.uint16)
    expected = demosaic(mosaic, "RGGB")
    for same in (
        np.asfortranarray(mosaic),
        mosaic.astype(">u2"),
        mosaic[::-1].copy()[::-1],
        np.pad(mosaic, 3)[3:-3, 3:-3],
    ):
        np.testing.assert_array_equal(demosaic(same, "rggb"), expected)
    out = np.empty_like(expected)
    assert demosaic(mosaic, "RGGB", out=out) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pattern": "RGBG"}, "not a Bayer pattern"),
        ({"mosaic": np.zeros((4, 4, 3), np.uint8)}, "H x W"),
        ({"mosaic": np.zeros((1, 8), np.uint8)}, "2 x 2"),
        ({"mosaic": np.zeros((4, 4), np.int32)}, "int32"),
        ({"mosaic": np.float32([[0, 1], [np.nan, 0]])}, "nan at row 1, column 0"),
        ({"mosaic": np.broadcast_to(np.uint8(0), (30_000, 30_000))}, "limit"),
        ({"mosaic": np.float64([[0, 1e39], [0, 0]])}, r"1e\+39 at row 0, column 1"),
        ({"black": 300, "white": 200}, "above black"),
        ({"gains": (1, 0, 1)}, "positive"),
        ({"gains": (1, 1, 1, 1)}, "three"),
        ({"model": "defualt"}, "Did you mean 'default'"),
        ({"threads": 0}, "threads"),
        ({"out": np.zeros((4, 4, 3))}, "out must be"),
    ],
)
def test_bad_input_is_refused_by_cause(change, cause):
    with pytest.raises(SnugnetError, match=cause):
        demosaic(**{"mosaic": np.zeros((4, 4), np.uint8), "pattern": "RGGB", **change})


def test_our_protocols_score_as_the_reference_script_does(shared):
    spec = importlib.util.spec_from_file_location("score", shared / "score.py")
    spec.loader.exec_module(score := importlib.util.module_from_spec(spec))
    truth = score.pictures(shared / "data" / "validation")[0]
    for name in ("textbook", "sensor"):
        ours = cpsnr(truth, getattr(protocols, name)(truth)(snugnet.demosaic))
        assert ours == pytest.approx(getattr(score, name)(snugnet.demosaic, [truth]), abs=0.02)


def test_a_heavy_network_is_not_cut_into_bands_that_are_mostly_margin():
    from snugnet.bayer.demosaic import _bands
    from snugnet.bayer.model import Model
    from snugnet.bayer.paper import PaperArchitecture

    heavy = Model(PaperArchitecture("dmcnn-vd", 64, 20), {}, {})
    assert min(band.stop - band.start for band in _bands((4000, 6000), heavy, 2)) > 256
