"""What every solver must do."""

import optuna
import pytest

import snugnet
from snugnet import Choice, Int

SOLVERS = {
    **{name: lambda name=name: name for name in ("mads", "exhaustive", "grid", "random", "tpe")},
    "sampler": lambda: optuna.samplers.NSGAIISampler(population_size=4, seed=1),
}
SPACE = {"depth": Int(1, 6), "width": Int(1, 6)}


@pytest.fixture(params=SOLVERS)
def solver(request):
    return SOLVERS[request.param]


def accuracy(config, seed):
    return {"accuracy": 100 - 12 / config["depth"] - 18 / config["width"] + seed % 7 / 50}


def size(config):
    return {"size": config["depth"] * config["width"] ** 2}


def test_a_small_space_is_never_evaluated_twice(solver):
    space = {"a": Int(1, 3), "b": Choice([(1, 2), None, "c"]), "fixed": Int(4, 4), "only": Choice(["x"])}
    result = snugnet.search(
        lambda config, _: {"loss": config["a"] + len(str(config["b"]))},
        space,
        minimize="loss",
        budget=20,
        noisy=False,
        solver=solver(),
    )
    assert len({str(trial.config) for trial in result.trials}) == len(result.trials) == 9
    assert result.best.config == {"a": 1, "b": "c", "fixed": 4, "only": "x"}
    assert result.stop_reason.name == "EXHAUSTED"


def test_configs_over_a_known_limit_are_never_trained(solver):
    result = snugnet.search(
        accuracy,
        SPACE,
        cost=size,
        maximize="accuracy",
        at_most={"size": 20},
        start={"depth": 6, "width": 6},
        budget=14,
        solver=solver(),
    )
    assert 0 < len(result.trials) <= 14
    assert all(size(trial.config)["size"] <= 20 for trial in result.trials)


def test_configs_with_one_key_are_one_network(solver):
    result = snugnet.search(
        accuracy,
        SPACE,
        key=lambda config: config["width"] // 2,
        maximize="accuracy",
        budget=36,
        noisy=False,
        solver=solver(),
    )
    assert sorted(trial.config["width"] // 2 for trial in result.trials) == [0, 1, 2, 3]


def test_a_killed_search_resumes_into_the_same_sequence(solver, tmp_path):
    def run(evaluate, out):
        goal = {"minimize": "size", "max_drop": {"accuracy": 6}, "start": {"depth": 6, "width": 6}}
        return snugnet.search(evaluate, SPACE, cost=size, budget=16, solver=solver(), out=out, **goal)

    calls = []

    def dies_once(config, seed):
        calls.append(seed)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return accuracy(config, seed)

    with pytest.raises(KeyboardInterrupt) as interrupt:
        run(dies_once, tmp_path)
    assert "resume" in interrupt.value.__notes__[0]
    resumed, unbroken = run(dies_once, tmp_path), run(accuracy, None)
    assert [(t.config, t.seed) for t in resumed.trials] == [(t.config, t.seed) for t in unbroken.trials]
    assert len(calls) == len(unbroken.trials) + 1
    assert resumed.best.config == unbroken.best.config


def test_failures_are_not_retried_and_never_picked(solver):
    def evaluate(config, seed):
        if config["width"] > 4:
            raise MemoryError
        return {"accuracy": float("nan")} if config["depth"] == 6 else accuracy(config, seed)

    result = snugnet.search(evaluate, SPACE, maximize="accuracy", budget=20, solver=solver())
    failed = [tuple(trial.config.values()) for trial in result.trials if trial.state == "failed"]
    assert len(set(failed)) == len(failed) > 0
    assert result.best.config["width"] <= 4
    assert result.best.config["depth"] < 6


def test_optunas_gaussian_process_and_a_sampler_that_runs_out():
    grid = optuna.samplers.GridSampler({"depth": [1, 2], "width": [1, 2]}, seed=0)
    for solver in ("gp", grid):
        result = snugnet.search(accuracy, SPACE, maximize="accuracy", budget=11, noisy=False, solver=solver)
        assert len({str(trial.config) for trial in result.trials}) == 11
