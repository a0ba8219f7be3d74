"""A Gaussian process with a linear trend, which learns its own hyperparameters.

It tells two kinds of scatter apart. Roughness belongs to a network, and stays when it is trained
again. Noise belongs to one training, and averages out over repeats.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize

from snugnet.optim.space import Array

# Log-normal priors on variances, for standardised targets: trend, cost trend, Matérn, roughness, noise.
PRIOR_VARIANCES = np.log([0.3, 1.0, 0.3, 0.005, 0.03])
NOISY_ROUGHNESS = np.log(0.03)  # noise hides roughness, and assuming none would make picks overconfident
PRIOR_WIDTHS = np.array([1.5, 1.5, 1.5, 2.0, 2.0])
LENGTH_WIDTH = 0.6
OFFSET_VARIANCE = 4.0
JITTER = 1e-8
MAX_FITTED = 80  # hyperparameters settle on few points, and their fit is cubic


def _matern(squared: Array) -> tuple[Array, Array]:
    """The Matérn 5/2 correlation, and minus twice its derivative by the squared distance."""
    r = np.sqrt(5 * squared)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


class GaussianProcess:
    """Regression of `means`, each over `counts` runs whose squared deviations add up to `scatter`.

    Columns of `features` with one number in `groups` share a length scale. Those in the negative
    groups sum up a whole network, as its cost does, and have a trend of their own.
    """

    def __init__(
        self, features: Array, groups: Array, means: Array, counts: Array, scatter: Array, *, noisy: bool
    ) -> None:
        self._is_cost = groups < 0
        self._group = np.unique(groups, return_inverse=True)[1]
        self._variables = max(len(set(groups[groups >= 0])), 1)
        self._noisy = noisy
        self._centre, self._scale = means.mean(), means.std() or abs(means.mean()) * 1e-3 or 1.0
        self._features, self._counts = features, counts
        self._targets = (means - self._centre) / self._scale
        hyperparameters = self._fit(scatter / self._scale**2)
        self._lengths = np.exp(hyperparameters[5:])[self._group]
        self._trend, self._cost_trend, self._bend, self._roughness, noise = np.exp(hyperparameters[:5])
        self._noise = noise * noisy
        self.noise = float(np.sqrt(self._noise) * self._scale)
        self._factorise()

    def _trends(self, a: Array, b: Array) -> tuple[Array, Array]:
        cost = self._is_cost
        return a[:, ~cost] @ b[:, ~cost].T * (4 / self._variables), a[:, cost] @ b[:, cost].T * 4

    def _fit(self, scatter: Array) -> Array:
        x, y, counts = (array[:MAX_FITTED] for array in (self._features, self._targets, self._counts))
        groups = self._group.max() + 1
        gaps = ((x[:, None] - x[None]) ** 2).reshape(-1, x.shape[1]) @ np.eye(groups)[self._group]
        trends, repeats, total_scatter = self._trends(x, x), (self._counts - 1).sum(), scatter.sum()
        prior = np.r_[PRIOR_VARIANCES, np.full(groups, np.log(0.6 * np.sqrt(self._variables)))]
        widths = np.r_[PRIOR_WIDTHS, np.full(groups, LENGTH_WIDTH)]
        if self._noisy:
            prior[3], widths[3] = NOISY_ROUGHNESS, 1.0

        def negative_log_posterior(logs: Array) -> tuple[float, Array]:
            trend, cost_trend, bend, roughness, noise = np.exp(logs[:5])
            inverse_squares = np.exp(-2 * logs[5:])
            correlation, slope = _matern((gaps @ inverse_squares).reshape(len(y), -1))
            parts = trend * trends[0], cost_trend * trends[1], bend * correlation
            noises = self._noisy * noise / counts
            covariance = sum(parts) + OFFSET_VARIANCE + np.diag(roughness + noises + JITTER)
            lower = cho_factor(covariance, lower=True, check_finite=False)[0]
            inverse = np.tril(dpotri(lower, lower=True)[0])
            inverse += np.tril(inverse, -1).T
            alpha = inverse @ y
            weights = (inverse - np.outer(alpha, alpha)) / 2
            value = y @ alpha / 2 + np.log(lower.diagonal()).sum()
            gradient = np.r_[
                [np.vdot(weights, part) for part in parts],
                roughness * weights.trace(),
                weights.diagonal() @ noises,
                (weights * slope).ravel() @ gaps * bend * inverse_squares,
            ]
            if self._noisy:
                value += (repeats * logs[4] + total_scatter / noise) / 2
                gradient[4] += (repeats - total_scatter / noise) / 2
            z = (logs - prior) / widths
            return value + z @ z / 2, gradient + z / widths

        bounds = list(zip(prior - 5 * widths, prior + 3 * widths, strict=True))
        options = {"maxiter": 20, "ftol": 1e-3}
        return np.asarray(minimize(negative_log_posterior, prior, jac=True, bounds=bounds, options=options).x)

    def _covariance(self, a: Array, b: Array) -> Array:
        u, v = a / self._lengths, b / self._lengths
        squared = np.maximum((u * u).sum(1)[:, None] + (v * v).sum(1) - 2 * u @ v.T, 0)
        trend = (a * self._slopes()) @ b.T
        return np.asarray(OFFSET_VARIANCE + trend + self._bend * _matern(squared)[0])

    def _slopes(self) -> Array:
        return 4 * np.where(self._is_cost, self._cost_trend, self._trend / self._variables)

    def _factorise(self) -> None:
        self._noises = self._noise / self._counts
        covariance = self._covariance(self._features, self._features)
        lower = np.linalg.cholesky(covariance + np.diag(self._roughness + self._noises + JITTER))
        self._whiten = solve_triangular(lower, np.eye(len(lower)), lower=True)
        self._alpha = cho_solve((lower, True), self._targets)

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the true value of networks not yet trained."""
        cross = self._covariance(features, self._features)
        prior = OFFSET_VARIANCE + features**2 @ self._slopes() + self._bend + self._roughness
        variance = np.maximum(prior - ((cross @ self._whiten.T) ** 2).sum(1), JITTER)
        return cross @ self._alpha * self._scale + self._centre, np.sqrt(variance) * self._scale

    def denoised(self) -> tuple[Array, Array]:
        """The same for the networks that it was fitted to."""
        mean = self._targets - self._noises * self._alpha
        variance = self._noises - self._noises**2 * (self._whiten**2).sum(0)
        return mean * self._scale + self._centre, np.sqrt(np.maximum(variance, 0)) * self._scale

    def expect(self, features: Array) -> None:
        """Take running trials to turn out as predicted, which sends the next proposal elsewhere."""
        targets = (self.predict(features)[0] - self._centre) / self._scale
        self._features = np.vstack([self._features, features])
        self._targets, self._counts = np.r_[self._targets, targets], np.r_[self._counts, np.ones(len(targets))]
        self._factorise()
