"""What every `snugnet search` command shares: options, progress and the summary."""

import contextlib
import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from snugnet.cli.terminal import messages, print_table, progress, results
from snugnet.errors import SnugnetError, needs_extra

if TYPE_CHECKING:
    from snugnet.optim.history import Trial
    from snugnet.optim.result import Result
    from snugnet.tasks.comparison import Comparison

Out = Annotated[Path, Option("--out", "-o", metavar="RUN", help="The run folder. The same command resumes it.")]
Budget = Annotated[int | None, Option(min=1, help="Trainings, repeats included. [default: 25, or all for exhaustive]")]
SolverName = Annotated[
    Literal["mads", "exhaustive", "grid", "random", "tpe", "gp"] | None,
    Option("--solver", case_sensitive=False, help="[default: mads; exhaustive for the paper's demosaicing space]"),
]
Seed = Annotated[int, Option(min=0)]
Workers = Annotated[int | None, Option(min=1, help="Trials at once, sharing this machine's cores and GPUs.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run trials on this Dask cluster.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the candidates and their costs; train nothing.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
NOTHING_FEASIBLE = 3
CONNECT_SECONDS = 15


def list_candidates(problem_settings: dict[str, Any], as_json: bool, baselines: Sequence[dict[str, Any]] = ()) -> None:
    """`baselines` are networks outside the space, each as its config and costs."""
    from snugnet.optim.api import make_problem
    from snugnet.optim.history import History
    from snugnet.optim.solvers.enumeration import MAX_CANDIDATES, candidates
    from snugnet.report.text import number

    problem = make_problem(**problem_settings)
    history, start = History(problem), problem.start
    is_listable = problem.space.size <= MAX_CANDIDATES
    if not is_listable:
        messages.print("The space is continuous or too large, so its candidates are not listed.")
    others = (
        [c for c in candidates(problem) if not start or problem.key(c) != problem.key(start)] if is_listable else []
    )
    listed: list[dict[str, Any]] = [
        {
            "config": config,
            **problem.cost(config),
            "baseline": config is start,
            "within_limits": history.is_affordable(config),
        }
        for config in ([start] if start else []) + others
    ]
    listed += [entry | {"baseline": True, "within_limits": True} for entry in baselines]
    if as_json:
        print(json.dumps(listed, default=str))
    elif listed:
        flat = [entry.pop("config") | entry for entry in listed]
        rows = ([number(entry.get(column, "")) for column in flat[0]] for entry in flat)
        print("\n".join("\t".join(row) for row in [flat[0], *rows]))


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    with needs_extra("cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SnugnetError(f"No Dask scheduler answers at {address} ({error}).") from None
    with client:
        yield client.get_executor(pure=False)


def search_with_progress(out: Path, scheduler: str | None, **settings: Any) -> Result:
    from snugnet.optim.api import search
    from snugnet.optim.history import State
    from snugnet.report import text

    began, finished = time.monotonic(), 0

    def show(trial: Trial, spent: int, budget: int) -> None:
        nonlocal finished
        finished += 1
        bar.update(counter, completed=spent, total=budget)
        minutes = (time.monotonic() - began) / finished * (budget - spent) / 60
        if trial.state is not State.FAILED:  # the loop has logged a failure's cause
            goal = [settings.get("minimize"), *settings.get("at_most", ())]
            shown = {name: value for name, value in trial.metrics.items() if name in goal or not text.is_detail(name)}
            outcome = text.pairs(shown) + ("" if trial.state is State.COMPLETE else f" ({trial.state})")
            left = "" if messages.is_terminal else f"  [{spent}/{budget}, about {minutes:.1f} min left]"
            messages.print(f"Trial {trial.number}: {text.pairs(trial.config)} -> {outcome}{left}")

    try:
        with cluster(scheduler) as executor, progress() as bar:
            counter = bar.add_task("Searching", total=settings["budget"])
            return search(out=out, executor=executor, callback=show, **settings)
    except KeyboardInterrupt:
        messages.print(f"Stopped. Finished trials are kept in {out}. Run the same command again to resume.")
        raise typer.Exit(130) from None


def conclude(out: Path, result: Result, as_json: bool) -> None:
    """Write the report and print the answer. Exits if nothing meets the limits."""
    from snugnet.report import text
    from snugnet.report.page import write_report
    from snugnet.tasks.comparison import Comparison

    report, comparison = write_report(out), Comparison.of(out)
    if as_json:
        print(json.dumps(text.as_json(result) | {"comparison": asdict(comparison)}, default=str))
    else:
        if result.candidates:
            print_table(*text.front_table(result))
        results.print("\n".join(text.answer(result)))
        print_comparison(comparison)
    messages.print(f"Report: {report}")
    if result.best is None:
        raise typer.Exit(NOTHING_FEASIBLE)


def print_comparison(comparison: Comparison) -> None:
    from snugnet.report.text import comparison_table

    if comparison.rows:
        print_table(*comparison_table(comparison))
        results.print("\n".join(comparison.notes))
