"""snugnet train"""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from snugnet.cli.terminal import check_output, messages, print_next, progress, results
from snugnet.errors import SnugnetError

LINES_WITHOUT_TERMINAL = 10


def run(
    run: Annotated[Path, Argument(help="The folder of a search.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL")],
    steps: Annotated[int, Option(min=1)] = 20_000,
    trial: Annotated[int | None, Option(help="Train this trial's network instead of the pick.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the model file.")] = False,
) -> None:
    """Train a search's pick at full length. The same command resumes an interrupted training."""
    from snugnet.optim.run_folder import RunFolder
    from snugnet.report.text import pairs
    from snugnet.tasks.demosaic.task import DemosaicTask

    folder = RunFolder(run)
    task, result = DemosaicTask.from_description(folder.manifest()["task"]), folder.result()
    if trial is None and result.best is None:
        raise SnugnetError(f"No network in {run} meets the limits. Choose one with --trial.")
    number = result.best.number if trial is None and result.best else trial
    chosen = next((candidate for candidate in result.trials if candidate.number == number), None)
    if chosen is None:
        raise SnugnetError(f"{run} has no trial {number}.")
    check_output(output, force)
    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = folder.path / f"checkpoint-trial{number}-{steps}steps.safetensors"
    messages.print(f"{'Resuming' if checkpoint.exists() else 'Training'} trial {number}: {pairs(chosen.config)}")
    first: list[tuple[int, float]] = []

    def show(step: int) -> None:
        bar.update(counter, completed=step)
        if not first:
            first.append((step, time.monotonic()))
        elif not messages.is_terminal and step % max(steps // LINES_WITHOUT_TERMINAL, 1) == 0:
            pace = (time.monotonic() - first[0][1]) / (step - first[0][0])
            messages.print(f"Step {step} of {steps}, about {pace * (steps - step) / 60:.1f} min left")

    try:
        with progress() as bar:
            counter = bar.add_task("Training", total=steps)
            model, scores = task.train(chosen.config, chosen.seed, steps, checkpoint=checkpoint, on_step=show)
    except KeyboardInterrupt:
        messages.print("Stopped. Run the same command again to resume from the last checkpoint.")
        raise typer.Exit(130) from None
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    results.print(f"{output}: {model.params:,} parameters, {scores['cpsnr']:.2f} dB on held-out pictures")
    print_next("demosaic", "PHOTO.dng", "-o", "PHOTO.tif", "--model", output)
