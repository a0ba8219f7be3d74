"""The trial loop: propose, screen, evaluate, record."""

import difflib
import functools
import logging
import math
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import ThreadpoolController

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically
from snugnet.optim.beliefs import Beliefs, is_noisy
from snugnet.optim.evaluation import Evaluate, Evaluation, RunningTrial, run_trial
from snugnet.optim.history import History, State, Trial
from snugnet.optim.meter import Meter
from snugnet.optim.problem import violation
from snugnet.optim.solvers.base import Proposal, Solver, StopReason
from snugnet.optim.workers import Workers

if TYPE_CHECKING:
    from snugnet.optim.run_folder import RunFolder

logger = logging.getLogger("snugnet")
MAX_FAILURES_IN_A_ROW = 5
MAX_SCREENED_PER_TRIAL = 10
MAX_ATTEMPTS = 3  # a trial that loses its worker this often is what kills it


@dataclass
class Loop:
    history: History
    solver: Solver
    evaluate: Evaluate
    workers: Workers
    folder: RunFolder | None
    reserve: int  # the end of the budget, kept for confirming the pick
    meter: Meter | None
    callback: Callable[[Trial, int, int], None] | None
    check_guard: Callable[[], None]  # raises if a trial was lost to a script with no __main__ guard

    def __post_init__(self) -> None:
        self.problem = self.history.problem
        self.scratch: tempfile.TemporaryDirectory[str] | None = None
        self._attempts: Counter[int] = Counter()
        self._unsaved: list[Trial] = []
        self._has_succeeded = False
        self._failures_in_a_row = 0
        self._blas = ThreadpoolController()

    def resume(self, folder: RunFolder) -> None:
        stored = [trial for trial, _ in folder.trials(self.problem)]
        is_remeasured = self.meter is not None and self.meter.retake_stale(self.problem, stored)
        for trial in stored:
            if measured := trial.note.get("measured"):
                self.problem.record_measurement(trial.config, measured)
            for metric, cost in self.problem.cost(trial.config).items():
                if not math.isclose(trial.metrics.get(metric, cost), cost, rel_tol=1e-6) and not math.isnan(cost):
                    change = f"the {metric} of {trial.config} was {trial.metrics[metric]:g}, and is now {cost:g}"
                    raise SnugnetError(f"{folder.path} holds a different search: {change}. Choose another run folder.")
            if is_remeasured and trial.state is State.SCREENED and self.history.is_affordable(trial.config):
                continue  # it was never trained, and now it may be
            self.solver.restore(trial)
            self.history.begin(trial)
            self._record(trial)
            self._has_succeeded |= bool(self.history.network_of(trial).runs)
        if is_remeasured:
            folder.rewrite(self.history)

    def run(self) -> StopReason:
        history, budget = self.history, self.solver.budget
        while True:
            # A timing shares the cores with no training: with `measure`, trials start in rounds.
            batch: list[Trial] = []
            while not (self.meter and len(history.running) > len(batch)) and not self.workers.has_result():
                if history.spent >= budget or len(history.running) >= self.workers.count:
                    break
                with self._blas.limit(limits=1):  # threads slow small matrices down, and change their sums
                    proposal = self._propose()
                if proposal is None:
                    break
                if trial := self._begin(proposal):
                    batch.append(trial)
                if not self.meter:
                    self._submit(batch.pop())
            for trial in batch:
                self._submit(trial)
            if not history.running:
                if self.folder and self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                    logger.warning(
                        "The last %d trials failed. The same search tries the latest again.", self._failures_in_a_row
                    )
                if not history.spent:
                    self._report_nearest_cost()
                return StopReason.BUDGET if history.spent >= budget else self.solver.stop_reason
            self._collect()

    def _report_nearest_cost(self) -> None:
        space, limits = self.problem.space, self.history.limits
        configs = space.configs(np.vstack([np.zeros(len(space)), space.sample(self.solver.rng(), 1000)]))
        costs = [self.problem.cost(config) for config in configs]
        nearest = int(np.argmin([violation([one for one in limits if one.metric in c], c) for c in costs]))
        logger.warning("No config is within the cost limits. The nearest is %s: %s", configs[nearest], costs[nearest])

    def _propose(self) -> Proposal | None:
        history, start = self.history, self.problem.start
        if len(history.trials) - history.spent >= MAX_SCREENED_PER_TRIAL * self.solver.budget:
            self.solver.stop_reason = StopReason.SCREENED
            return None
        if start and history.is_new(start) and (self.problem.max_drop or history.is_affordable(start)):
            return Proposal(start, {"step": "start"})
        if self.problem.max_drop and history.baseline is None:
            return None  # the limits are not known until the baseline is
        if not self._has_succeeded and self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            return None  # those still running will decide
        if not self._has_succeeded and self._failures_in_a_row == MAX_FAILURES_IN_A_ROW - 1:
            smallest = self.problem.space.configs(np.zeros((1, len(self.problem.space))))[0]
            if history.is_worth_training(smallest):  # the likeliest to work, before giving up
                return Proposal(smallest, {"step": "smallest"})
        if self.solver.plans_repeats:
            return self.solver.ask()
        if self.solver.budget - history.spent > self.reserve:
            return self.solver.ask() or self._confirm()
        return self._confirm() or self.solver.ask()

    def _confirm(self) -> Proposal | None:
        history = self.history
        if not history.measured or not any(is_noisy(history, metric) for metric in self.problem.metrics):
            return None
        beliefs = Beliefs(history, remaining=self.solver.budget - history.spent)
        repeat = beliefs.best_repeat()
        network = beliefs.unconfirmed_pick() or (repeat[0] if repeat else None)
        return Proposal(network.config, {"step": "repeat"}) if network else None

    def _begin(self, proposal: Proposal) -> Trial | None:
        """Enter a trial in the history. Returns None if its measured cost rules it out."""
        number = self.history.next_number()
        seed = int(np.random.SeedSequence([self.solver.seed, number]).generate_state(1)[0] >> 1)
        trial = Trial(number, proposal.config, seed, note=dict(proposal.note))
        if self.meter and self.history.is_new(trial.config):
            self.meter.take(trial)
            self.problem.record_measurement(trial.config, trial.note["measured"])
        self.history.begin(trial)
        if (
            self.meter
            and not self.history.network_of(trial).sets_limits
            and not self.history.is_affordable(trial.config)
        ):
            self._finish(trial, Evaluation(State.SCREENED))
            return None
        return trial

    def _submit(self, trial: Trial) -> None:
        self._attempts[trial.number] += 1
        running = RunningTrial(trial.number, self.history.limits)
        self.workers.submit(
            trial.number, functools.partial(run_trial, self.evaluate, trial.config, trial.seed, running)
        )

    def _collect(self) -> None:
        number, outcome = self.workers.next_result()
        self.check_guard()
        trial = self.history.running[number]
        if isinstance(outcome, Evaluation):
            self._finish(trial, outcome)
        elif isinstance(outcome, pickle.PicklingError) or "pickle" in str(outcome):
            raise SnugnetError(f"evaluate cannot be sent to the workers: {outcome}") from outcome
        elif self._attempts[number] < MAX_ATTEMPTS:
            logger.warning("Trial %d lost its worker, and runs again.", number)
            self._submit(trial)
        else:
            self._finish(trial, Evaluation(State.FAILED, error=f"Its worker died {MAX_ATTEMPTS} times: {outcome!r}"))

    def _finish(self, trial: Trial, evaluation: Evaluation) -> None:
        cost = {name: value for name, value in self.problem.cost(trial.config).items() if math.isfinite(value)}
        trial.state, trial.error, trial.seconds = evaluation.state, evaluation.error, evaluation.seconds
        trial.metrics = evaluation.metrics | cost
        missing = [metric for metric in self.problem.metrics if metric not in trial.metrics]
        if missing and trial.state in (State.COMPLETE, State.STOPPED):
            self._refuse_misspelling(missing, [*evaluation.reported, *cost])
            given = ", ".join([*evaluation.reported, *cost]) or "nothing"
            cause = "was stopped with" if trial.state is State.STOPPED else "gave"
            trial.state, trial.error = State.FAILED, f"It {cause} no finite {', '.join(missing)} (it gave {given})."
        if evaluation.files:
            trial.folder = self._folder_for(trial.number)
            for name, content in evaluation.files.items():
                write_atomically(trial.folder / name, content)
        self._record(trial)
        if trial.state is State.FAILED:
            logger.warning("Trial %d %s failed: %s", trial.number, trial.config, last_line(trial.error))
            self._failures_in_a_row += 1
        elif trial.state is not State.SCREENED:
            self._failures_in_a_row = 0
        self._give_up_if_hopeless(trial, evaluation)
        self._has_succeeded |= trial.state in (State.COMPLETE, State.STOPPED)
        # Failures before any success, or many in a row, are likely a bug or an outage. Unsaved, they run again.
        self._unsaved.append(trial)
        is_healthy = self._has_succeeded and self._failures_in_a_row < MAX_FAILURES_IN_A_ROW
        while is_healthy and self._unsaved and self.folder:
            self.folder.append(self.history, self._unsaved.pop(0))
        if self.callback:
            self.callback(trial, self.history.spent - len(self.history.running), self.solver.budget)

    def _record(self, trial: Trial) -> None:
        self.history.finish(trial)
        self.solver.tell(trial)

    def _folder_for(self, number: int) -> Path:
        if self.folder:
            return self.folder.clear_trial_folder(number)
        self.scratch = self.scratch or tempfile.TemporaryDirectory(prefix="snugnet-")
        return Path(self.scratch.name) / str(number)

    def _refuse_misspelling(self, missing: list[str], given: list[str]) -> None:
        spare = {name.lower(): name for name in given if name not in self.problem.metrics}
        for metric in missing if not self._has_succeeded else ():
            if metric not in given and (close := difflib.get_close_matches(metric.lower(), spare, n=1)):
                raise SnugnetError(f"No metric is called {metric!r}. Did you mean {spare[close[0]]!r}?")

    def _give_up_if_hopeless(self, trial: Trial, evaluation: Evaluation) -> None:
        if self.history.network_of(trial).sets_limits and self.history.baseline is None:
            message = "The baseline did not finish, and max_drop is relative to it"
        elif trial.state is State.FAILED and not self._has_succeeded:
            failures = self._failures_in_a_row
            if self.history.running or failures < min(
                MAX_FAILURES_IN_A_ROW, self.solver.budget, self.problem.space.size
            ):
                return
            message = f"All {failures} trials so far failed"
        else:
            return
        error = SnugnetError(f"{message}: {last_line(trial.error or trial.state)}")
        if evaluation.exception is None and trial.error and "\n" in trial.error:
            error.add_note(trial.error)
        raise error from evaluation.exception


def last_line(text: str | None) -> str:
    return (text or "").strip().rpartition("\n")[2]
