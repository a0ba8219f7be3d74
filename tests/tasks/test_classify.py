import functools
import hashlib
import http.server
import json
import shutil
import tarfile
import threading

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from PIL import Image

import snugnet
from snugnet.onnx_runtime import open_session
from snugnet.tasks.classify import cifar, shape
from snugnet.tasks.classify.data import load_dataset
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.scoring import paired

COLOURS = {"blue": (40, 40, 200), "grün & <red>": (200, 40, 40), "train": (40, 200, 40)}


def fill(folder, count):
    rng = np.random.default_rng(count)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            picture = (colour + rng.integers(-40, 40, (16, 20, 3))).astype(np.uint8)
            Image.fromarray(picture).save(folder / name / f"{index}.{'png' if index % 2 else 'JPG'}")
    return folder


def sizes(folder):
    data = load_dataset(str(folder))
    return len(data.train), len(data.validation), len(data.test)


def test_class_folders_are_split_without_overlap(tmp_path):
    fill(tmp_path, 10)
    (tmp_path / "__MACOSX").mkdir()
    (tmp_path / "blue" / "._0.png").write_text("no")
    data = load_dataset(str(tmp_path))
    assert (data.classes, sizes(tmp_path)) == (tuple(COLOURS), (18, 6, 6))
    assert len({*data.train.items, *data.validation.items, *data.test.items}) == 30


def test_a_given_split_is_kept(tmp_path):
    fill(tmp_path / "Train", 5), fill(tmp_path / "val", 4)
    assert sizes(tmp_path) == (15, 6, 6)
    assert all("val" in path.parts for path in load_dataset(str(tmp_path)).test.items)


def test_weights_that_may_have_seen_the_training_pictures_are_validated_on_others(narrow, cli, tmp_path):
    fill(tmp_path / "data/seg_train/seg_train", 5), fill(tmp_path / "data/seg_test", 4)
    theirs = ResNet(shape.Shape.named("resnet18", "cifar", 16, 3)).state_dict()
    safetensors.torch.save_file(theirs, tmp_path / "theirs.safetensors")
    search = ["search", "classify", tmp_path / "data", "--weights", tmp_path / "theirs.safetensors", "--steps", 1]
    messages = cli(*search, "--budget", 1, "--baseline-steps", 0, "--out", tmp_path / "run")[2]
    assert "15 to train, 6 to validate and 6 to test" in messages
    evaluate = ["evaluate", tmp_path / "data", "--model", tmp_path / "run/baseline.snug"]
    assert "6 to test" in cli(*evaluate)[2]
    assert "27 test pictures" in cli(*evaluate, "--model", tmp_path / "run/trials/0/model.snug", "--all")[1]


def test_copies_and_thumbnails_count_once_and_swapped_classes_are_other_data(tmp_path):
    before = load_dataset(str(fill(tmp_path / "a", 5))).fingerprint()
    fill(tmp_path / "b", 5), fill(tmp_path / "b/blue/@eaDir", 2), fill(tmp_path / "c", 5)
    shutil.copy(tmp_path / "b/blue/1.png", tmp_path / "b/blue/1_copy.png")
    assert load_dataset(str(tmp_path / "b")).fingerprint() == before
    for old, new in (("blue", "spare"), ("train", "blue"), ("spare", "train")):
        (tmp_path / "c" / old).rename(tmp_path / "c" / new)
    assert load_dataset(str(tmp_path / "c")).fingerprint() != before


def test_splits_without_class_folders_are_not_taken_for_classes(tmp_path):
    shutil.rmtree(fill(tmp_path, 5) / "grün & <red>")
    (tmp_path / "blue").rename(tmp_path / "test")
    with pytest.raises(snugnet.SnugnetError, match="for each class"):
        load_dataset(str(tmp_path))


