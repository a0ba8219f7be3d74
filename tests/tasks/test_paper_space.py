import json

import numpy as np
import pytest
import torch
from PIL import Image

import snugnet
from snugnet.bayer.paper import PaperArchitecture
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.tasks.demosaic import paper_recipe
from snugnet.tasks.demosaic.data import load_pictures

TABLE_1 = {
    ("dmcnn-vd", 64, 20): 710_275,
    ("dmcnn-vd", 64, 14): 487_171,  # the row labelled 15
    ("dmcnn-vd", 64, 10): 338_435,
    ("separable", 256, 3, 2): 420_879,
    ("separable", 128, 7, 2): 252_431,
    ("separable", 128, 5, 2): 182_287,
    ("dmcnn",): 44_291,
}


@pytest.mark.parametrize(("sizes", "count"), TABLE_1.items())
def test_table_1s_counts_are_those_of_the_built_networks(sizes, count):
    architecture = PaperArchitecture(*sizes)
    network = paper_recipe.PaperNetwork(architecture)
    assert sum(t.numel() for t in network.state_dict().values() if t.is_floating_point()) == count
    assert architecture.paper_count == count
    counted = snugnet.count_cost(network, (1, 3, 8, 8))
    assert counted == {"params": architecture.params, "macs": 64 * architecture.macs_per_pixel}


def test_a_dry_run_lists_120_candidates_and_the_baselines(cli):
    listed = json.loads(cli("search", "demosaic", "--space", "paper", "--dry-run", "--json")[1])
    assert len({str(entry["config"]) for entry in listed if not entry["baseline"]}) == 120
    assert [entry["paper_count"] for entry in listed if entry["baseline"]] == [44_291, 710_275]
    assert "dmcnn-vd-N" in cli("search", "demosaic", "--space", "paper", "--dry-run", "--baseline", "vd")[2]


@pytest.mark.parametrize("sizes", [("separable", 16, 3, 2), ("standard", 16, 3, 1), ("dmcnn",), ("dmcnn-vd", 8, 3)])
def test_a_trained_network_runs_through_demosaic_as_in_torch(sizes):
    rates = {"schedule": "cosine", "learning_rate": 0.01, "l2": 1e-8}
    network = paper_recipe.train(PaperArchitecture(*sizes), load_pictures(None, 1), 5, 0, **rates)
    truth = np.tile(scene(4, 96), (1, 4, 1))  # wider than a tile
    with torch.no_grad():
        made = network(paper_recipe.zero_filled(torch.from_numpy(truth).permute(2, 0, 1)[None] / 255))
    measured = paper_recipe.zero_filled(torch.ones(1, 3, *truth.shape[:2]))[0].permute(1, 2, 0).bool().numpy()
    expected = np.where(measured, truth, (255 * made[0].permute(1, 2, 0).numpy()).clip(0, 255))
    ours = snugnet.demosaic(sample(truth), "RGGB", model=network.to_model())
    np.testing.assert_allclose(ours[8:-8, 8:-8], expected[8:-8, 8:-8], atol=1)


def test_search_tune_train_and_export(cli, tmp_path):
    for seed, name in enumerate(["photos/a.png", "photos/b.png", "test/c.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(scene(seed, 96)).save(tmp_path / name)
    run, model = tmp_path / "photos/run", tmp_path / "model.snug"
    search = ["search", "demosaic", tmp_path / "photos", "--space", "paper", "--max-params", 3100, "--steps", 3]
    search += ["--size", "32x32", "--baseline", "dmcnn-vd-2", "--budget", 4, "--out", run, "--json", "--test"]
    assert "shares pictures" in cli(*search, tmp_path)[2]
    found = json.loads(cli(*search, tmp_path / "test")[1])
    assert found["comparison"]["baselines"] == ["dmcnn-vd-2"]
    assert all({"latency", "test test", "macs"} <= row.keys() for row in found["comparison"]["rows"].values())

    Image.fromarray(scene(9, 96)).save(tmp_path / "test/d.png")
    assert json.loads(cli(*search, tmp_path / "test")[1])["comparison"]["rows"] != found["comparison"]["rows"]

    assert cli("tune", run, "--budget", 2)[0] == 0
    assert cli("tune", run, "--budget", 3)[2].count("-> cpsnr") == 1
    assert all(word in (run / "report.html").read_text() for word in ("dmcnn-vd-2", "learning rate"))
    assert "learning_rate" in cli("train", run, "--steps", 2, "-o", model)[2]
    assert snugnet.load_model(model).params == 3087
    assert cli("export", model, "--to", "onnx", "-o", tmp_path / "m.onnx")[0] == 0
    assert "ONNX" in cli("export", model, "--to", "c", "-o", tmp_path / "c")[2]
