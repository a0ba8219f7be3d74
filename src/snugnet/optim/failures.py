"""Where trainings are likely to fail."""

import numpy as np
from scipy.special import ndtr

from snugnet.optim.features import features_of
from snugnet.optim.gaussian_process import GaussianProcess
from snugnet.optim.problem import Problem
from snugnet.optim.space import Array


class FailureModel:
    def __init__(self, problem: Problem, failed: Array, succeeded: Array) -> None:
        self._problem = problem
        labels = np.r_[-np.ones(len(failed)), np.ones(len(succeeded))]
        features, groups = features_of(problem, np.vstack([failed, succeeded]))
        self._model = GaussianProcess(features, np.array(groups), labels, labels**2, labels * 0, noisy=False)
        # Failures larger than every success look like lack of memory. One alone may be an accident.
        too_large = failed[~self._at_least(succeeded, failed).any(0)]
        self._too_large = too_large if len(too_large) > 1 else too_large[:0]

    def _at_least(self, points: Array, others: Array) -> Array:
        """Whether each point is at least as large as each other, in every variable."""
        differences = points[:, None] - others
        return np.asarray(np.where(self._problem.space.ordered, differences >= 0, differences == 0).all(2))

    def chance_of_success(self, points: Array) -> Array:
        mean, deviation = self._model.predict(features_of(self._problem, points)[0])
        return np.asarray(ndtr(mean / deviation) * ~self._at_least(points, self._too_large).any(1))
