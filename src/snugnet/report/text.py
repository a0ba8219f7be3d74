"""A result in words, rows and JSON: what the terminal and the page both say."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from snugnet.optim import pareto
from snugnet.optim.beliefs import CONFIDENCE
from snugnet.optim.history import State
from snugnet.optim.problem import Objective
from snugnet.optim.result import Candidate, Result
from snugnet.tasks.comparison import Comparison


def number(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.5g}"


def pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={number(value)}" for name, value in values.items())


def is_detail(metric: str) -> bool:
    """Left out of short tables, unless the goal names it."""
    return metric in ("bytes", "memory", "paper_count", "cpsnr_error")


def with_error(candidate: Candidate, metric: str) -> str:
    error = candidate.errors.get(metric)
    return number(candidate.metrics.get(metric, "")) + (f" ± {error:.2g}" if error else "")


def axes(result: Result) -> list[Objective]:
    """The trade-off to show: both objectives, or the objective and the first other limited metric."""
    first = result.objectives[0]
    limited = [Objective(limit.metric, limit.sign) for limit in result.limits if limit.metric != first.metric]
    against = sorted(limited, key=lambda other: other.sign == first.sign)
    return sorted([*result.objectives, *against][:2], key=lambda objective: -objective.sign)


def trade_off(result: Result) -> list[Candidate]:
    if len(result.objectives) == 2 and result.front:
        return result.front
    losses = np.array([[o.sign * candidate.metrics[o.metric] for o in axes(result)] for candidate in result.candidates])
    return [result.candidates[row] for row in pareto.front(losses)]


def metrics_of(result: Result) -> list[str]:
    """Those of the goal first."""
    goal = [role.metric for roles in (result.objectives, result.limits) for role in roles]
    return list(dict.fromkeys([*goal, *(name for trial in result.trials for name in trial.metrics)]))


def shown(result: Result) -> list[Candidate]:
    """The trade-off, with the pick and the baseline, cheapest first."""
    networks = dict.fromkeys(c for c in [*trade_off(result), result.best, result.baseline] if c)
    return sorted(networks, key=lambda network: network.metrics[axes(result)[0].metric])


def front_table(result: Result) -> tuple[list[str], list[list[str]]]:
    goal = {role.metric for roles in (result.objectives, result.limits) for role in roles}
    metrics = [metric for metric in metrics_of(result) if metric in goal or not is_detail(metric)][:6]
    rows = []
    for candidate in shown(result):
        marks = {
            "pick": candidate is result.best,
            "baseline": candidate is result.baseline,
            "misses": not candidate.feasible,
        }
        cells = [*map(number, candidate.config.values()), *(with_error(candidate, metric) for metric in metrics)]
        rows.append(
            [str(candidate.number), *cells, str(len(candidate.trials)), ", ".join(m for m in marks if marks[m])]
        )
    return ["trial", *(result.trials[0].config if result.trials else ()), *metrics, "runs", ""], rows


def comparison_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    def cell(row: Mapping[str, Any], column: str) -> str:
        error = row.get(f"{column}_error")
        return f"{row[column]:.2f} ± {error:.2f}" if error and column in row else number(row.get(column, ""))

    names = (name for row in comparison.rows.values() for name in row if not name.endswith("_error"))
    columns = list(dict.fromkeys(names))
    return ["network", *columns], [[name, *(cell(row, c) for c in columns)] for name, row in comparison.rows.items()]


def tuning_table(tunings: Mapping[Candidate, Result]) -> tuple[list[str], list[list[str]]]:
    """`before` is at the default rates, in the tuning's own trainings where they finished."""
    rows = []
    for network, tuning in tunings.items():
        quality, best = tuning.objectives[0].metric, tuning.best
        assert best is not None
        scores = with_error(tuning.baseline or network, quality), with_error(best, quality)
        rows.append(
            [f"{network.number}: {pairs(network.config)}", *scores, *(f"{v:.2g}" for v in best.config.values())]
        )
    return ["trial", "before", "after", "learning rate", "L2"], rows


def answer(result: Result) -> list[str]:
    """The answer first, then how sure it is, then how the search ended."""
    limits = ", ".join(map(str, result.limits))
    chosen = result.best or result.nearest_miss
    lines = [] if result.best else [f"No network meets the limits ({limits})." if limits else "No trial has finished."]
    if chosen:
        title = (
            "Nearest miss" if not result.best else "Pick" if len(result.objectives) == 1 else "Pick, the front's knee"
        )
        goal = dict.fromkeys(role.metric for roles in (result.objectives, result.limits) for role in roles)
        measured = ", ".join(f"{metric} {with_error(chosen, metric)}" for metric in goal)
        lines.append(f"{title}: trial {chosen.number} ({pairs(chosen.config)}), with {measured}.")
    if result.best and limits:
        confidence = result.best.confidence
        if confidence is None:
            lines.append(f"It met the limits ({limits}), but no training was repeated, so that may be luck.")
        elif confidence == 1:
            lines.append(f"It meets the limits ({limits}).")
        else:
            advice = "" if confidence >= CONFIDENCE else " A larger budget would settle it."
            lines.append(
                f"It meets the limits ({limits}) with an estimated probability of {min(confidence, 0.99):.0%}.{advice}"
            )
    if result.best and result.best.errors:
        lines.append(f"± is the standard error between trainings; the pick had {len(result.best.trials)}.")
    trained = [trial for trial in result.trials if trial.state is not State.SCREENED]
    failed = sum(trial.state is State.FAILED for trial in trained)
    lines.append(f"{len(trained)} trials{f', of which {failed} failed' if failed else ''}: {result.stop_reason}.")
    if result.coverage is not None:
        lines.append(f"It covered {result.coverage:.1%} of the candidates.")
    if result.bound:
        lines.append(f"Grid bound: {result.bound}.")
    return lines


def as_json(result: Result) -> dict[str, Any]:
    def summary(candidate: Candidate | None) -> dict[str, Any] | None:
        fields = ("number", "config", "metrics", "errors", "confidence", "feasible", "folder")
        return {name: getattr(candidate, name) for name in fields} if candidate else None

    fields = ("number", "config", "seed", "state", "metrics", "error", "seconds")
    return {
        **{name: summary(getattr(result, name)) for name in ("best", "baseline", "nearest_miss")},
        "front": [summary(candidate) for candidate in result.front],
        "limits": [str(limit) for limit in result.limits],
        "stop_reason": result.stop_reason.name.lower(),
        "coverage": result.coverage,
        "bound": result.bound and asdict(result.bound),
        "trials": [{name: getattr(trial, name) for name in fields} for trial in result.trials],
    }
