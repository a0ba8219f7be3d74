"""A search on disk: run.json says what was asked, trials.log is an Optuna journal, trials/N holds files."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState

from snugnet.errors import SnugnetError
from snugnet.files import PathLike, replacing, write_atomically
from snugnet.optim.history import History, State, Trial
from snugnet.optim.problem import Problem
from snugnet.optim.result import Ending, Result, summarise
from snugnet.optim.solvers.base import StopReason
from snugnet.optim.solvers.enumeration import Bound
from snugnet.optim.solvers.peers import distribution_of, params_of, quiet_optuna

FORMAT = 1
STUDY = "snugnet"


def refuse_change(run: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    for name in before | now:
        if before.get(name) != now.get(name):
            change = f"its {name} was {before.get(name)}, and is now {now.get(name)}"
            raise SnugnetError(f"{run} holds a different search: {change}. Choose another run folder.")


class _Unlocked:
    """The folder's lock covers the journal, whose own lock file would outlive a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _storage(journal: Path) -> JournalStorage:
    return JournalStorage(JournalFileBackend(str(journal), lock_obj=_Unlocked()))  # type: ignore[arg-type]


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._manifest, self._journal = self.path / "run.json", self.path / "trials.log"

    def manifest(self) -> dict[str, Any]:
        if not self._manifest.is_file():
            raise SnugnetError(f"{self.path} is not a run folder: it has no run.json.")
        with self._reading(self._manifest):
            manifest: dict[str, Any] = json.loads(self._manifest.read_bytes())
            if manifest["format"] > FORMAT:
                raise SnugnetError(f"{self.path} has format {manifest['format']}, which needs a later snugnet.")
            return {name: manifest[name] for name in ("format", "problem", "solver", "seed", "task", "ending")}

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
            raise SnugnetError(
                f"{path} is damaged, or is not snugnet's ({error!r}). It has been left as it is."
            ) from error

    def locked(self) -> contextlib.AbstractContextManager[object]:
        if self.path.is_file():
            raise SnugnetError(f"{self.path} is a file, so it cannot be the run folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise SnugnetError(f"Another search is writing to {self.path}.") from None

    @contextlib.contextmanager
    def writing(self, problem: Problem, settings: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for one search, after checking that it is empty or holds this same search."""
        if not self._manifest.exists() and (self._journal.exists() or (self.path / "trials").exists()):
            raise SnugnetError(f"{self.path} holds trials but no run.json. Choose another run folder.")
        with self.locked():
            asked = json.loads(json.dumps({"problem": problem.describe(), **settings}))
            if self._manifest.exists():
                self.manifest()  # refuses another program's
            self._drop_torn_line()
            if self._stored():
                self._check_same(asked)
            else:  # nothing has been learnt yet, so a corrected search may take the folder
                self._journal.unlink(missing_ok=True)
            self._save({"format": FORMAT, **asked, "ending": asdict(Ending())})
            self._open_study(problem, self._journal)
            yield

    def _open_study(self, problem: Problem, journal: Path) -> None:
        self._distributions = {name: distribution_of(v) for name, v in problem.space.variables.items()}
        directions = [StudyDirection.MINIMIZE if o.sign > 0 else StudyDirection.MAXIMIZE for o in problem.objectives]
        with quiet_optuna():
            self._study = optuna.create_study(
                storage=_storage(journal), study_name=STUDY, directions=directions, load_if_exists=True
            )

    def _save(self, manifest: dict[str, Any]) -> None:
        write_atomically(self._manifest, json.dumps(manifest, indent=1).encode())

    def _check_same(self, asked: dict[str, Any]) -> None:
        def flat(manifest: dict[str, Any]) -> dict[str, Any]:
            return {**manifest["task"], **manifest["problem"], "solver": manifest["solver"], "seed": manifest["seed"]}

        refuse_change(self.path, flat(self.manifest()), flat(asked))

    def _drop_torn_line(self) -> None:
        """A write cut short leaves half a line, to which the next one would be glued."""
        if self._journal.exists():
            with self._journal.open("r+b") as file:
                file.truncate(file.read().rfind(b"\n") + 1)

    def _stored(self) -> list[dict[str, Any]]:
        if not self._journal.exists():
            return []
        with self._reading(self._journal), quiet_optuna():
            storage = _storage(self._journal)
            trials = [t for s in storage.get_all_studies() for t in storage.get_all_trials(s._study_id, False)]
            return [trial.user_attrs for trial in trials]

    def trials(self, problem: Problem) -> list[tuple[Trial, int]]:
        """The stored trials in the order in which they finished, each with a number for its network."""
        trials = []
        with self._reading(self._journal):
            for stored in self._stored():
                fields = {name: stored[name] for name in ("number", "seed", "metrics", "error", "seconds", "note")}
                folder = self.trial_folder(stored["number"]) if stored["has_files"] else None
                config = problem.space.from_codes(stored["codes"])
                trials.append(
                    (Trial(config=config, state=State(stored["state"]), folder=folder, **fields), stored["network"])
                )
        return trials

    def trial_folder(self, number: int) -> Path:
        return self.path / "trials" / str(int(number))

    def clear_trial_folder(self, number: int) -> Path:
        folder = self.trial_folder(number)
        shutil.rmtree(folder, ignore_errors=True)  # left by a trial that was killed before it was recorded
        return folder

    def append(self, history: History, trial: Trial) -> None:
        """Only finished trials are written, in one line each, so a kill leaves none half done."""
        problem, complete = history.problem, trial.state is State.COMPLETE
        stored = {
            name: getattr(trial, name) for name in ("number", "seed", "state", "metrics", "error", "seconds", "note")
        }
        stored["codes"] = problem.space.codes(trial.config)
        stored["network"] = history.network_of(trial).trials[0].number
        stored["has_files"] = trial.folder is not None
        excesses = {str(limit): limit.excess(trial.metrics[limit.metric]) for limit in history.limits if complete}
        frozen = optuna.trial.create_trial(
            state=TrialState.COMPLETE
            if complete
            else TrialState.FAIL
            if trial.state is State.FAILED
            else TrialState.PRUNED,
            values=[trial.metrics[objective.metric] for objective in problem.objectives] if complete else None,
            params=params_of(problem.space, self._distributions, trial.config),
            distributions=self._distributions,
            user_attrs=stored,
            constraints=excesses or None,
        )
        self._study.add_trial(frozen)

    def rewrite(self, history: History) -> None:
        """Replace the stored trials by those of the history, all at once."""
        with replacing(self._journal) as partial:
            self._open_study(history.problem, partial)
            for trial in history.trials:
                self.append(history, trial)
        self._open_study(history.problem, self._journal)

    def end(self, ending: Ending) -> None:
        self._save(self.manifest() | {"ending": asdict(ending)})

    def result(self) -> Result:
        """The run as it stands. It takes no lock, so it works while the search goes on."""
        manifest = self.manifest()
        with self._reading(self._manifest):
            history = History(Problem.from_description(manifest["problem"]))
            stored = manifest["ending"]
            bound = Bound(**stored["bound"]) if stored["bound"] else None
            ending = Ending(StopReason(stored["reason"]), stored["coverage"], bound)
        keys: dict[int, Any] = {}
        with self._reading(self.path):  # each file may be well formed, and yet not fit the other
            for trial, network in self.trials(history.problem):
                history.begin(trial, keys.setdefault(network, history.problem.key(trial.config)))
                history.finish(trial)
            return summarise(history, ending)
