import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snugnet
from snugnet import Choice, Float, Int
from snugnet.optim import pareto
from snugnet.optim.gaussian_process import GaussianProcess
from snugnet.optim.solvers.mesh import Mesh
from snugnet.optim.space import Space

PLANE = {"x": Float(-5, 5), "y": Float(-5, 5)}
WIDTHS = {f"w{i}": Int(1, 6) for i in range(4)}
LARGEST = dict.fromkeys(WIDTHS, 6)


def true_accuracy(config):
    return 96 - sum(need / width for need, width in zip((0.5, 1, 2, 4), config.values(), strict=True))


def macs(config):
    return {"macs": sum(price * width**2 for price, width in zip((4, 3, 2, 1), config.values(), strict=True))}


def cheapest(limit):
    return min(macs(config)["macs"] for config in Space(WIDTHS).product() if true_accuracy(config) >= limit)


@given(st.integers(1, 8), st.integers(0, 20), st.integers(0, 99))
def test_poll_points_lie_on_the_mesh_and_span_positively(size, level, seed):
    mesh = Mesh(Space({str(i): Float(0, 1) for i in range(size)}), level + 1)
    steps = mesh.poll(np.full(size, 0.5), np.random.default_rng(seed)) - 0.5
    assert mesh.mesh_size <= mesh.poll_size
    np.testing.assert_allclose(np.abs(steps).max(1), mesh.poll_size, rtol=1e-6)
    np.testing.assert_allclose(steps / mesh.mesh_size, np.round(steps / mesh.mesh_size))
    assert np.linalg.matrix_rank(steps) == size
    np.testing.assert_allclose(steps.sum(0), 0, atol=1e-12)


def test_poll_directions_grow_dense():
    mesh = Mesh(Space(PLANE), 5)
    directions = np.vstack([mesh.directions(np.random.default_rng(seed)) for seed in range(200)])
    assert np.diff(np.sort(np.arctan2(*directions.T))).max() < 0.15


def test_it_converges_on_a_ridge_that_no_model_fits_and_says_so():
    def ridge(config, _):
        return {"f": max(abs(config["x"] - 1), 3 * abs(config["y"] - config["x"]))}

    result = snugnet.search(ridge, PLANE, minimize="f", budget=150, noisy=False)
    assert result.best.metrics["f"] < 1e-2
    line = snugnet.search(lambda c, _: {"f": c["x"]}, {"x": Float(0, 1)}, minimize="f", budget=900, noisy=False)
    assert (line.best.config, line.stop_reason.name) == ({"x": 0}, "CONVERGED")


def test_an_infeasible_start_reaches_the_constrained_optimum():
    def evaluate(config, _):
        return {"f": config["x"] + config["y"], "radius": np.hypot(config["x"] - 2, config["y"] - 2)}

    result = snugnet.search(
        evaluate, PLANE, minimize="f", at_most={"radius": 0.5}, start={"x": -4, "y": -4}, budget=80, noisy=False
    )
    assert result.best.metrics["f"] == pytest.approx(4 - 0.5 * 2**0.5, abs=2e-3)


def test_mixed_variables():
    def evaluate(config, _):
        return {"f": np.log10(config["rate"] / 1e-3) ** 2 + abs(config["n"] - 12) / 4 + "cab".index(config["kind"])}

    space = {"rate": Float(1e-6, 1, log=True), "n": Int(0, 40, step=4), "kind": Choice(["a", "b", "c"])}
    best = snugnet.search(evaluate, space, minimize="f", budget=70, noisy=False).best.config
    assert best == {"rate": pytest.approx(1e-3, rel=0.1), "n": 12, "kind": "c"}


@pytest.mark.parametrize("cost", [macs, None])
def test_it_finds_a_cheap_network_in_few_trials(cost):
    result = snugnet.search(
        lambda config, _: {"accuracy": true_accuracy(config), **macs(config)},
        WIDTHS,
        cost=cost,
        minimize="macs",
        start=LARGEST,
        max_drop={"accuracy": 1.5},
        budget=25,
        noisy=False,
    )
    assert result.trials[0].config == LARGEST
    assert result.best.metrics["macs"] <= 1.1 * cheapest(true_accuracy(LARGEST) - 1.5)


