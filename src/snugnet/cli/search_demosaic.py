"""snugnet search demosaic"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from snugnet.cli import limits, searching
from snugnet.cli.terminal import messages, parse_size, print_next
from snugnet.errors import needs_extra
from snugnet.onnx_runtime import runtime

Baselines = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="dmcnn, dmcnn-vd, dmcnn-vd-N or none; repeatable. [default: both, for the paper]"),
]


def run(
    pictures: Annotated[Path | None, Argument(help="A folder of pictures. [default: generated scenes]")] = None,
    space: Annotated[Literal["edge", "paper"], Option(help="The family of networks.")] = "edge",
    min_cpsnr: Annotated[float | None, Option(metavar="DB", help="On held-out pictures, after --steps.")] = None,
    max_macs: limits.MaxMacs = None,
    max_params: limits.MaxParams = None,
    max_latency: limits.MaxLatency = None,
    max_bytes: limits.MaxBytes = None,
    max_memory: limits.MaxMemory = None,
    size: Annotated[str, Option(metavar="WxH", help="The frame that latency is measured on.")] = "1920x1080",
    measure: limits.Measure = None,
    steps: Annotated[int, Option(min=1, help="Training steps for each trial.")] = 500,
    baseline: Baselines = None,
    test: Annotated[list[Path] | None, Option(metavar="FOLDER", help="Scored after the search; repeatable.")] = None,
    out: searching.Out = Path("runs/demosaic"),
    budget: searching.Budget = None,
    solver: searching.SolverName = None,
    seed: searching.Seed = 0,
    workers: searching.Workers = None,
    scheduler: searching.Scheduler = None,
    dry_run: searching.DryRun = False,
    as_json: searching.Json = False,
) -> None:
    """Search for a demosaicing network.

    With --min-cpsnr it finds the cheapest that reaches it. With only --max limits it finds the best
    within them. With no limit, and in the paper's space, it finds the front of quality against cost.
    """
    from snugnet.report.text import trade_off
    from snugnet.tasks.demosaic import finish
    from snugnet.tasks.demosaic.task import SPACES, PaperTask
    from snugnet.tasks.demosaic.timer import DemosaicTimer

    task, is_paper = SPACES[space](pictures and pictures.expanduser().resolve(), steps), space == "paper"
    about, timer = task.describe(), DemosaicTimer(measure, task, *parse_size(size))
    paper, tests = PaperTask(task.pictures, steps), [folder.expanduser().resolve() for folder in test or ()]
    names = [name.lower() for name in baseline or (finish.PAPER_BASELINES if is_paper else ()) if name != "none"]
    baselines = [{"config": config, **paper.cost(config)} for config in map(finish.baseline_config, names)]
    finish.check_test_folders(task, tests)
    if not dry_run and not scheduler:
        if is_paper or names:
            runtime()
        with needs_extra("train"):
            import torch  # noqa: F401
        task.load(steps)  # so that a bad folder is refused now, not in every trial

    at_most = limits.given(macs=max_macs, params=max_params, latency=max_latency, bytes=max_bytes, memory=max_memory)
    is_timed = max_latency is not None or measure is not None
    problem: dict[str, Any] = {"space": task.space, "cost": task.cost, "at_most": at_most}
    problem |= {"maximize": "cpsnr"} if min_cpsnr is None else {"at_least": {"cpsnr": min_cpsnr}}
    if min_cpsnr is not None or not at_most or is_paper:
        problem["minimize"] = "latency" if is_timed else "params" if is_paper else "macs"
    timing = limits.add_latency(problem, timer, None if dry_run else out) if is_timed else {}
    if dry_run:
        return searching.list_candidates(problem, as_json, baselines)
    if is_timed:
        about["latency of"] = {"command": measure, "width": timer.width, "height": timer.height}
    how = {"budget": budget, "solver": solver or ("exhaustive" if is_paper else "mads"), "task": about, **timing}
    result = searching.search_with_progress(
        out, scheduler, evaluate=task.evaluate, seed=seed, workers=workers, **problem, **how
    )

    if names or tests or is_paper:
        finished = {f"trial {network.number}": (network, timer) for network in trade_off(result)}
        for name in names:
            messages.print(f"Baseline {name}")
            settings = finish.baseline_problem(task, name)
            if trained := searching.search_with_progress(
                out / "baselines" / name, scheduler, seed=seed, **settings
            ).best:
                finished[name] = trained, replace(timer, task=paper)
        messages.print("Timing and testing the front.")
        finish.compare(out, finished, names, tests)
    else:
        finish.drop_stale_latency(out, timer)
    searching.conclude(out, result, as_json)
    return print_next("train", out, "-o", out / "model.snug")
