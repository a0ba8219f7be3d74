"""snugnet search demosaic"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from snugnet.cli import searching
from snugnet.cli.terminal import parse_size, print_next
from snugnet.errors import needs_extra


def run(
    pictures: Annotated[Path | None, Argument(help="A folder of pictures. [default: generated scenes]")] = None,
    space: Annotated[Literal["edge"], Option(help="The family of networks.")] = "edge",
    min_cpsnr: Annotated[float | None, Option(metavar="DB", help="On held-out pictures, after --steps.")] = None,
    max_macs: Annotated[float | None, Option(metavar="N", help="Multiply-adds for each pixel.")] = None,
    max_params: Annotated[float | None, Option(metavar="N")] = None,
    max_latency: Annotated[float | None, Option(metavar="MS", help="For one frame of --size, as measured.")] = None,
    size: Annotated[str, Option(metavar="WxH", help="The frame that latency is measured on.")] = "1920x1080",
    measure: Annotated[str | None, Option(metavar="COMMAND", help="Times {model} on your own board.")] = None,
    steps: Annotated[int, Option(min=1, help="Training steps for each trial.")] = 500,
    out: searching.Out = Path("runs/demosaic"),
    budget: searching.Budget = None,
    solver: searching.SolverName = "mads",
    seed: searching.Seed = 0,
    workers: searching.Workers = None,
    scheduler: searching.Scheduler = None,
    dry_run: searching.DryRun = False,
    as_json: searching.Json = False,
) -> None:
    """Search for a demosaicing network.

    With --min-cpsnr it finds the cheapest that reaches it. With only --max limits it finds the best
    within them. With no limit it finds the front of quality against cost.
    """
    from snugnet.tasks.demosaic.task import SPACE, DemosaicTask, Timer, cost

    task = DemosaicTask(pictures and pictures.expanduser().resolve(), steps)
    about = task.describe()
    if not dry_run and not scheduler:
        with needs_extra("train"):
            import torch  # noqa: F401
        task.load(steps)  # so that a bad folder is refused now, not in every trial
    limits = {"macs": max_macs, "params": max_params, "latency": max_latency}
    at_most = {metric: bound for metric, bound in limits.items() if bound is not None}
    is_timed = max_latency is not None or measure is not None
    problem: dict[str, Any] = {"space": SPACE, "cost": cost, "at_most": at_most}
    if min_cpsnr is None:
        problem["maximize"] = "cpsnr"
    else:
        problem["at_least"] = {"cpsnr": min_cpsnr}
    if min_cpsnr is not None or not at_most:
        problem["minimize"] = "latency" if is_timed else "macs"
    timing = None
    if is_timed:
        timer = Timer(*parse_size(size), measure)
        problem["cost"], timing = timer.cost_and_measure(None if dry_run else out / "latency.json")
        about |= timer.describe()
    if dry_run:
        return searching.list_candidates(problem, as_json)
    how = {"budget": budget, "solver": solver, "seed": seed, "workers": workers, "task": about, "measure": timing}
    searching.run_search(out, scheduler, as_json, evaluate=task.evaluate, **problem, **how)
    return print_next("train", out, "-o", out / "model.snug")