def test_the_pick_under_noise_is_confirmed_and_truly_feasible():
    def evaluate(config, seed):
        return {"accuracy": true_accuracy(config) + np.random.default_rng(seed).normal(0, 0.15)}

    picks = [
        snugnet.search(
            evaluate, WIDTHS, cost=macs, minimize="macs", at_least={"accuracy": 93.3}, budget=35, seed=seed
        ).best
        for seed in range(6)
    ]
    assert sum(true_accuracy(pick.config) >= 93.3 for pick in picks) >= 5
    assert np.mean([pick.metrics["macs"] for pick in picks]) < 1.3 * cheapest(93.3)
    assert all(0 < pick.errors["accuracy"] < 0.3 and pick.confidence > 0.5 for pick in picks)


def test_a_baseline_that_never_varies_does_not_hide_the_noise_of_the_rest():
    def evaluate(config, seed):
        return {
            "accuracy": 95 if config["n"] == 40 else 91 + config["n"] / 10 + np.random.default_rng(seed).normal(0, 0.3)
        }

    problem = {"cost": dict, "minimize": "n", "start": {"n": 40}, "max_drop": {"accuracy": 2}}
    best = snugnet.search(evaluate, {"n": snugnet.Int(1, 40)}, **problem).best
    assert len(best.trials) > 1
    assert best.config["n"] >= 20


def test_a_deterministic_function_wastes_few_repeats_and_may_sit_on_its_limit():
    result = snugnet.search(
        lambda c, _: {"a": c["x"], "b": c["x"]}, {"x": Int(0, 30)}, minimize="a", at_least={"b": 11}
    )
    assert (result.best.config, result.best.confidence) == ({"x": 11}, 1)
    assert len(result.trials) - len(result.candidates) <= 2


def test_it_moves_away_from_failures():
    def evaluate(config, _):
        if config["width"] > 64:
            raise MemoryError
        return {"accuracy": np.log(config["width"] * config["depth"])}

    result = snugnet.search(
        evaluate, {"width": Int(8, 256), "depth": Int(1, 8)}, maximize="accuracy", budget=30, noisy=False
    )
    assert sum(trial.state == "failed" for trial in result.trials) <= 14
    assert result.best.config["width"] >= 56


def test_two_objectives_give_a_front_from_end_to_end():
    result = snugnet.search(
        lambda c, _: {"accuracy": true_accuracy(c)},
        WIDTHS,
        cost=macs,
        minimize="macs",
        maximize="accuracy",
        budget=30,
        noisy=False,
    )
    losses = np.array([[c.metrics["macs"], -c.metrics["accuracy"]] for c in result.front])
    assert pareto.front(losses) == list(range(len(losses)))
    assert (len(losses) >= 15, losses[0, 0], losses[-1, 0] > 250) == (True, 10, True)
    assert result.best in result.front[1:-1]


def test_the_gaussian_process_learns_the_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-0.5, 0.5, (40, 2))
    runs = np.sin(4 * x[:, :1]) + rng.normal(0, 0.1, (40, 3))
    model = GaussianProcess(x, np.arange(2), runs.mean(1), np.full(40, 3.0), runs.var(1) * 3, noisy=True)
    assert model.noise == pytest.approx(0.1, rel=0.25)
    assert model.predict(np.array([[0.2, 0.4]]))[0] == pytest.approx(np.sin(0.8), abs=0.1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_sampler_works_in_a_plain_study_with_constraints(jobs):
    def objective(trial):
        x, n = trial.suggest_float("x", -5, 5), trial.suggest_int("n", 0, 10)
        penalty = {"good": 0, "bad": 5}[trial.suggest_categorical("kind", ["bad", "good"])]
        trial.set_constraint("x at least 1", 1 - x)
        return -(x**2) - abs(n - 4) - penalty

    study = optuna.create_study(direction="maximize", sampler=snugnet.MadsSampler(seed=0))
    study.optimize(objective, n_trials=60, n_jobs=jobs)
    assert study.best_params == {"x": pytest.approx(1, abs=0.3), "n": 4, "kind": "good"}
