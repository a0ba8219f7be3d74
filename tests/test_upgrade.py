"""Runs that go on with other code, on another processor or in another place, and Python without ONNX Runtime."""

import inspect
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from cameras import write_dng
from PIL import Image

import snugnet
from snugnet.bayer import kernel
from snugnet.optim import api
from snugnet.optim.run_folder import RunFolder
from snugnet.tasks import latency
from snugnet.tasks.demosaic import data, task

FORMAT_1 = Path(__file__).parent / "formats/1"


def timed_search(folder, milliseconds, evaluate=lambda config, seed: {"score": config["n"]}, **options):
    goal = {"maximize": "score", "at_most": {"ms": 10}, "solver": "exhaustive", "budget": 12}
    measure = milliseconds and (lambda config: {"ms": milliseconds * config["n"]})
    return snugnet.search(
        evaluate, {"n": snugnet.Int(1, 8)}, measure=measure or pytest.fail, out=folder, **goal, **options
    )


def test_timings_are_taken_again_on_another_processor_and_no_training_is(tmp_path, monkeypatch):
    first = timed_search(tmp_path, 2)
    assert first.best.metrics == timed_search(tmp_path, None).best.metrics == {"score": 5, "ms": 10}
    monkeypatch.setattr(api, "processor", lambda: "a slower one")
    slower = timed_search(tmp_path, 4, pytest.fail)
    assert slower.best.metrics == RunFolder(tmp_path).result().best.metrics == {"score": 2, "ms": 8}
    assert [trial.seed for trial in slower.trials] == [trial.seed for trial in first.trials]
    assert timed_search(tmp_path, None).best.metrics == slower.best.metrics


def test_a_network_that_was_too_slow_gets_its_chance(tmp_path):
    timed_search(tmp_path, 2, noisy=False, measured_on="the old board")
    faster = timed_search(tmp_path, 1.4, noisy=False, measured_on="the new board")
    assert faster.best.config == RunFolder(tmp_path).result().best.config == {"n": 7}
    assert [trial.number for trial in faster.trials] == list(range(8))


def test_stopping_while_timing_again_loses_nothing(tmp_path):
    class Interrupting:
        def __mul__(self, n):
            if n == 4:
                raise KeyboardInterrupt
            return 1

    before = timed_search(tmp_path, 2).trials
    with pytest.raises(KeyboardInterrupt):
        timed_search(tmp_path, Interrupting(), measured_on="another")
    assert RunFolder(tmp_path).result().trials == before


def test_a_measurement_that_now_fails_is_not_replaced_by_the_stored_one(tmp_path):
    before = timed_search(tmp_path, 2).trials
    with pytest.raises(snugnet.SnugnetError, match="no finite ms"):
        timed_search(tmp_path, float("nan"), measured_on="another")
    assert RunFolder(tmp_path).result().trials == before


def test_a_comparison_keeps_its_scores_but_not_the_times_of_another_kernel(cli, tmp_path, monkeypatch):
    def compared(*options):
        command = "search", "demosaic", "--max-macs", 300, "--steps", 1, "--budget", 1, "--json"
        [row] = json.loads(cli(*command, "--out", tmp_path / "run", *options)[1])["comparison"]["rows"].values()
        return row

    monkeypatch.setattr(task, "load_pictures", lambda path, scenes: data.load_pictures(path, 1))
    monkeypatch.setattr(latency.Timer, "__call__", lambda *_: 6.4)
    (pictures := tmp_path / "test").mkdir()
    Image.new("RGB", (64, 64), "teal").save(pictures / "a.png")
    first = compared("--test", pictures)
    assert compared() == first
    monkeypatch.setattr(kernel, "identity", lambda: "another kernel")
    assert compared() | {"latency": 6.4} == first != compared()


def test_a_latency_search_is_timed_again_on_another_kernel(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(task, "load_pictures", lambda path, scenes: data.load_pictures(path, 1))
    monkeypatch.setattr(latency.Timer, "__call__", lambda *_: 6.4 if kernel.is_available() else 54.0)
    command = "search", "demosaic", "--max-latency", 20, "--max-macs", 300, "--steps", 1, "--budget", 1, "--json"
    assert json.loads(cli(*command, "--out", tmp_path)[1])["best"]["metrics"]["latency"] == 6.4
    monkeypatch.setattr(kernel, "is_available", lambda: False)
    status, printed, _ = cli(*command, "--out", tmp_path)
    assert (status, json.loads(printed)["nearest_miss"]["metrics"]["latency"]) == (3, 54)


def test_a_copied_run_gives_the_new_path_of_its_weights(cli, tmp_path):
    copy = shutil.copytree(FORMAT_1 / "classify", tmp_path / "elsewhere")
    assert cli("report", copy)[0] == 0
    assert f"weights are {copy / 'trials'}" in (copy / "report.html").read_text()


def test_without_onnx_runtime_the_rest_works_and_what_needs_it_names_the_version(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert snugnet.develop(write_dng(tmp_path / "a.dng")).shape == (64, 96, 3)
    paper = shutil.copy(FORMAT_1 / "paper.snug", tmp_path)
    with pytest.raises(snugnet.SnugnetError, match=r"Python 3\.14"):
        snugnet.demosaic(np.zeros((4, 4), np.uint8), "RGGB", model=paper)
    for command in (
        ["export", "fast", "--to", "onnx", "-o", tmp_path / "m.onnx"],
        ["export", FORMAT_1 / "resnet.snug", "--to", "onnx", "-o", tmp_path / "m.onnx"],
        ["search", "demosaic", "--space", "paper", "--out", tmp_path / "run"],
        [
            "search",
            "classify",
            FORMAT_1 / "pictures",
            "--resolution",
            16,
            "--max-latency",
            5,
            "--out",
            tmp_path / "run",
        ],
        ["train", shutil.copytree(FORMAT_1 / "demosaic", tmp_path / "stored"), "-o", tmp_path / "m.snug"],
    ):
        status, _, messages = cli(*command)
        assert (status, messages.count("Python 3.14")) == (1, 1), messages


@pytest.mark.parametrize("name", snugnet.__all__)
def test_public_signatures_can_be_inspected(name):
    public = getattr(snugnet, name)
    assert inspect.signature(public.__init__ if inspect.isclass(public) else public) is not None
