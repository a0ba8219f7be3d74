import re
import shlex
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
from cameras import write_dng
from PIL import Image

from snugnet.bayer.scenes import scene
from snugnet.tasks import latency
from snugnet.tasks.classify import cifar, shape
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.demosaic import data, task

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The last of two options counts, so these shorten any example.
SHORTER = {
    "search demosaic": "--steps 1 --budget 1 --size 64x64 --max-macs 4000",
    "search classify": "--steps 1 --budget 1 --resolution 24",
    "search command": "--budget 2",
    "train": "--steps 1",
    "tune": "--budget 2",
}
TRAIN_PY = 'print(\'{"macs": 1, "accuracy": 95}\')'


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for name, text in found if name == language]


def commands(page):
    return [line for text in blocks(page, "") for line in text.splitlines() if line.startswith("snugnet ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in blocks(page, "python"):
        exec(example, {})
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """Small stand-ins for what the examples name. Networks are narrow, and take a millisecond on any device."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setattr(shape, "WIDTHS", (8, 8, 8, 8))
    monkeypatch.setattr(latency.Timer, "__call__", lambda *_: 1.0)
    monkeypatch.setattr(task, "load_pictures", lambda path, scenes: data.load_pictures(path, 0))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_: tmp_path / "hub.safetensors")
    safetensors.torch.save_file(ResNet(shape.Shape.named("resnet50", "cifar", 24, 9)).state_dict(), "hub.safetensors")
    noise = np.random.default_rng(0)
    for folder in ("photos", "PHOTOS", "imagenet", "flickr500", "kodak", "mcmaster"):
        for index in range(2 if folder in ("kodak", "mcmaster") else 6):
            (path := Path(folder, f"class{index % 2}", f"{index}.png")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(scene(0, 96) ^ noise.integers(2, size=(96, 96, 3), dtype=np.uint8)).save(path)
    for folder in ("holiday", "cifar10"):
        Path(folder).mkdir()
    write_dng(Path("IMG_0001.CR2")), write_dng(Path("holiday/a.dng"))
    noise.integers(10, size=(60, cifar.RECORD), dtype=np.uint8).tofile("cifar10/data_batch_1.bin")
    noise.integers(256, size=1920 * 1080 * 10 // 8, dtype=np.uint8).tofile("video.raw")
    Path("train.py").write_text(TRAIN_PY)
    Path("space.toml").write_text(*blocks(ROOT / "docs/search.md", "toml"))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_shell_examples_run(page, readers_files, cli):
    for line in commands(page):
        words = shlex.split(line.replace("--trial N", "--trial 0"), comments=True)[1:]
        words += next((more.split() for start, more in SHORTER.items() if line.startswith(f"snugnet {start} ")), [])
        status, _, messages = cli(*words, *["--baseline-steps", 1] * ("--weights" in words))
        assert status == 0, f"{line}\n{messages}"
