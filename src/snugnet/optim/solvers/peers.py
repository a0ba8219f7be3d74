"""Optuna's samplers as solvers, behind the same cost screen and de-duplication."""

import contextlib
import warnings
from collections.abc import Iterator

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from snugnet.optim.history import History, Trial
from snugnet.optim.problem import Metrics
from snugnet.optim.solvers.base import Proposal, Solver
from snugnet.optim.space import Choice, Config, Int, Space, Variable

MAX_REFUSALS = 10  # samplers can insist on a point; after this many in a row, a random one is taken


@contextlib.contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(level)


def distribution_of(variable: Variable) -> BaseDistribution:
    if isinstance(variable, Choice):
        plain = all(isinstance(option, str | int | float | None) for option in variable.options)
        return CategoricalDistribution(variable.options if plain else list(map(str, range(int(variable.size)))))
    step = None if variable.log else variable.step  # Optuna takes one or the other
    high = variable.nth(int(variable.size) - 1) if variable.step else variable.high
    if isinstance(variable, Int):
        return IntDistribution(int(variable.low), int(high), log=variable.log, step=int(step or 1))
    return FloatDistribution(variable.low, high, log=variable.log, step=step)


def params_of(space: Space, distributions: dict[str, BaseDistribution], config: Config) -> Config:
    pairs = zip(distributions.items(), space.codes(config), strict=True)
    return {name: distribution.to_external_repr(code) for (name, distribution), code in pairs}


class OptunaSolver(Solver):
    def __init__(self, history: History, seed: int, budget: int, sampler: optuna.samplers.BaseSampler) -> None:
        super().__init__(history, seed, budget)
        self._distributions = {name: distribution_of(v) for name, v in self.space.variables.items()}
        self._asked: dict[int, optuna.Trial] = {}
        self._replaying = True
        with quiet_optuna():
            self._study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(self.problem.objectives))

    def ask(self) -> Proposal | None:
        with quiet_optuna():
            for _ in range(MAX_REFUSALS):
                asked = self._study.ask(self._distributions)
                config = self._config(asked.params)
                if self.history.is_worth_training(config):
                    self._asked[self.history.next_number()] = asked
                    return Proposal(config, {"step": "sampler"})
                network = self.history.networks.get(self.problem.key(config))
                self._answer(asked, network.means if network and network.runs else self.problem.cost(config))
        other = self.random_config()
        return Proposal(other, {"step": "random"}) if other else None

    def restore(self, trial: Trial) -> None:
        # Asking again brings the sampler's own state, its random numbers included, to where it was.
        if self._replaying and trial.note.get("step") in ("sampler", "random"):
            proposal = self.ask()
            self._replaying = proposal is not None and proposal.config == trial.config
            if not self._replaying:  # several workers, or an unseeded sampler
                for asked in self._asked.values():
                    self._finish(asked, None)
                self._asked.clear()

    def tell(self, trial: Trial) -> None:
        with quiet_optuna():
            asked = self._asked.pop(trial.number, None)
            if asked is None:
                self._study.enqueue_trial(params_of(self.space, self._distributions, trial.config))
                asked = self._study.ask(self._distributions)
            self._answer(asked, trial.metrics)

    def _config(self, params: Config) -> Config:
        config = {}
        for name, variable in self.space.variables.items():
            code = self._distributions[name].to_internal_repr(params[name])
            if isinstance(variable, Choice):
                config[name] = variable.nth(int(code))
            else:
                config[name] = variable.decode(variable.to_unit([code]))[0] if variable.step else code
        return config

    def _answer(self, asked: optuna.Trial, metrics: Metrics) -> None:
        """Samplers ignore failed trials, so one without results is told as infeasible and as bad as any."""
        seen = [network.means for network in self.history.measured]
        if not seen:
            return self._finish(asked, None)

        def signed(metric: str, sign: int) -> float:
            value = metrics.get(metric)
            return sign * value if value is not None and value == value else max(sign * m[metric] for m in seen)

        for index, limit in enumerate(self.history.limits):
            excess = signed(limit.metric, limit.sign) - limit.sign * limit.bound
            asked.set_constraint(str(index), excess if limit.metric in metrics else max(excess, 1e-6))
        return self._finish(asked, [signed(o.metric, o.sign) for o in self.problem.objectives])

    def _finish(self, asked: optuna.Trial, values: list[float] | None) -> None:
        try:
            self._study.tell(asked, values, None if values else optuna.trial.TrialState.FAIL)
        except RuntimeError as error:  # samplers with a finite list call Study.stop after its last point
            if "Study.stop" not in str(error):
                raise
