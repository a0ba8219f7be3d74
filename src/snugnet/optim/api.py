"""`snugnet.search`."""

import contextlib
import numbers
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from snugnet.errors import SnugnetError, needs_extra, suggest
from snugnet.files import PathLike
from snugnet.machine import processor
from snugnet.optim import main_guard
from snugnet.optim.evaluation import Evaluate
from snugnet.optim.history import History, Trial
from snugnet.optim.loop import Loop
from snugnet.optim.meter import Meter
from snugnet.optim.problem import Problem
from snugnet.optim.result import Ending, Result, summarise
from snugnet.optim.solvers.base import RandomSearch, Solver
from snugnet.optim.solvers.enumeration import Axes, Enumeration, candidates, grid_axes, lipschitz_bound
from snugnet.optim.solvers.mads import Mads
from snugnet.optim.space import Config, Space, Variable, is_number
from snugnet.optim.workers import Workers

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

SOLVERS = ("mads", "exhaustive", "grid", "random", "tpe", "gp")
DEFAULT_BUDGET = 25
CONFIRMING_SHARE = 0.2
MAX_EXTRA_CONFIRMATIONS = 10


def search(
    evaluate: Evaluate,
    space: Mapping[str, Variable],
    *,
    cost: Callable[[Config], Mapping[str, float]] | None = None,
    minimize: str | Sequence[str] | None = None,
    maximize: str | Sequence[str] | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    start: Mapping[str, Any] | None = None,
    max_drop: Mapping[str, float] | None = None,
    key: Callable[[Config], Any] | None = None,
    measure: Callable[[Config], Mapping[str, float]] | None = None,
    measured_on: str | None = None,
    budget: int | None = None,
    solver: "str | BaseSampler" = "mads",  # noqa: UP037  unquoted, `inspect.signature` would need Optuna
    grid: int | Mapping[str, int] | None = None,
    lipschitz: float | None = None,
    noisy: bool = True,
    seed: int = 0,
    out: PathLike | None = None,
    task: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    callback: Callable[[Trial, int, int], None] | None = None,
) -> Result:
    """Find the best config of `space` in few calls of `evaluate(config, seed) -> {metric: value}`.

    Args:
        cost: The metrics that are known without training. A config over a limit on one is never trained.
        minimize, maximize: The objectives. Two give a front.
        at_least, at_most: Limits on any metric.
        start: A baseline, evaluated first.
        max_drop: How far each metric may fall below the baseline's measured value.
        key: Configs with one key are one network.
        measure: Measures a proposed config's cost before it is trained, replacing what `cost` predicted.
        measured_on: Names what `measure` depends on; by default, this processor. A run that is resumed on
            another is measured again.
        budget: Calls of `evaluate`, repeats included. By default 25, or the whole of a given grid or
            exhaustive search.
        solver: "mads", "exhaustive", "grid", "random", "tpe", "gp" or an Optuna sampler.
        grid: Grid points for every variable, or for some by name. By default, as many as the budget allows.
        lipschitz: The objective's Lipschitz constant, for a grid search's bound.
        noisy: Whether results vary with the seed. If so, part of the budget confirms the pick.
        out: A run folder. The same call resumes it.
        task: JSON data that identifies what `evaluate` does. A run folder made for other data is refused.
        executor, workers: Run trials on this executor, or in this many new processes.
        callback: Called as each trial finishes, with the trial, the trials finished so far and the budget.

    >>> from snugnet import Int
    >>> result = search(lambda config, seed: {"loss": abs(config["x"] - 3)}, {"x": Int(0, 9)}, minimize="loss")
    >>> result.best.config
    {'x': 3}
    """
    main_guard.stop_if_imported_again()
    for name, value, least in (("budget", budget, 1), ("workers", workers, 1), ("seed", seed, 0)):
        if value is not None and (not isinstance(value, numbers.Integral) or value < least):
            raise SnugnetError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    for name, function in (("evaluate", evaluate), ("cost", cost), ("key", key), ("measure", measure)):
        if not callable(function) and (function is not None or name == "evaluate"):
            raise SnugnetError(f"{name} must be a function, not {function!r}.")
    if not isinstance(measured_on, str | None):
        raise SnugnetError(f"measured_on must be a string, not {measured_on!r}.")
    if solver != "grid" and (grid is not None or lipschitz is not None):
        raise SnugnetError("grid and lipschitz apply to the grid solver only.")
    if lipschitz is not None and not (is_number(lipschitz) and lipschitz >= 0):
        raise SnugnetError(f"lipschitz must be a number, zero or more, not {lipschitz!r}.")
    problem = make_problem(space, cost, minimize, maximize, at_least, at_most, start, max_drop, key, noisy)
    history = History(problem)
    axes = grid_axes(problem, grid, budget or DEFAULT_BUDGET) if solver == "grid" else None
    chosen, reserve = _make_solver(solver, history, int(seed), budget, axes)

    with contextlib.ExitStack() as stack:
        folder = None
        if out is not None:
            from snugnet.optim.run_folder import RunFolder  # Optuna is slow to import

            folder = RunFolder(out)
            name = solver if isinstance(solver, str) else type(solver).__name__
            stack.enter_context(folder.writing(problem, {"solver": name, "seed": int(seed), "task": dict(task or {})}))
        pool = Workers(executor, None if workers == 1 and executor is None else workers)
        check_guard = stack.enter_context(main_guard.watching())
        if pool.are_processes:
            from snugnet.optim import annotations

            stack.enter_context(annotations.as_text(evaluate))
        stack.callback(pool.close)
        meter = Meter(measure, processor() if measured_on is None else measured_on) if measure else None
        loop = Loop(history, chosen, evaluate, pool, folder, reserve, meter, callback, check_guard)
        try:
            if folder:
                loop.resume(folder)
            reason = loop.run()
        except KeyboardInterrupt as interrupt:
            kept = f"Finished trials are kept in {out}. Run the same search again to resume."
            interrupt.add_note(kept if folder else "To keep finished trials and resume, give the search out=FOLDER.")
            raise
        coverage = chosen.coverage() if isinstance(chosen, Enumeration) else None
        ending = Ending(reason, coverage, lipschitz_bound(history, axes, lipschitz) if axes else None)
        if folder:
            folder.end(ending)
    return summarise(history, ending, loop.scratch)


