"""Searches as users' own scripts run them, in other processes."""

import subprocess
import sys

import pytest

SEARCH = 'snugnet.search(evaluate, {"x": snugnet.Int(0, 3)}, minimize="loss", noisy=False, out="run", **how)'
UNGUARDED = {
    "pool": """
def evaluate(config, seed):
    return {"loss": config["x"]}
how = {"executor": concurrent.futures.ProcessPoolExecutor(2)}""",
    "spawning pool": """
def evaluate(config, seed):
    return {"loss": config["x"]}
how = {"executor": concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))}""",
    "DataLoader": """
def evaluate(config, seed):
    from torch.utils.data import DataLoader
    return {"loss": sum(DataLoader([config["x"]], num_workers=1))}
how = {}""",
}
ANNOTATED = """
import dataclasses, functools, inspect, multiprocessing, typing
if typing.TYPE_CHECKING:
    from torch import Tensor

@dataclasses.dataclass
class Head:
    weights: Tensor | None
    biases: list[Tensor]

    def loss(self, x: Tensor) -> Tensor:
        return x

def helper(x: Tensor) -> Tensor:
    return Head(None, []).loss(x)

type Metrics = dict[str, Tensor]

def as_metrics(loss: float) -> Metrics | None:
    return {"loss": loss}

def same[T: Tensor](x: T) -> T:
    return x

def first(x: float, queue: multiprocessing.Queue[int] | None = None) -> float:
    return x

def train(config: dict[str, Tensor], seed: int, offset: Tensor) -> dict[str, Tensor]:
    return as_metrics(first(same(helper(config["x"]))) + offset)

if __name__ == "__main__":
    evaluate, how = functools.partial(train, offset=1), HOW
    print(SEARCH.best.metrics)
    Tensor = int
    print(typing.get_type_hints(helper) == helper.__annotations__)
"""
DASK = 'Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1")'


def run(folder, script):
    (folder / "script.py").write_text(f"import concurrent.futures, multiprocessing, snugnet\n{script}")
    return subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("kind", UNGUARDED)
def test_a_missing_main_guard_is_named_once_and_fails_no_trial(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    errors = run(tmp_path, f"{UNGUARDED[kind]}\n{SEARCH}").stderr
    assert errors.count('if __name__ == "__main__"') == errors.count("Traceback") == 1, errors
    assert "Trial" not in errors
    assert not list(tmp_path.glob("snugnet-*"))
    guarded = run(tmp_path, f'{UNGUARDED[kind]}\nif __name__ == "__main__": print(*(t.state for t in {SEARCH}.trials))')
    assert guarded.stdout.split() == ["complete"] * 4, guarded.stderr


@pytest.mark.parametrize(
    "how",
    ['{"workers": 2}', f'{{"executor": (client := __import__("distributed").{DASK}).get_executor()}}'],
    ids=["workers", "dask"],
)
def test_annotations_may_name_what_is_imported_only_for_type_checking(how, tmp_path):
    done = run(tmp_path, ANNOTATED.replace("HOW", how).replace("SEARCH", SEARCH))
    assert done.stdout.splitlines() == ["{'loss': 1.0}", "True"], done.stderr
