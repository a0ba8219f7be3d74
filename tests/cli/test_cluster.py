import json
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

from distributed import LocalCluster

SCRIPT = """
import json, os, sys, time
x, folder = int(sys.argv[1]), sys.argv[2]
print(x, file=open("began", "a"), flush=True)
if x == 5 and not os.path.exists("killed"):
    open("killed", "w").close()
    os.kill(os.getppid(), 9)
time.sleep(0.1)
open(folder + "/weights", "w").write(str(x))
print(json.dumps({"loss": x}))
"""


def test_a_search_outlives_a_worker_and_its_own_driver(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(SCRIPT)
    Path("space.toml").write_text(
        'minimize = "loss"\nnoisy = false\nstart = {x = 5}\n[space]\nx = {low = 0, high = 29}'
    )
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        search = ["search", "command", f"{shlex.quote(sys.executable)} -S train.py {{x}} {{folder}}", "--json"]
        search += ["--space", "space.toml", "--solver", "exhaustive", "--scheduler", cluster.scheduler_address]
        with subprocess.Popen([sys.executable, "-m", "snugnet", *search], stderr=subprocess.PIPE, text=True) as driver:
            finished = []
            while len(finished) < 4:
                line = driver.stderr.readline()
                assert line
                finished += [int(line.split("x=")[1].split()[0])] if "->" in line else []
            driver.kill()
        assert Path("killed").exists()
        trials = json.loads(cli(*search)[1])["trials"]
    assert sorted((trial["config"]["x"], trial["state"]) for trial in trials) == [(x, "complete") for x in range(30)]
    assert sorted(int(path.read_text()) for path in Path("runs/command").glob("trials/*/weights")) == list(range(30))
    began = Counter(map(int, Path("began").read_text().split()))
    assert [began[x] for x in finished if x != 5] == [1 for x in finished if x != 5]
    assert began[5] >= 2
