"""The report's figures, as Plotly specifications."""

from html import escape
from typing import Any

from snugnet.optim.problem import violation
from snugnet.optim.result import Candidate, Result
from snugnet.report.text import axes, pairs, trade_off
from snugnet.tasks.comparison import Comparison

Figure = dict[str, Any]
BLUE, GREEN, GREY, ORANGE, INK = "#2563eb", "#059669", "#9ca3af", "#ea580c", "#111827"


def _label(text: Any) -> str:
    """Plotly reads tags in every label, and templates in hover text."""
    return escape(str(text), quote=False).replace("%{", "%&#123;")


def _axis(title: str, values: list[Any]) -> dict[str, Any]:
    is_numeric = all(isinstance(value, int | float) for value in values)
    is_wide = is_numeric and bool(values) and 0 < 10 * min(values) < max(values)
    kind = "log" if is_wide else "linear" if is_numeric else "category"
    return {
        "title": {"text": _label(title)},
        "type": kind,
        "automargin": True,
        "gridcolor": "#e5e7eb",
        "zeroline": False,
    }


def _figure(traces: list[dict[str, Any]], x: str, y: str, *, legend: bool = False) -> Figure:
    xs, ys = ([value for trace in traces for value in trace[axis]] for axis in "xy")
    layout = {
        "xaxis": _axis(x, xs),
        "yaxis": _axis(y, ys),
        "showlegend": legend,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif"},
    }
    return {"data": [trace for trace in traces if trace["x"]], "layout": layout}


def _dots(name: str, candidates: list[Candidate], x: list[Any], metric: str, **marker: Any) -> dict[str, Any]:
    return {
        "name": name,
        "x": x,
        "y": [candidate.metrics[metric] for candidate in candidates],
        "hovertext": [_label(f"trial {c.number}: {pairs(c.config)}") for c in candidates],
        "mode": "markers",
        "marker": marker,
    }


def front_figure(result: Result, comparison: Comparison, tunings: dict[Candidate, Result]) -> Figure | None:
    if len(axes(result)) < 2 or not result.candidates:
        return None
    across, up = (objective.metric for objective in axes(result))

    def dots(name: str, candidates: list[Candidate], **marker: Any) -> dict[str, Any]:
        return _dots(name, candidates, [candidate.metrics[across] for candidate in candidates], up, **marker)

    front = trade_off(result)
    bars = [candidate.metrics.get(f"{up}_error") or candidate.errors.get(up, 0) for candidate in front]
    errors = {"array": bars, "thickness": 1, "width": 0}
    traces = [
        dots("tried", result.candidates, color=GREY, size=7),
        dots("front", front, color=BLUE, size=8)
        | {"mode": "lines+markers", "line": {"shape": "hv"}, "error_y": errors},
        dots("baseline", [result.baseline] if result.baseline else [], color=INK, size=13, symbol="diamond-open"),
        dots("pick", [result.best] if result.best else [], color=ORANGE, size=16, symbol="star"),
    ]
    for name in comparison.baselines:
        if {across, up} <= (row := comparison.rows[name]).keys():
            marker = {"color": INK, "size": 11, "symbol": "diamond"}
            label = {
                "mode": "markers+text",
                "text": [_label(name)],
                "textposition": "bottom center",
                "showlegend": False,
            }
            traces.append({"name": _label(name), "x": [row[across]], "y": [row[up]], "marker": marker} | label)
    after = [tuning.best.metrics.get(up) for tuning in tunings.values() if tuning.best]
    if None not in after:
        traces.append(dots("the front's networks, tuned", list(tunings), color=GREEN, size=9) | {"y": after})
    for limit in result.limits:
        if limit.metric in (across, up):
            fixed, free = "xy" if limit.metric == across else "yx"
            line = {fixed: [limit.bound] * 2, free: [min(traces[0][free]), max(traces[0][free])]}
            traces.append(
                line | {"name": _label(limit), "mode": "lines", "line": {"dash": "dash", "color": ORANGE, "width": 1}}
            )
    return _figure(traces, across, up, legend=True)


def progress_figure(result: Result) -> Figure | None:
    objective = result.objectives[-1]
    complete = [trial for candidate in result.candidates for trial in candidate.trials]
    passed = sorted(
        (trial for trial in complete if not violation(result.limits, trial.metrics)), key=lambda t: t.number
    )
    if not passed:
        return None
    best: list[float] = []
    for trial in passed:
        best.append(min([*best[-1:], trial.metrics[objective.metric]], key=lambda value: objective.sign * value))
    x = [*(trial.number for trial in passed), result.trials[-1].number]
    figure = _figure(
        [{"x": x, "y": [*best, best[-1]], "mode": "lines", "line": {"shape": "hv", "color": BLUE}}],
        "trial",
        objective.metric,
    )
    figure["layout"]["xaxis"]["type"] = "linear"
    return figure


def effect_figures(result: Result) -> list[Figure]:
    """The quality metric against each variable that varied."""
    quality, candidates, figures = axes(result)[-1].metric, result.candidates, []
    for name in candidates[0].config if candidates else ():
        values = [candidate.config[name] for candidate in candidates]
        if not all(type(value) in (int, float) for value in values):
            values = list(map(_label, values))
        if len(set(values)) > 1:
            colours = [BLUE if candidate.feasible else GREY for candidate in candidates]
            figures.append(
                _figure([_dots(name, candidates, values, quality, color=colours, size=7) | {"name": ""}], name, quality)
            )
    return figures
