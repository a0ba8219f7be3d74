import functools
import json
import shlex
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import snugnet
from snugnet.bayer.architecture import Architecture
from snugnet.bayer.metrics import cpsnr
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.tasks.demosaic import recipe, task
from snugnet.tasks.demosaic.data import load_pictures
from snugnet.tasks.demosaic.network import EdgeNetwork
from snugnet.tasks.latency import LatencyPredictor
from snugnet.training import loop

SMALL = Architecture(1, 4, 4, 0)
train = functools.partial(recipe.train, **task.EdgeTask(None, 1).rates)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(task, "load_pictures", lambda path, scenes: load_pictures(path, 1))
    pictures = tmp_path / "pictures"
    (pictures / "trip").mkdir(parents=True)
    Image.fromarray(scene(1, 101)).save(pictures / "a.JPG")
    Image.fromarray(scene(2, 96)).convert("RGBA").save(pictures / "trip" / "b.png")
    Image.fromarray(scene(3, 96)[..., 1].astype(np.uint16) * 257).save(pictures / "grey16.tif")
    Image.new("RGB", (20, 20)).save(pictures / "icon.png")
    (pictures / "broken.webp").write_text("no")
    (pictures / "Thumbs.db").write_text("no")
    return pictures


def test_folders_as_people_keep_them(folder, caplog):
    pictures = load_pictures(folder, 0)
    assert (len(pictures.held_out), len(pictures.tiles)) == (1, 2)
    assert all(np.array_equal(load_pictures(folder, n).held_out, pictures.held_out) for n in (1, 2, 3))
    assert all(20 < picture.mean() < 235 for picture in [*pictures.tiles, *pictures.held_out])
    assert [name in caplog.text for name in ("icon.png", "broken.webp", "Thumbs")] == [True, True, False]


def test_search_train_and_use(folder, cli, tmp_path):
    run, model = tmp_path / "run", tmp_path / "model.snug"
    status, output, messages = cli(
        "search", "demosaic", folder, "--max-macs", 260, "--steps", 2, "--budget", 2, "--out", run
    )
    assert (status, "pick" in output, "snugnet train" in messages) == (0, True, True)
    assert "data:image/png" in (run / "report.html").read_text()
    assert "different search" in cli("search", "demosaic", folder, "--max-macs", 260, "--steps", 3, "--out", run)[2]
    assert cli("train", run, "-o", model, "--steps", 150)[0] == 0
    assert "--force" in cli("train", run, "-o", model)[2]
    status, output, _ = cli("evaluate", folder, "--model", model, "--json", "--crops", tmp_path / "crops.png")
    bilinear, trained = (row["cpsnr"] for row in json.loads(output) if row["protocol"] == "textbook")
    assert trained > bilinear + 4
    assert Image.open(tmp_path / "crops.png").width > 600


def test_a_bad_folder_gets_one_line(cli, tmp_path):
    status, _, messages = cli("search", "demosaic", tmp_path, "--out", tmp_path / "run")
    assert (status, messages.count("\n"), "no pictures" in messages) == (1, 1, True)


def test_a_dry_run_lists_costs_and_the_users_board_can_time_them(cli, tmp_path):
    board = "import os, sys, json; print(json.dumps(dict(latency=os.path.getsize(sys.argv[1]) / 1000)))"
    command = shlex.join([sys.executable, "-S", "-c", board]) + " {model}"
    listed = json.loads(cli("search", "demosaic", "--dry-run", "--json", "--measure", command, "--max-latency", 30)[1])
    assert listed[0]["params"] == SMALL.params
    assert 3000 < max(entry["params"] for entry in listed if entry["within_limits"]) < 8000


def test_the_latency_predictor_learns_from_every_timing_and_resumes(tmp_path):
    times = iter([30, 60, 40, 50])  # the probes were timed on a busy machine
    predictor = LatencyPredictor(
        lambda config: [config["n"]], lambda _: next(times), [{"n": 1}, {"n": 2}], tmp_path / "t"
    )
    assert predictor.predict({"n": 3}) == pytest.approx(90)
    assert [predictor.measure({"n": 4}), predictor.measure({"n": 5})] == [40, 50]
    resumed = LatencyPredictor(lambda config: [config["n"]], pytest.fail, [{"n": 1}, {"n": 2}], tmp_path / "t")
    assert resumed.predict({"n": 3}) == predictor.predict({"n": 3}) == pytest.approx(30)


def test_an_interrupted_training_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    def interrupt(step):
        if step == 23:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    pictures, checkpoint = load_pictures(None, 1), tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        train(SMALL, pictures, 30, 0, checkpoint=checkpoint, on_step=interrupt)
    steps = []
    resumed = train(SMALL, pictures, 30, 0, checkpoint=checkpoint, on_step=steps.append)
    assert steps[0] == 24
    torch.testing.assert_close(resumed.state_dict(), train(SMALL, pictures, 30, 0).state_dict())


def test_a_deep_network_trained_in_bfloat16_runs_on_the_kernel_as_in_torch(monkeypatch):
    monkeypatch.setattr(loop, "prefers_bfloat16", lambda _: True)
    model = train(Architecture(2, 6, 4, 2), load_pictures(None, 1), 4, 0).to_model()
    truth, network = scene(7, 64), EdgeNetwork(model.edge)
    network.weights.load_state_dict({name: torch.tensor(weight) for name, weight in model.weights.items()})
    reference, fused = network.demosaic(sample(truth)), snugnet.demosaic(sample(truth), "RGGB", model=model)
    np.testing.assert_allclose(fused, reference.clip(0, 255), atol=1)
    assert cpsnr(truth, fused) == pytest.approx(cpsnr(truth, reference), abs=0.05)
