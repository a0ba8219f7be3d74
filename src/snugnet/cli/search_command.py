"""snugnet search command"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from snugnet.cli import searching
from snugnet.errors import SnugnetError

Bounds = Annotated[list[str] | None, Option(metavar="METRIC=VALUE")]
Metrics = Annotated[list[str] | None, Option(metavar="METRIC")]


def run(
    command: Annotated[str, Argument(help="Such as 'python train.py --width {width} --seed {seed}'.")],
    space: Annotated[Path, Option(metavar="FILE", help="The variables, and the goal unless options give it, in TOML.")],
    minimize: Metrics = None,
    maximize: Metrics = None,
    at_least: Bounds = None,
    at_most: Bounds = None,
    max_drop: Bounds = None,
    timeout: Annotated[float, Option(min=0, metavar="SECONDS", help="For each trial.")] = 86_400,
    out: searching.Out = Path("runs/command"),
    budget: searching.Budget = None,
    solver: searching.SolverName = None,
    lipschitz: Annotated[float | None, Option(metavar="M", help="For the grid solver's bound.")] = None,
    seed: searching.Seed = 0,
    workers: searching.Workers = None,
    scheduler: searching.Scheduler = None,
    dry_run: searching.DryRun = False,
    as_json: searching.Json = False,
) -> None:
    """Search over any program that prints its metrics as a line of JSON."""
    from snugnet.tasks.command import CommandTask, read_space

    variables, problem = read_space(space)
    task = CommandTask.for_space(command, variables, timeout)
    if minimize or maximize:
        problem |= {"minimize": minimize, "maximize": maximize}
    for name, bounds in (("at_least", at_least), ("at_most", at_most), ("max_drop", max_drop)):
        if bounds:
            in_file = problem.get(name)
            problem[name] = (in_file if isinstance(in_file, dict) else {}) | dict(map(_bound, bounds))
    problem["space"] = variables
    if dry_run:
        return searching.list_candidates(problem, as_json)
    how = {"budget": budget, "solver": solver or "mads", "seed": seed, "workers": workers, "lipschitz": lipschitz}
    about = {"task": "command", "command": command}
    result = searching.search_with_progress(out, scheduler, evaluate=task.evaluate, task=about, **problem, **how)
    return searching.conclude(out, result, as_json)


def _bound(text: str) -> tuple[str, float]:
    metric, _, value = text.partition("=")
    try:
        return metric.strip(), float(value)
    except ValueError:
        raise SnugnetError(f"A limit is METRIC=VALUE, such as accuracy=93.5, not {text!r}.") from None
