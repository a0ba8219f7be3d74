"""snugnet search classify"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from snugnet.cli import limits, searching
from snugnet.cli.terminal import messages, print_next, training_progress
from snugnet.errors import SnugnetError, needs_extra

DEFAULT_DROP, USUAL_ACCURACY = 1.0, 90
# Memory is a peak, which most cuts leave as it is, so MACs are priced with it.
PRICES = {
    "macs": ["macs"],
    "latency": ["macs"],
    "memory": ["macs", "memory"],
    "params": ["params"],
    "bytes": ["params"],
}


def run(
    data: Annotated[str, Argument(help="Class folders, a folder of CIFAR-10's binary files, or cifar10.")],
    baseline: Annotated[Literal["resnet18", "resnet34", "resnet50"], Option()] = "resnet18",
    weights: Annotated[str | None, Option(metavar="FILE_OR_HUB_NAME", help="In safetensors.")] = None,
    max_drop: Annotated[float | None, Option(min=0, metavar="POINTS", help="Of accuracy, from the baseline's.")] = None,
    minimize: Annotated[Literal["macs", "params", "latency"] | None, Option(help="[default: macs]")] = None,
    max_macs: limits.MaxMacs = None,
    max_params: limits.MaxParams = None,
    max_latency: limits.MaxLatency = None,
    max_bytes: limits.MaxBytes = None,
    max_memory: limits.MaxMemory = None,
    measure: limits.Measure = None,
    resolution: Annotated[int | None, Option(min=16, help="The baseline's. [default: 224, or the pictures']")] = None,
    stem: Annotated[Literal["cifar", "imagenet"] | None, Option(help="[default: cifar up to 64 pixels]")] = None,
    space: Annotated[Literal["ranked", "paper"], Option(help="The paper's narrows every layer alike.")] = "ranked",
    from_scratch: Annotated[bool, Option("--from-scratch", help="Inherit nothing, as in the paper.")] = False,
    steps: Annotated[int | None, Option(min=1, help="For each trial. [default: an epoch; from scratch, 30]")] = None,
    baseline_steps: Annotated[int | None, Option(min=0, help="[default: 3 epochs from --weights, else 30]")] = None,
    out: searching.Out = Path("runs/classify"),
    budget: searching.Budget = None,
    solver: searching.SolverName = None,
    seed: searching.Seed = 0,
    workers: searching.Workers = None,
    scheduler: searching.Scheduler = None,
    dry_run: searching.DryRun = False,
    as_json: searching.Json = False,
) -> None:
    """Shrink a ResNet classifier in depth, width and resolution.

    It finds the cheapest network within --max-drop of the baseline, 1 point by default. With only
    --max limits, it finds the most accurate within them.
    """
    from snugnet.tasks.classify.data import load_dataset, locate
    from snugnet.tasks.classify.shape import Shape
    from snugnet.tasks.classify.task import EPOCHS_FROM_SCRATCH, MAX_TRIAL_STEPS, ClassifyTask, space_of, steps_for
    from snugnet.tasks.classify.timer import ClassifyTimer

    if from_scratch and (weights or baseline_steps is not None):
        raise SnugnetError("With --from-scratch the baseline is a trial like any other: it takes no weights or steps.")
    dataset = load_dataset(locate(data))
    side = resolution or dataset.natural_resolution()
    classes = ", ".join(dataset.classes[:5]) + (" and more" if len(dataset.classes) > 5 else "")
    messages.print(f"Found {dataset}. The classes are {classes}. The baseline sees {side} x {side} pixels.")
    shape = Shape.named(baseline, stem or ("cifar" if side <= 64 else "imagenet"), side, len(dataset.classes))
    usual = steps_for(EPOCHS_FROM_SCRATCH if from_scratch else 1, dataset, side)
    steps = steps or (usual if from_scratch else min(usual, MAX_TRIAL_STEPS))

    variables, start = space_of(shape)
    at_most = limits.given(macs=max_macs, params=max_params, latency=max_latency, bytes=max_bytes, memory=max_memory)
    problem: dict[str, Any] = {"space": variables, "start": start, "at_most": at_most}
    if at_most and max_drop is None and minimize is None:
        problem["maximize"] = "accuracy"
    else:
        max_drop = DEFAULT_DROP if max_drop is None else max_drop
        problem |= {"minimize": minimize or ("latency" if measure else "macs"), "max_drop": {"accuracy": max_drop}}
    priced = {price for metric in (*at_most, problem.get("minimize", "")) for price in PRICES.get(metric, ())}
    task = ClassifyTask(locate(data), shape, steps, from_scratch, tuple(sorted(priced)) if space == "ranked" else ())
    is_timed = minimize == "latency" or max_latency is not None or measure is not None

    def add_costs(task: ClassifyTask, run: Path | None) -> dict[str, Any]:
        problem.update(key=task.scaled, cost=task.cost)
        return limits.add_latency(problem, ClassifyTimer(measure, shape, task.scaled), run) if is_timed else {}

    if dry_run:
        add_costs(task, None)
        return searching.list_candidates(problem, as_json)

    with needs_extra("train"):
        from snugnet.tasks.classify import finish, scoring
        from snugnet.tasks.classify.baseline import with_baseline
    # Training the baseline can take hours, so whatever can be refused is refused first.
    limits.check_reachable(at_most, task.least_cost())
    with searching.cluster(scheduler):
        add_costs(task, out)
    if max_drop is not None and (doubt := scoring.doubt_about(max_drop, USUAL_ACCURACY, len(dataset.validation))):
        messages.print(doubt, style="yellow")
    if not from_scratch:
        task = with_baseline(task, out, weights, baseline_steps, seed, training_progress)
        limits.check_reachable(at_most, task.least_cost())
    timing = add_costs(task, out)
    about = task.describe() | ({"latency of": {"command": measure}} if is_timed else {})
    how = {"budget": budget, "solver": solver or "mads", "seed": seed, "workers": workers, "task": about, **timing}
    result = searching.search_with_progress(out, scheduler, evaluate=task.evaluate, **problem, **how)
    finish.compare(out, task, result, start, max_drop)
    searching.conclude(out, result, as_json)
    return print_next("train", out, "-o", out / "model.snug")
