import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from loky import ProcessPoolExecutor

import snugnet
from snugnet import Int

GRID = {"a": Int(0, 1), "b": Int(0, 1)}


def uneven(config, seed):
    time.sleep(0.01 * (seed % 4))
    return {"loss": sum((value - 3) ** 2 for value in config.values())}


def dying_once(marker):
    """A closure, so that it travels to other processes by value."""

    def evaluate(config, seed):
        if config == {"a": 1, "b": 1} and not marker.exists():
            marker.touch()
            os._exit(1)
        (snugnet.current_trial().folder / "pid").write_text(str(os.getpid()))
        return {"loss": config["a"] + config["b"]}

    return evaluate


@pytest.mark.parametrize("solver", ["mads", "exhaustive", "grid", "random", "tpe"])
def test_two_workers_cover_a_grid_once(solver):
    with ThreadPoolExecutor(2) as executor:
        result = snugnet.search(uneven, GRID, minimize="loss", noisy=False, solver=solver, executor=executor)
    assert sorted(tuple(trial.config.values()) for trial in result.trials) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_mads_keeps_eight_workers_on_different_trials():
    space = {name: snugnet.Float(0, 9) for name in "abc"}
    with ThreadPoolExecutor(8) as executor:
        result = snugnet.search(uneven, space, minimize="loss", noisy=False, budget=90, executor=executor)
    assert len({str(trial.config) for trial in result.trials}) == 90
    assert result.best.metrics["loss"] < 0.5


def test_a_worker_that_dies_costs_only_its_trial(tmp_path):
    result = snugnet.search(
        dying_once(tmp_path / "died"), GRID, minimize="loss", noisy=False, workers=2, solver="exhaustive"
    )
    assert (tmp_path / "died").exists()
    assert [trial.state for trial in result.trials] == ["complete"] * 4
    assert int((result.best.folder / "pid").read_text()) != os.getpid()


def test_a_search_outlives_the_users_broken_pool(tmp_path):
    with ProcessPoolExecutor(2) as executor:
        result = snugnet.search(dying_once(tmp_path / "died"), GRID, minimize="loss", noisy=False, executor=executor)
    assert [trial.state for trial in result.trials] == ["complete"] * 4


def test_a_dask_cluster_survives_a_worker_and_sends_files_back(tmp_path):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        evaluate = dying_once(tmp_path / "died")
        result = snugnet.search(
            evaluate, GRID, minimize="loss", noisy=False, executor=client.get_executor(), out=tmp_path / "run"
        )
    assert len(list((tmp_path / "run").glob("trials/*/pid"))) == len(result.trials) == 4


def test_quick_failures_do_not_end_a_search_whose_good_trials_are_still_running():
    def evaluate(config, seed):
        if config["width"] > 64:
            raise MemoryError
        time.sleep(0.3)
        return {"loss": -config["width"]}

    with ThreadPoolExecutor(4) as executor:
        assert snugnet.search(
            evaluate, {"width": Int(8, 256)}, minimize="loss", seed=2, budget=12, executor=executor
        ).best
