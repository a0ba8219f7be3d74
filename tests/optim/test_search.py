import json
import math

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import snugnet
from snugnet import Float, Int, SnugnetError
from snugnet.optim.run_folder import RunFolder

SPACE = {"x": Int(0, 20)}


def distance(config, seed):
    return {"loss": abs(config["x"] - 7), "accuracy": config["x"]}


def search(evaluate=distance, space=SPACE, **settings):
    return snugnet.search(evaluate, space, **{"minimize": "loss", "budget": 8, "noisy": False, **settings})


def broken(config, seed):
    raise ZeroDivisionError("my own bug")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"minimize": None}, "objective"),
        ({"start": {"x": 21}}, "outside"),
        ({"start": {"y": 1}}, "not in the space"),
        ({"max_drop": {"accuracy": 1}}, "baseline"),
        ({"at_least": {"a": 2}, "at_most": {"a": 1}}, "no room"),
        ({"at_least": {"a": math.nan}}, "finite"),
        ({"solver": "mad"}, "Did you mean 'mads'"),
        ({"budget": 0}, "budget"),
        ({"solver": "exhaustive", "space": {"x": Float(0, 1)}}, "not finite"),
        ({"solver": "exhaustive", "space": {"x": Int(0, 10**9)}}, "at most"),
    ],
)
def test_a_bad_problem_is_refused_before_any_training(settings, cause):
    with pytest.raises(SnugnetError, match=cause):
        search(pytest.fail, **settings)


def test_a_misspelt_metric_costs_one_training():
    calls = []
    with pytest.raises(SnugnetError, match="Did you mean 'accuracy'"):
        search(lambda *trial: calls.append(1) or distance(*trial), at_least={"acuracy": 3})
    assert len(calls) == 1


def test_an_evaluate_that_always_raises_stops_early_and_spoils_no_run_folder(tmp_path):
    with pytest.raises(SnugnetError, match=r"All 5 trials.*my own bug") as error:
        search(broken, budget=100, out=tmp_path)
    assert isinstance(error.value.__cause__, ZeroDivisionError)
    assert all(trial.state == "complete" for trial in search(out=tmp_path).trials)


def test_a_failing_start_ends_the_search_only_if_a_limit_depends_on_it(caplog):
    def evaluate(config, seed):
        return (broken if config["x"] == 20 else distance)(config, seed)

    assert search(evaluate, start={"x": 20}).best
    assert "my own bug" in caplog.text
    with pytest.raises(SnugnetError, match=r"baseline.*my own bug"):
        search(evaluate, start={"x": 20}, max_drop={"accuracy": 1})


def test_a_missing_limited_metric_fails_the_trial():
    result = search(lambda c, _: {"loss": c["x"]} | ({"ok": 1} if c["x"] > 2 else {}), at_least={"ok": 1}, budget=21)
    assert result.best.config == {"x": 3}
    assert {trial.state for trial in result.trials if trial.config["x"] <= 2} == {"failed"}


def test_nothing_feasible_gives_the_nearest_miss():
    result = search(at_least={"accuracy": 25}, budget=21)
    assert (result.best, result.front, result.nearest_miss.config) == (None, [], {"x": 20})


@pytest.mark.parametrize("in_folder", [False, True])
def test_trials_hand_back_files_and_can_stop_early(in_folder, tmp_path):
    def evaluate(config, seed):
        trial = snugnet.current_trial()
        if any(limit.excess(config["x"]) > 0 for limit in trial.limits):
            raise snugnet.StopTrial({"loss": -1, "accuracy": 99})
        (trial.folder / "weights.txt").write_text(str(config["x"]))
        return distance(config, seed)

    result = search(evaluate, start={"x": 15}, max_drop={"accuracy": 5}, budget=21, out=tmp_path if in_folder else None)
    assert (result.best.folder / "weights.txt").read_text() == "10"
    assert sum(trial.state == "stopped" for trial in result.trials) == 10


def test_a_measured_cost_overrules_the_predicted_one_before_training():
    result = search(
        cost=lambda c: {"ms": c["x"] / 2},
        measure=lambda c: {"ms": c["x"]},
        at_most={"ms": 5},
        budget=20,
        solver="exhaustive",
    )
    assert {t.config["x"] for t in result.trials if t.state == "complete"} == set(range(6))
    assert {t.config["x"] for t in result.trials if t.state == "screened"} == set(range(6, 11))


def test_exhaustive_search_reports_its_coverage():
    assert search(solver="exhaustive", budget=7).coverage == pytest.approx(1 / 3)
    assert search(solver="exhaustive", budget=None).coverage == 1


