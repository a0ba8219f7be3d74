import json
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import snugnet
from snugnet import SnugnetError
from snugnet.bayer import kernel, metrics, schedule
from snugnet.bayer.architecture import Architecture
from snugnet.bayer.fixed_point import quantise
from snugnet.bayer.model import Model


def test_a_model_file_survives_a_round_trip(tmp_path):
    model = snugnet.load_model("default")
    model.save(tmp_path / "copy.snug")
    copy = snugnet.load_model(tmp_path / "copy.snug")
    assert copy.params == sum(weight.size for weight in copy.weights.values()) == model.params
    np.testing.assert_array_equal(quantise(copy).weights, quantise(model).weights)


def test_damaged_foreign_and_later_files_are_refused(tmp_path):
    snugnet.load_model("fast").save(tmp_path / "whole")
    tensors = {"x": np.zeros(1)}
    files = {
        "damaged": [
            b"",
            (tmp_path / "whole").read_bytes()[:-9],
            b"\x80\x04pickle" * 9,
            safetensors.numpy.save(tensors),
        ],
        "later snugnet": [safetensors.numpy.save(tensors, {"snugnet": json.dumps({"format": 2})})],
    }
    for cause, contents in files.items():
        for content in contents:
            (tmp_path / "bad").write_bytes(content)
            with pytest.raises(SnugnetError, match=cause):
                snugnet.load_model(tmp_path / "bad")


@given(st.integers(1, 3), st.integers(2, 16), st.integers(0, 1), st.floats(-4, 3), st.integers(0, 99))
def test_no_input_can_overflow_a_sum(stages, pairs, depth, log_scale, seed):
    architecture, rng = Architecture(stages, 2 * pairs, 2 * pairs, depth), np.random.default_rng(seed)
    weights = {layer.name: rng.standard_t(3, layer.weight_shape) * 10**log_scale for layer in architecture.layers}
    ranges = {layer.name: 10 ** rng.uniform(-2, 2, layer.channels) for layer in architecture.layers}
    remaining = np.abs(quantise(Model(architecture, weights, ranges)).weights.astype(int))
    for layer in architecture.layers:
        by_term = 0
        for channels in layer.sources.values():
            own, remaining = np.split(remaining, [12 * channels * layer.channels])
            by_term += own.reshape(layer.channels, 4, -1).sum(2)
        assert 2**15 * max(by_term[:, :3].sum(1).max(), by_term[:, 1:].sum(1).max()) < 2**31


def test_the_schedule_for_wider_vectors_gives_the_same_result(monkeypatch, tmp_path):
    """It runs AVX-512's blocking on any processor."""

    class Wide:
        arch = None

        def natural_vector_size(self, _):
            return 16

    mosaic = np.random.default_rng(0).integers(256, size=(37, 2201), dtype=np.uint8)
    expected = snugnet.demosaic(mosaic, "BGGR", model="fast").astype(int)
    monkeypatch.setenv("SNUGNET_CACHE", str(tmp_path))
    monkeypatch.setattr(schedule, "schedule", lambda pipeline, _, real=schedule.schedule: real(pipeline, Wide()))
    monkeypatch.setattr(kernel, "_load", kernel._load.__wrapped__)
    assert np.abs(snugnet.demosaic(mosaic, "BGGR", model="fast") - expected).max() <= 1


def test_the_cache_survives_races_and_damage_and_need_not_be_writable(tmp_path):
    program = (
        "import sys, numpy, snugnet; print(snugnet.demosaic(numpy.eye(4, dtype='u1'), 'RGGB', model='fast').shape,"
        "[name for name in ('halide', 'torch', 'scipy', 'optuna') if name in sys.modules])"
    )

    def run(*caches):
        environments = [os.environ | {"SNUGNET_CACHE": str(cache)} for cache in caches]
        started = [
            subprocess.Popen([sys.executable, "-c", program], env=e, stdout=subprocess.PIPE, text=True)
            for e in environments
        ]
        return {process.communicate()[0].strip() for process in started}

    assert run(tmp_path, tmp_path) <= {"(4, 4, 3) ['halide']", "(4, 4, 3) []"}
    assert run(tmp_path) == {"(4, 4, 3) []"}
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run(tmp_path, cached / "not a folder") == {"(4, 4, 3) ['halide']"}


def test_artefact_measures_tell_zipper_from_false_colour():
    grey = np.full((40, 40, 3), 120)
    artefacts = metrics.Artefacts(grey)
    assert artefacts(grey) == {"zipper": 0, "false_colour": 0}
    assert artefacts(grey + np.array([20, 0, 0])) == {"zipper": 0, "false_colour": 100}
    assert artefacts(grey + 20 * (np.arange(40) % 2)[:, None]) == {"zipper": 100, "false_colour": 0}
    assert metrics.cpsnr(grey, grey + 1) == pytest.approx(48.13, abs=0.01)
