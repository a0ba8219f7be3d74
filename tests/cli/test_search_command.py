import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import json, sys, time
width, kind = int(sys.argv[1]), sys.argv[2]
time.sleep(float(sys.argv[3]))
assert width != 2, "<b>too narrow</b>"
print(json.dumps({"accuracy": 0}))
print(json.dumps({"accuracy": 90 + width + (kind == "=1+1; </script><img src=x onerror=alert(1)>"), "size": width}))
print("done")
"""
SPACE = """minimize = "size"
at_least = { accuracy = 94 }
noisy = false
[space]
width = { low = 1, high = 4 }
kind = ["plain", "=1+1; </script><img src=x onerror=alert(1)>"]
"""


def search(pause=0):
    return [
        "search",
        "command",
        f"{shlex.quote(sys.executable)} -S train.py {{width}} {{kind}} {pause}",
        "--space",
        "space.toml",
        "--out",
        "run",
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(SCRIPT)
    Path("space.toml").write_text(SPACE, "utf-8-sig", newline="\r\n")


def test_a_program_is_searched_and_its_text_stays_text(cli):
    status, output, messages = cli(*search(), "--solver", "exhaustive", "--json")
    assert (status, json.loads(output)["best"]["config"]["width"], "too narrow" in messages) == (0, 3, True)
    kinds = {row["kind"][:2] for row in csv.DictReader(Path("run/trials.csv").read_text().splitlines())}
    assert kinds == {"pl", "'="}
    page = Path("run/report.html").read_text()
    assert ("<img src=x" in page, "<b>too narrow" in page, "&lt;b&gt;too narrow" in page) == (False, False, True)


def test_the_report_draws_in_a_browser(cli, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    cli(*search(), "--solver", "exhaustive")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = [
        chromium,
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        *offline,
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    page = subprocess.run(
        [*browser, (tmp_path / "run/report.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert page.count('js-plotly-plot" data-figure') == 4
    assert '<img src="x"' not in page


def test_nothing_feasible_shows_the_nearest_miss_and_fails(cli):
    status, output, _ = cli(*search(), "--at-least", "accuracy=99")
    assert (status, "Nearest miss" in output, "accuracy 95" in output) == (3, True, True)


def test_a_dry_run_trains_nothing(cli):
    status, output, _ = cli(*search(), "--dry-run", "--json")
    assert (status, len(json.loads(output)), Path("run").exists()) == (0, 8, False)


def test_a_time_limit(cli):
    status, _, messages = cli(*search(pause=60), "--timeout", "0.05")
    assert (status, "past its limit" in messages) == (1, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("low = 1", "low = 9", "'width'.*empty"),
        ("low = 1", 'low = "1"', "numbers"),
        ("high", "hihg", "Did you mean 'high'"),
        ("low = 1, high = 4", "low = 0, high = 1", "ambiguous"),
        ("minimize", "minimise", "Did you mean 'minimize'"),
        ("width =", "widht =", "Did you mean 'widht'"),
        ("[space]", "[space]\ndepth = [1, 2]", "never uses"),
        ("[space]", "[space", "line 4"),
    ],
)
def test_mistakes_in_the_space_are_named(old, new, cause, cli):
    Path("space.toml").write_text(SPACE.replace(old, new))
    status, _, messages = cli(*search())
    assert (status, messages.count("\n")) == (1, 1)
    assert re.search(cause, messages)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_resumes(how, cli):
    arguments = [*search(pause=0.1), "--solver", "exhaustive"]
    default_ctrl_c = (
        "import signal; signal.signal(2, signal.default_int_handler); from snugnet.cli.main import main; main()"
    )
    process = subprocess.Popen([sys.executable, "-c", default_ctrl_c, *arguments], stderr=subprocess.PIPE, text=True)
    while "->" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(how)
    last_words = process.communicate()[1]
    assert how == signal.SIGKILL or (process.returncode, "resume" in last_words) == (130, True)
    _, output, messages = cli(*arguments, "--json")
    assert [trial["number"] for trial in json.loads(output)["trials"]] == list(range(8))
    assert messages.count("Trial") < 8
