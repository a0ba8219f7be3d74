"""What the trials say about every network, tried or not, and what one more trial would gain."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from snugnet.optim import pareto
from snugnet.optim.failures import FailureModel
from snugnet.optim.features import TINY, Warp, features_of
from snugnet.optim.gaussian_process import GaussianProcess
from snugnet.optim.history import History, Network
from snugnet.optim.problem import Limit, Objective, violation
from snugnet.optim.space import Array

CONFIDENCE = 0.85  # the least chance of meeting the limits that a pick should have; most have far more
RISK_PRICE = 0.5  # a 10% chance of missing the limits counts as 5% of the objective's range
CONFIRMING_SHARE = 0.12  # of the trials go to the pick itself: it was chosen for results that may be lucky
PLANNED_REPEATS = 4  # a network is worth trying if this many trainings could confirm it
MAX_MODELLED = 160
DOOMED = 0.5  # a point less likely than this to train at all is tried last
COST_WEIGHT = 0.3
CORNER_MARGIN = 0.05  # the area under a front is measured from this far beyond the worst seen
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(9)  # for expectations over a normal variable

Estimates = dict[str, tuple[Array, Array]]  # by metric: means and standard deviations, warped


def is_noisy(history: History, metric: str) -> bool:
    """Whether a metric may change between trainings. Two networks whose repeats agree exactly rule that out."""
    if not history.problem.noisy or metric in history.problem.known:
        return False
    agree = [len({run.metrics[metric] for run in n.runs}) == 1 for n in history.measured if len(n.runs) > 1]
    return len(agree) < 2 or not all(agree)


def _shortfall(level: Any, mean: Array, deviation: Array) -> Array:
    """The expected amount by which a normal variable falls short of a level."""
    z = np.clip((level - mean) / (deviation + TINY), -40, 40)
    return np.asarray((level - mean) * ndtr(z) + deviation * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


class Beliefs:
    """Models of every objective and limited metric. It needs one measured network or more."""

    def __init__(self, history: History, *, remaining: int = PLANNED_REPEATS) -> None:
        self.history, self.problem, self.limits = history, history.problem, history.limits
        self._repeats = int(np.clip(remaining, 1, PLANNED_REPEATS))
        self.networks = self._most_telling(history.measured)
        self.points = np.array([network.point for network in self.networks])
        self.values = {m: np.array([n.means[m] for n in self.networks]) for m in self.problem.metrics}
        self.warps = {metric: self._warp(metric) for metric in self.problem.metrics}
        self._cost_ranges = {m: self.warps[m](self.values[m]) for m in self.problem.known}
        features, groups = self._features(self.points, self.values)
        counts = np.array([len(network.runs) for network in self.networks], float)
        self.models, self.tried = {}, {}
        for metric, warp in self.warps.items():
            means = warp(self.values[metric])
            if metric in self.problem.known:
                self.tried[metric] = means, np.zeros(len(means))
                continue
            runs = [(i, run.metrics[metric]) for i, n in enumerate(self.networks) for run in n.runs]
            rows, values = (np.array(column) for column in zip(*runs, strict=True))
            scatter = np.bincount(rows, (warp(values) - means[rows]) ** 2)
            noisy = is_noisy(history, metric)
            self.models[metric] = GaussianProcess(features, groups, means, counts, scatter, noisy=noisy)
            self.tried[metric] = self.models[metric].denoised() if noisy else (means, np.zeros(len(means)))
        self.confidence = self._chance(self.tried, repeats=None)
        if (baseline := history.baseline) in self.networks and not self.problem.fixed_limits:
            self.confidence[self.networks.index(baseline)] = not violation(self.limits, baseline.means)
        self.passed = np.array([n.is_complete and not violation(self.limits, n.means) for n in self.networks])
        self._sure = self.passed & (self.confidence >= CONFIDENCE)
        self.losses = self._losses(self.tried)
        self._settled = self.losses[self.picks() if self._sure.any() else []]
        self.front = self._settled  # to which `expect_running` may add

    def _most_telling(self, networks: list[Network]) -> list[Network]:
        """The networks nearest to the front first, since only so many fit in the model."""
        losses = np.array([self.history.losses(network) for network in networks])
        excess = np.array([violation(self.limits, network.means) for network in networks])
        scores = losses if losses.shape[1] == 2 else np.c_[losses, excess]
        order: list[int] = []
        rest = np.arange(len(networks))
        while len(rest) and len(order) < MAX_MODELLED:
            layer = pareto.front(scores[rest])
            order += rest[layer].tolist()
            rest = np.delete(rest, layer)
        repeated_first = sorted(order, key=lambda i: len(networks[i].runs) == 1)
        return [networks[i] for i in repeated_first[: 2 * MAX_MODELLED]]

    def _warp(self, metric: str) -> Warp:
        goal: list[Objective | Limit] = [*self.problem.objectives, *self.limits]
        roles = [role for role in goal if role.metric == metric]
        bounds = [role.bound for role in roles if isinstance(role, Limit)]
        exact = metric in self.problem.known or len({role.sign for role in roles}) > 1
        return Warp.fit(self.values[metric], roles[0].sign, bounds, exact=exact, noisy=is_noisy(self.history, metric))

    def _features(self, points: Array, costs: dict[str, Array]) -> tuple[Array, Array]:
        features, groups = features_of(self.problem, points)
        # Two things tend to move a network's quality: all of its sizes together and, less surely, its cost.
        if (sizes := self.problem.space.ordered[groups]).sum() > 1:
            features = np.c_[features, features[:, sizes].mean(1)]
            groups.append(-2)
        for metric, seen in self._cost_ranges.items():
            span = max(np.ptp(seen), 1.0) if self.warps[metric].log else np.ptp(seen) or 1.0
            scaled = np.clip((self.warps[metric](costs[metric]) - seen.mean()) / span, -9, 9)
            features = np.c_[features, scaled * (COST_WEIGHT if -2 in groups else 1)]
            groups.append(-1)
        return features, np.array(groups)

    def _costs(self, points: Array) -> dict[str, Array]:
        return dict(zip(self.problem.known, self.problem.costs(points).T, strict=True))

    def _losses(self, estimates: Estimates) -> Array:
        return np.stack([estimates[objective.metric][0] for objective in self.problem.objectives], 1)

    def _chance(self, estimates: Estimates, repeats: int | None) -> Array:
        """The chance of meeting the limits or, given `repeats`, of being shown to by that many trainings."""
        chance = np.ones(len(next(iter(estimates.values()))[0]))
        for limit in self.limits:
            warp, (mean, deviation) = self.warps[limit.metric], estimates[limit.metric]
            margin = limit.sign * warp.sign * (warp(limit.bound) - mean)
            noise = self.models[limit.metric].noise if limit.metric in self.models else 0.0
            baseline = self.history.baseline
            doubt = noise**2 / len(baseline.runs) if limit.relative and baseline else 0.0
            variance = deviation**2
            if repeats is None:
                variance = variance + doubt
            else:
                left = variance * noise**2 / (noise**2 + repeats * variance + TINY)
                margin, variance = margin - ndtri(CONFIDENCE) * np.sqrt(left + doubt), variance - left
            chance *= np.where(variance > 0, ndtr(margin / np.sqrt(np.maximum(variance, TINY))), margin >= 0)
        return chance

    def _improvement(self, estimates: Estimates) -> Array:
        """The expected gain in the objective or, with two, in the area that the front dominates."""
        names = [objective.metric for objective in self.problem.objectives]
        if not len(self.front):
            return np.ones(len(estimates[names[0]][0]))

        if len(names) == 1:
            return _shortfall(self.front[0, 0], *estimates[names[0]])

        def shortfall(axis: int, levels: Array) -> Array:
            undo, (mean, deviation) = self.warps[names[axis]].unsqueezed, estimates[names[axis]]
            nodes = zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True) if deviation.any() else [(0, 1)]
            return np.asarray(
                sum(w * np.maximum(undo(levels) - undo(mean + z * deviation)[:, None], 0) for z, w in nodes)
            )

        corner = self.losses.max(0) + CORNER_MARGIN * np.ptp(self.losses, axis=0) + 1e-9
        widths = np.diff(shortfall(0, np.r_[self.front[:, 0], corner[0]]), prepend=0)
        return np.asarray((np.maximum(widths, 0) * shortfall(1, np.r_[corner[1], self.front[:, 1]])).sum(1))

    @cached_property
    def _failures(self) -> FailureModel | None:
        failed = [n.point for n in self.history.networks.values() if not n.runs and not n.is_running]
        return FailureModel(self.problem, np.array(failed[-MAX_MODELLED // 4 :]), self.points) if failed else None

    def _estimate(self, points: Array, costs: dict[str, Array]) -> Estimates:
        features = self._features(points, costs)[0]
        exact = {metric: (self.warps[metric](cost), np.zeros(len(cost))) for metric, cost in costs.items()}
        return exact | {metric: model.predict(features) for metric, model in self.models.items()}

    def expect_running(self) -> None:
        """Count on running trials to turn out as predicted, so that workers do not crowd one spot."""
        points = np.array([n.point for n in self.history.networks.values() if not n.runs and n.is_running])
        if not len(points):
            return
        costs = self._costs(points)
        estimates = self._estimate(points, costs)
        likely = self._chance(estimates, self._repeats) > 0.5
        losses = np.vstack([self.front, self._losses(estimates)[likely]])
        self.front = losses[pareto.front(losses)]
        for model in self.models.values():
            model.expect(self._features(points, costs)[0])

    def can_gain(self, points: Array) -> Array:
        """False where the known costs alone rule a point out."""
        costs, possible = self._costs(points), self.history.affordable(points)
        (first, *others) = (objective.metric for objective in self.problem.objectives)
        if not others and first in costs and len(self._settled):
            possible &= self.warps[first](costs[first]) < self._settled[0, 0]
        return np.asarray(possible)

    def gain(self, points: Array) -> Array:
        """What training each new point is expected to gain, or -1 where it is sure to gain nothing."""
        gains, possible = np.full(len(points), -1.0), self.can_gain(points)
        if possible.any():
            points = points[possible]
            estimates = self._estimate(points, self._costs(points))
            gains[possible] = self._improvement(estimates) * self._chance(estimates, self._repeats)
            if self._failures:
                chance = self._failures.chance_of_success(points)
                gains[possible] = (gains[possible] * chance + TINY) * (chance > DOOMED)
        return gains

    def best_repeat(self) -> tuple[Network, float] | None:
        """The network that another training would tell most about, and the gain expected of it."""
        estimates = dict(self.tried)
        for objective in self.problem.objectives:
            if model := self.models.get(objective.metric):  # repeats reveal only part of the doubt
                mean, deviation = estimates[objective.metric]
                revealed = deviation / np.sqrt(deviation**2 + model.noise**2 / self._repeats + TINY)
                estimates[objective.metric] = mean, deviation * revealed
        gains = self._improvement(estimates) * self._chance(self.tried, self._repeats)
        gains *= [network.is_repeatable and not network.is_running for network in self.networks]
        gains *= np.any([deviation > 0 for _, deviation in self.tried.values()], axis=0)
        best = int(gains.argmax())
        return (self.networks[best], float(gains[best])) if gains[best] > 1e-9 else None

    def unconfirmed_pick(self) -> Network | None:
        """A pick that rests on too few trainings of its own: the model may have been wrong about it."""
        picks = [self.networks[row] for row in self.picks()]
        if (
            len(self.problem.objectives) == 1
            and picks
            and picks[0].is_repeatable
            and len(picks[0].trials) < np.clip(round(CONFIRMING_SHARE * self.history.spent), 2, 5)
        ):
            return picks[0]
        return None

    def picks(self) -> list[int]:
        """The front of the networks that surely meet the limits, or else the likeliest of those that seem to."""
        sure = np.flatnonzero(self._sure)
        if not len(sure):
            return [int(np.argmax(np.where(self.passed, self.confidence, -1)))] if self.passed.any() else []
        # Where a safer network is nearly as good, it is the better answer.
        risk = RISK_PRICE * np.ptp(self.losses, axis=0) * (1 - self.confidence[sure, None])
        return list(sure[pareto.front(self.losses[sure] + risk)].tolist())
