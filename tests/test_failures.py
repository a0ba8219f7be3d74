"""Damaged files, a full disk, and the network."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cameras import write_dng

import snugnet
from snugnet.report.page import write_report
from snugnet.tasks.command import read_space

STORED = Path(__file__).parent / "formats" / "1"
SPACE = b"""minimize = "loss"
at_least = { accuracy = 93 }
start = { width = 8, rate = 0.01, block = "basic" }
[space]
width = { low = 8, high = 64, step = 8 }
rate = { low = 1e-4, high = 0.1, log = true }
block = ["basic", "bottleneck"]
"""


def damaged(content, count, within=None):
    """Seeded copies, each cut short, or with a byte changed, or with a stretch gone."""
    rng = random.Random(0)
    for _ in range(count):
        at = rng.randrange(within or len(content))
        byte = bytes([rng.choice([rng.randrange(256), *b'019-."[{e'])])
        yield content[:at] + rng.choice([b"", content[at + rng.randrange(1, 30) :], *[byte + content[at + 1 :]] * 4])


def refusals(path, versions, use):
    count = 0
    for content in versions:
        path.unlink()
        path.write_bytes(content)
        try:
            use()
        except snugnet.SnugnetError:
            count += 1
        assert path.read_bytes() == content
    return count


@pytest.mark.parametrize("family", ["edge", "paper", "resnet"])
def test_a_damaged_model_is_refused(family, tmp_path):
    path = Path(shutil.copy(STORED / f"{family}.snug", tmp_path))
    content, load = path.read_bytes(), snugnet.load_classifier if family == "resnet" else snugnet.load_model
    assert refusals(path, damaged(content, 100, within=1500), lambda: load(path)) > 70
    assert refusals(path, [content[:-4] + bytes([content[-4] ^ 1]) + content[-3:]], lambda: load(path)) == 1


@pytest.mark.parametrize("name", ["run/run.json", "run/trials.log", "demosaic/comparison.json"])
def test_a_damaged_run_folder_is_named_and_left_alone(name, tmp_path, monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)
    path = shutil.copytree(STORED, tmp_path / "stored") / name
    assert refusals(path, damaged(path.read_bytes(), 40), lambda: write_report(path.parent)) > 10


def test_a_damaged_space_is_refused(tmp_path):
    from snugnet.optim.api import make_problem

    def use():
        variables, goal = read_space(path)
        make_problem(variables, **goal)

    (path := tmp_path / "space.toml").touch()
    assert refusals(path, damaged(SPACE, 500), use) > 300


def python(program, *arguments, cwd):
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def test_a_full_disk_stops_a_search_and_loses_no_trial(tmp_path):
    program = """
import resource, sys, snugnet
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
def evaluate(config, seed):
    print(config["x"])
    return {"loss": config["x"]}
snugnet.search(evaluate, {"x": snugnet.Int(1, 12)}, minimize="loss", solver="exhaustive", noisy=False, out="run")
"""
    stopped, resumed = python(program, 4000, cwd=tmp_path), python(program, 10**9, cwd=tmp_path)
    assert ("File too large" in stopped.stderr, resumed.returncode) == (True, 0)
    kept = stopped.stdout.split()[:-1]
    assert kept
    assert sorted(map(int, kept + resumed.stdout.split())) == list(range(1, 13))


def test_no_command_touches_the_network(tmp_path):
    program = """
import shlex, sys
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("NETWORK", event, details)
        raise RuntimeError
sys.addaudithook(watch)
from snugnet.cli.main import app
for line in sys.argv[1:]:
    assert not app(shlex.split(line), standalone_mode=False)
"""
    write_dng(tmp_path / "a.dng")
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    commands = ["demosaic a.dng -o a.png --model paper.snug", "export resnet.snug --to onnx -o a.onnx", "report run"]
    ran = python(program, *commands, cwd=tmp_path)
    assert (ran.returncode, "NETWORK" in ran.stdout) == (0, False), ran.stderr