def test_a_picture_is_upright_and_a_broken_one_is_named(tmp_path, caplog):
    fill(tmp_path, 5)
    split = load_dataset(str(tmp_path)).train
    sideways, exif = np.zeros((16, 16, 4), np.uint8), Image.Exif()
    sideways[:, :8], exif[0x112] = 255, 6
    Image.fromarray(sideways).save(split.items[0], "PNG", exif=exif)
    split.items[1].write_text("no")
    pictures, labels = split.batch(np.arange(3), 16)
    assert (len(labels), pictures[0, :8].min(), str(split.items[1]) in caplog.text) == (2, 255, True)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    records = np.random.default_rng(0).integers(256, size=(20, cifar.RECORD), dtype=np.uint8)
    records[:, 0] = np.arange(20) % 10
    records.tofile(tmp_path / "batch")
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as made:
        for name in cifar.FILES:
            made.add(tmp_path / "batch", f"cifar-10-batches-bin/{name}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(cifar, "URL", f"http://127.0.0.1:{server.server_port}/cifar.tar.gz")
        monkeypatch.setenv("SNUGNET_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield records, hashlib.md5((tmp_path / "cifar.tar.gz").read_bytes()).hexdigest()
        server.shutdown()


def test_cifar10_is_downloaded_once_and_checked(archive, tmp_path, monkeypatch):
    records, checksum = archive
    with pytest.raises(snugnet.SnugnetError, match="checksum"):
        load_dataset("cifar10")
    assert not list(tmp_path.glob("cache/**/*.bin"))
    monkeypatch.setattr(cifar, "MD5", checksum)
    data = load_dataset("cifar10")
    assert data.test.items[3, 1, 2].tolist() == records[3, 1 + 32 + 2 :: 1024].tolist()
    (tmp_path / "cifar.tar.gz").unlink()
    (cifar.download() / "test_batch.bin").write_bytes(b"short")
    with pytest.raises(snugnet.SnugnetError, match="cut short"):
        load_dataset(str(cifar.download()))


def test_a_paired_difference():
    first, second = np.arange(400) < 360, np.arange(400) < 356
    assert paired(first, second) == "-1.00 points (95% interval -1.98 to -0.02)"


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(shape, "WIDTHS", (16, 16, 32, 32))


def test_shrink_train_and_export(narrow, cli, tmp_path):
    data, run, model = fill(tmp_path / "data", 20), tmp_path / "run", tmp_path / "model.snug"
    search = ["search", "classify", data, "--baseline-steps", 30, "--steps", 10, "--budget", 4, "--out", run]
    status, output, messages = cli(*search)
    assert (status, "60 pictures in 3 classes" in messages) == (0, True)
    assert all(words in output for words in ("95% interval", "times fewer MACs", "12 validation pictures resolve"))
    assert "Trial" not in cli(*search)[2]
    assert "different search" in cli(*search, "--resolution", 24)[2]
    assert cli("train", run, "--steps", 30, "-o", model)[0] == 0

    network = snugnet.load_classifier(model)
    red = torch.tensor(COLOURS["grün & <red>"]).view(1, 3, 1, 1).expand(5, 3, *[network.resolution] * 2) / 255
    assert network.classes[network(red).argmax(1)[0]] == "grün & <red>"
    status, _, messages = cli("export", model, "--to", "onnx", "--int8", data, "-o", tmp_path / "m.onnx")
    assert (status, "in int8" in messages) == (0, True)
    about = {entry.key: entry.value for entry in onnx.load(tmp_path / "m.onnx").metadata_props}
    logits = open_session((tmp_path / "m.onnx").read_bytes()).run(None, {"pictures": red.numpy()})[0]
    assert json.loads(about["classes"])[logits[4].argmax()] == "grün & <red>"
    assert "test accuracy" in cli("evaluate", data, "--model", run / "baseline.snug", "--model", model)[1]
    with pytest.raises(snugnet.SnugnetError, match="classifier"):
        snugnet.load_model(model)


def test_limits_are_checked_against_the_ranked_networks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shape, "WIDTHS", (8, 8, 8, 128))
    search = ["search", "classify", fill(tmp_path / "data", 5), "--baseline-steps", 0, "--out", tmp_path / "run"]
    assert "the smallest has" in cli(*search, "--max-params", 1000)[2]
    assert not (tmp_path / "run").exists()
    assert "Ranking" in cli(*search, "--max-params", 6000, "--max-memory", 10**6, "--steps", 1, "--budget", 1)[2]


def test_the_most_accurate_within_a_limit_from_scratch(narrow, cli, tmp_path):
    search = ["search", "classify", fill(tmp_path / "data", 5), "--from-scratch", "--max-params", 9000, "--json"]
    listed = json.loads(cli(*search, "--space", "paper", "--dry-run")[1])
    assert (listed[0]["baseline"], listed[0]["within_limits"]) == (True, False)
    found = json.loads(cli(*search, "--steps", 2, "--budget", 2, "--out", tmp_path / "run")[1])
    assert found["best"]["metrics"]["params"] <= 9000
    assert "against the baseline" in found["comparison"]["notes"][0]
    assert "the smallest has" in cli(*search, "--max-macs", 5)[2]
