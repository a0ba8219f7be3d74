"""snugnet tune"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from snugnet.cli import searching
from snugnet.cli.terminal import messages, print_next, print_table
from snugnet.errors import SnugnetError


def run(
    run: Annotated[Path, Argument(help="The folder of a demosaic or classify search.")],
    budget: Annotated[int, Option(min=2, help="Trainings for each network, repeats included.")] = 15,
    trial: Annotated[list[int] | None, Option(help="Tune only this trial of the front; repeatable.")] = None,
    solver: searching.SolverName = None,
    seed: searching.Seed = 0,
    workers: searching.Workers = None,
    scheduler: searching.Scheduler = None,
    as_json: searching.Json = False,
) -> None:
    """Tune the learning rate and L2 of each network on the front. The same command resumes."""
    from snugnet.optim.run_folder import RunFolder, refuse_change
    from snugnet.report import text
    from snugnet.report.page import write_report
    from snugnet.tasks import tuning
    from snugnet.tasks.base import stored_task

    folder = RunFolder(run)
    task, front = stored_task(folder.path, folder.manifest()["task"]), text.shown(folder.result())
    # Other pictures would make the tuned scores unlike the search's.
    refuse_change(
        run, *({"picture list": about.get("picture list")} for about in (folder.manifest()["task"], task.describe()))
    )
    if not front:
        raise SnugnetError(f"No trial of {run} has finished, so there is no front to tune.")
    numbers = [network.number for network in front]
    for number in set(trial or ()).difference(numbers):
        raise SnugnetError(f"Trial {number} is not on the front, which is trials {', '.join(map(str, numbers))}.")
    how = {"budget": budget, "solver": solver or "mads", "seed": seed, "workers": workers}
    for network in (network for network in front if not trial or network.number in trial):
        messages.print(f"Tuning trial {network.number}: {text.pairs(network.config)}")
        out = tuning.folder_of(folder.path, network.number)
        searching.search_with_progress(out, scheduler, **tuning.problem(task, network), **how)
    tunings = tuning.tunings_of(folder.path, front)
    if as_json:
        print(json.dumps({network.number: text.as_json(result) for network, result in tunings.items()}, default=str))
    else:
        print_table(*text.tuning_table(tunings))
    messages.print(f"Report: {write_report(run)}")
    print_next("train", run, "-o", run / "model.snug")
