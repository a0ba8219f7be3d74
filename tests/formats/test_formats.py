"""What each released format stored must open in every later version. Add folders here; never change one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import snugnet

VERSIONS = [path for path in Path(__file__).parent.iterdir() if path.name.isdigit()]
MOSAIC = (np.arange(36).reshape(6, 6) ** 2 % 200 + 20).astype(np.uint8)
PROBLEM = {
    "space": {"n": snugnet.Int(1, 9), "rate": snugnet.Float(0.01, 1, log=True), "kind": snugnet.Choice(["a", None])},
    "cost": lambda config: {"size": config["n"]},
    "minimize": "size",
    "start": {"n": 9, "rate": 0.1, "kind": "a"},
    "max_drop": {"accuracy": 1},
}


def evaluate(config, seed):
    (snugnet.current_trial().folder / "weights").write_text(str(config["n"]))
    return {"accuracy": 95 - 6 / config["n"] + seed % 3 / 100}


def outputs(folder):
    made = {name: snugnet.demosaic(MOSAIC, "RGGB", model=folder / f"{name}.snug") for name in ("edge", "paper")}
    logits = snugnet.load_classifier(folder / "resnet.snug")(torch.linspace(0, 1, 768).view(1, 3, 16, 16))
    return {name: array.ravel().tolist() for name, array in (made | {"resnet": 1000 * logits}).items()}


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_models_give_what_they_gave(stored):
    expected = json.loads((stored / "outputs.json").read_text())
    for name, values in outputs(stored).items():
        np.testing.assert_allclose(values, expected[name], atol=1)


def test_a_run_opens_whole_and_goes_on(stored):
    result = snugnet.search(pytest.fail, **PROBLEM, budget=8, out=stored / "run")
    assert [int((trial.folder / "weights").read_text()) for trial in result.trials] == [
        trial.config["n"] for trial in result.trials
    ]
    longer = snugnet.search(evaluate, **PROBLEM, budget=10, out=stored / "run")
    assert (len(result.trials), len(longer.trials)) == (8, 10)


def test_a_demosaicing_run_is_reported_and_trained(stored, cli, monkeypatch):
    from snugnet.tasks.demosaic import data, task

    monkeypatch.setattr(task, "load_pictures", lambda path, scenes: data.load_pictures(path, 1))
    assert cli("report", stored / "demosaic")[0] == 0
    assert all(word in (stored / "demosaic/report.html").read_text() for word in ("dmcnn-vd-1", "learning rate"))
    assert "learning_rate" in cli("train", stored / "demosaic", "--steps", 1, "-o", stored / "m.snug")[2]


def test_a_classifier_run_is_reported_and_its_network_is_trained(stored, cli, monkeypatch):
    monkeypatch.chdir(stored)  # the run names its pictures by a relative path
    assert cli("report", "classify")[0] == 0
    assert cli("train", "classify", "--trial", 1, "--steps", 1, "-o", "m.snug")[0] == 0
    searched, trained = (snugnet.load_classifier(path).shape for path in ("classify/trials/1/model.snug", "m.snug"))
    assert searched.inner
    assert trained == searched