def test_the_grid_bound_uses_the_euclidean_step_and_holds():
    def cone(config, _):
        return {"loss": 2 * math.hypot(config["x"] - 0.375, config["y"] - 1.25)}

    space = {"x": Float(0, 1), "y": Float(0, 2)}
    given = search(cone, space, solver="grid", budget=25, lipschitz=2).bound
    assert (given.step, given.value, given.estimated) == (pytest.approx(math.hypot(0.25, 0.5)), pytest.approx(0), False)
    line = search(cone, space, solver="grid", grid={"x": 9}, start={"x": 0, "y": 1.25}, budget=None)
    assert (len(line.trials), line.bound.lipschitz, line.bound.estimated) == (9, pytest.approx(2), True)


class TestRunFolder:
    @pytest.mark.parametrize(
        "change",
        [
            {"space": {"x": Int(0, 21)}},
            {"at_least": {"accuracy": 1}},
            {"seed": 1},
            {"task": {"data": "b"}},
            {"cost": lambda c: {"size": 2}},
        ],
    )
    def test_a_different_problem_is_refused(self, change, tmp_path):
        settings = {"out": tmp_path, "task": {"data": "a"}, "cost": lambda c: {"size": 1}}
        search(**settings)
        with pytest.raises(SnugnetError, match="different search"):
            search(**settings | change)
        assert len(search(**settings, budget=10).trials) == 10

    def test_two_searches_cannot_share_it_but_a_reader_can(self, tmp_path):
        def intrude(trial, spent, budget):
            with pytest.raises(SnugnetError, match="Another search"):
                search(out=tmp_path)
            assert len(RunFolder(tmp_path).result().trials) == spent

        search(out=tmp_path, callback=intrude, budget=3)

    def test_a_torn_line_costs_one_trial_and_damage_is_named(self, tmp_path):
        whole, journal = search(out=tmp_path), tmp_path / "trials.log"
        journal.write_bytes(journal.read_bytes()[:-30])
        assert [t.config for t in search(out=tmp_path).trials] == [t.config for t in whole.trials]
        journal.write_bytes(journal.read_bytes().replace(b"{", b"?", 9))
        with pytest.raises(SnugnetError, match=r"trials\.log is damaged"):
            search(out=tmp_path)

    def test_a_later_format_is_refused(self, tmp_path):
        search(out=tmp_path)
        (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
        with pytest.raises(SnugnetError, match="later snugnet"):
            RunFolder(tmp_path).result()

    def test_optuna_and_snugnet_read_back_the_same_answer(self, tmp_path):
        result = search(
            lambda c, seed: {"loss": abs(c["x"] - 7) + np.float32(seed % 5) / 50}, out=tmp_path, noisy=True, budget=12
        )
        assert vars(RunFolder(tmp_path).result().best) == vars(result.best)
        study = optuna.load_study(
            study_name=None, storage=JournalStorage(JournalFileBackend(str(tmp_path / "trials.log")))
        )
        assert study.best_value == min(trial.metrics["loss"] for trial in result.trials)


def test_another_programs_folder_is_left_alone(tmp_path):
    (tmp_path / "run.json").write_text('{"mine": 1}')
    with pytest.raises(SnugnetError, match="not snugnet's"):
        search(out=tmp_path)
    assert (tmp_path / "run.json").read_text() == '{"mine": 1}'


def test_an_outage_does_not_spend_the_budget_for_good(tmp_path):
    calls = []
    search(lambda *trial: calls.append(1) or (distance if len(calls) <= 2 else broken)(*trial), out=tmp_path, budget=15)
    assert sum(trial.state == "complete" for trial in search(out=tmp_path, budget=15).trials) == 11


def test_a_network_that_fails_its_confirmation_is_not_picked():
    seen = []

    def evaluate(config, seed):
        seen.append(config["x"])
        return {"accuracy": math.nan if config["x"] == 0 and seen.count(0) > 1 else 95 + seed % 9 / 99}

    result = search(evaluate, cost=lambda c: {"loss": c["x"]}, at_least={"accuracy": 90}, noisy=True, budget=15)
    assert result.best.config == {"x": 1}


def test_measure_needs_no_cost_and_a_diverged_trial_does_no_harm():
    def evaluate(config, seed):
        return {"accuracy": 90 if config["x"] > 3 else -1e200}

    result = search(evaluate, measure=lambda c: {"loss": c["x"]}, start={"x": 20}, max_drop={"accuracy": 1}, budget=21)
    assert result.best.config == {"x": 4}
