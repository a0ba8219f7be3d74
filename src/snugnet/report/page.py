"""One self-contained page, and the trials as CSV."""

import base64
import csv
import io
import shlex
from pathlib import Path
from typing import Any

import jinja2
import plotly.offline

from snugnet.files import write_atomically
from snugnet.optim.result import Result
from snugnet.optim.run_folder import RunFolder
from snugnet.report import plots, text
from snugnet.tasks.comparison import Comparison
from snugnet.tasks.tuning import tunings_of


def trial_rows(result: Result) -> tuple[list[str], list[list[Any]]]:
    metrics = text.metrics_of(result)
    rows = [
        [
            t.number,
            str(t.state),
            *t.config.values(),
            *(t.metrics.get(m, "") for m in metrics),
            round(t.seconds, 2),
            t.seed,
            t.error or "",
        ]
        for t in result.trials
    ]
    return ["trial", "state", *(result.trials[0].config if rows else ()), *metrics, "seconds", "seed", "error"], rows


def trials_csv(result: Result) -> bytes:
    def cell(value: Any) -> Any:  # a spreadsheet would run text that starts like a formula
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value

    header, rows = trial_rows(result)
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(cell, row) for row in [header, *rows])
    return buffer.getvalue().encode()


def _crops(result: Result) -> str | None:
    """The strip of sample crops that the pick's trial handed back, if any."""
    path = result.best.folder / "crops.png" if result.best and result.best.folder else None
    return base64.b64encode(path.read_bytes()).decode() if path and path.is_file() else None


def write_report(run: Path) -> Path:
    folder = RunFolder(run)
    result, manifest = folder.result(), folder.manifest()
    commands = []
    if manifest["task"].get("task") in ("demosaic", "classify") and result.best:
        model = str(run / "model.snug")
        to, name = ("c", "c") if manifest["task"].get("family") == "edge" else ("onnx", "model.onnx")
        commands = [["train", str(run), "-o", model], ["export", model, "--to", to, "-o", str(run / name)]]
    comparison, tunings = Comparison.of(folder.path), tunings_of(folder.path, text.shown(result))
    environment = jinja2.Environment(loader=jinja2.PackageLoader("snugnet", "report"), autoescape=True)
    page = environment.get_template("report.html").render(
        name=folder.path.resolve().name,
        solver=manifest["solver"],
        answer=text.answer(result),
        commands=[f"snugnet {shlex.join(command)}" for command in commands],
        front_table=text.front_table(result),
        front=plots.front_figure(result, comparison, tunings),
        comparison=text.comparison_table(comparison),
        comparison_notes=comparison.notes,
        tuning=text.tuning_table(tunings),
        progress=plots.progress_figure(result),
        effects=plots.effect_figures(result),
        crops=_crops(result),
        trials=trial_rows(result),
        number=text.number,
        plotly=plotly.offline.get_plotlyjs(),
    )
    write_atomically(folder.path / "trials.csv", trials_csv(result))
    write_atomically(folder.path / "report.html", page.encode())
    return folder.path / "report.html"