def make_problem(
    space: Mapping[str, Variable],
    cost: Any = None,
    minimize: Any = None,
    maximize: Any = None,
    at_least: Any = None,
    at_most: Any = None,
    start: Any = None,
    max_drop: Any = None,
    key: Any = None,
    noisy: bool = True,
) -> Problem:
    """The arguments of `search` that say what is asked, checked."""
    lower, higher = (
        list(names) if isinstance(names, list | tuple) else [names] * (names is not None)
        for names in (minimize, maximize)
    )
    return Problem(
        Space(space), lower, higher, at_least or {}, at_most or {}, max_drop or {}, start, bool(noisy), cost, key
    )


def _make_solver(solver: Any, history: History, seed: int, budget: int | None, axes: Axes | None) -> tuple[Solver, int]:
    """The solver, and how much of the budget is kept for confirming its pick."""
    problem = history.problem
    share = CONFIRMING_SHARE * problem.noisy
    if solver in ("exhaustive", "grid"):
        configs = candidates(problem, axes)
        keys = {problem.key(config) for config in configs if history.is_affordable(config)}
        needed = len(keys | ({problem.key(problem.start)} if problem.start else set()))
        budget = budget or needed + min(round(share * needed), MAX_EXTRA_CONFIRMATIONS)
        return Enumeration(history, seed, budget, configs), 0 if needed <= budget else int(share * budget)
    budget = int(budget or DEFAULT_BUDGET)
    if solver in ("mads", "random"):
        return (Mads if solver == "mads" else RandomSearch)(history, seed, budget), int(share * budget)

    import optuna

    from snugnet.optim.solvers.peers import OptunaSolver, quiet_optuna

    if solver == "gp":
        with needs_extra("train"):
            import torch  # noqa: F401  Optuna's GPSampler needs it
    if solver in ("tpe", "gp"):
        with quiet_optuna():
            solver = (optuna.samplers.TPESampler if solver == "tpe" else optuna.samplers.GPSampler)(seed=seed)
    if not isinstance(solver, optuna.samplers.BaseSampler):
        raise SnugnetError(f"There is no solver {solver!r}. {suggest(solver, SOLVERS)}")
    return OptunaSolver(history, seed, budget, solver), int(share * budget)
