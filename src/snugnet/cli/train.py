"""snugnet train"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from snugnet.cli.terminal import check_output, messages, print_next, results, training_progress
from snugnet.errors import SnugnetError
from snugnet.files import write_atomically

Steps = Annotated[int | None, Option(min=1, help="[default: 20,000 edge; 100,000 paper; 10 trials' for a classifier]")]


def run(
    run: Annotated[Path, Argument(help="The folder of a search.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL")],
    steps: Steps = None,
    trial: Annotated[int | None, Option(help="Train this trial's network instead of the pick.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the model file.")] = False,
) -> None:
    """Train a search's pick at full length. The same command resumes an interrupted training."""
    from snugnet.optim.run_folder import RunFolder
    from snugnet.report.text import pairs
    from snugnet.tasks.base import stored_task
    from snugnet.tasks.tuning import tunings_of

    folder = RunFolder(run)
    task, result = stored_task(folder.path, folder.manifest()["task"]), folder.result()
    if trial is None and result.best is None:
        raise SnugnetError(f"No network in {run} meets the limits. Choose one with --trial.")
    number = result.best.number if trial is None and result.best else trial
    chosen = next((candidate for candidate in result.trials if candidate.number == number), None)
    if chosen is None:
        raise SnugnetError(f"{run} has no trial {number}.")
    check_output(output, force)
    output.parent.mkdir(parents=True, exist_ok=True)
    tunings = tunings_of(folder.path, (network for network in result.candidates if network.config == chosen.config))
    rates = next((tuning.best.config for tuning in tunings.values() if tuning.best), {})
    steps = steps or task.full_steps
    checkpoint = folder.path / f"checkpoint-trial{number}-{steps}steps{'-tuned' if rates else ''}.safetensors"
    messages.print(
        f"{'Resuming' if checkpoint.exists() else 'Training'} trial {number}: {pairs(chosen.config | rates)}"
    )
    with training_progress("Training", steps) as on_step:
        model, scores = task.train(chosen.config, chosen.seed, steps, checkpoint=checkpoint, on_step=on_step, **rates)
    write_atomically(output, model)
    checkpoint.unlink(missing_ok=True)
    scored = f"{task.quality} {scores[task.quality]:.2f} on the validation pictures"
    results.print(f"{output}: {chosen.metrics['params']:,.0f} parameters, {scored}")
    if task.quality == "cpsnr":
        print_next("demosaic", "PHOTO.dng", "-o", "PHOTO.tif", "--model", output)
    else:
        print_next("export", output, "--to", "onnx", "-o", output.with_suffix(".onnx"))
