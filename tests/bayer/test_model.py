import json

import numpy as np
import pytest
import safetensors.numpy

import snugnet
from snugnet import SnugnetError
from snugnet.bayer import metrics
from snugnet.bayer.kernel.fixed_point import quantise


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


def test_artefact_measures_tell_zipper_from_false_colour():
    grey = np.full((40, 40, 3), 120)
    artefacts = metrics.Artefacts(grey)
    assert artefacts(grey) == {"zipper": 0, "false_colour": 0}
    assert artefacts(grey + np.array([20, 0, 0])) == {"zipper": 0, "false_colour": 100}
    assert artefacts(grey + 20 * (np.arange(40) % 2)[:, None]) == {"zipper": 100, "false_colour": 0}
    assert metrics.cpsnr(grey, grey + 1) == pytest.approx(48.13, abs=0.01)
