"""The search step for smooth problems: minimise quadratic models in a region around the incumbent."""

import numpy as np
from scipy.optimize import minimize

from snugnet.optim.history import History, Network
from snugnet.optim.space import Array

NEAR = 3  # radii within which a point counts fully towards coverage
LINEAR_PRIOR, CUBIC_PRIOR = 10, 1e-4  # variances of those terms, against the quadratic ones


class QuadraticModels:
    """The objective and each limit's excess, in the continuous variables, with the others held.

    Each is a quadratic through the centre, fitted with an error that grows as the cube of the distance
    (Taylor's remainder): near points are interpolated, and far ones settle what those leave open.
    """

    def __init__(self, history: History, centre: Network, radius: float) -> None:
        space, limits = history.problem.space, history.limits
        self._centre, self._radius, self._moving = centre.point, radius, space.continuous
        size = int(self._moving.sum())
        networks = [network for network in history.measured if network is not centre]
        offsets = np.reshape([network.point for network in networks], (-1, len(space))) - centre.point
        distances = np.where(offsets[:, ~self._moving].any(1), np.inf, np.linalg.norm(offsets, axis=1))
        nearest = np.argsort(distances)[: min((size + 1) * (size + 2), int(np.isfinite(distances).sum()))]
        self._gap, self.coverage = _widest_gap(offsets[nearest][:, self._moving] / radius)
        self.is_ready = len(nearest) >= size
        if not self.is_ready:
            return

        def outputs(network: Network) -> list[float]:
            return [history.losses(network)[0], *(limit.excess(network.means[limit.metric]) for limit in limits)]

        at_centre = np.array(outputs(centre))
        changes = np.array([outputs(networks[i]) for i in nearest]) - at_centre
        steps = offsets[nearest][:, self._moving] / radius
        lengths = np.maximum(np.linalg.norm(steps, axis=1), 1e-12)
        scales = np.median(np.abs(changes[: 2 * size]) / lengths[: 2 * size, None], axis=0) + 1e-300
        self._levels = np.clip(at_centre, -1e100 * scales, 1e100 * scales) / scales
        changes = np.clip(changes, -1e100 * scales, 1e100 * scales) / scales
        self._gradients, self._hessians = _fit(steps, lengths, changes)

    def predict(self, step: Array) -> Array:
        return np.asarray(self._levels + self._gradients @ step + self._hessians @ step @ step / 2)

    def order(self, points: Array) -> Array:
        """The points, those predicted to be feasible and low first."""
        predictions = np.array([self.predict(step) for step in (points - self._centre)[:, self._moving] / self._radius])
        return points[np.lexsort([predictions[:, 0], np.maximum(predictions[:, 1:], 0).sum(1)])]

    def filler(self) -> Array:
        """The two points, a radius away, in the direction that the models know least about."""
        points = np.tile(self._centre, (2, 1))
        points[:, self._moving] += np.outer([1, -1], self._gap) * self._radius
        points = self.order(points) if self.is_ready else points
        return points[
            np.argsort(np.abs(points - points.clip(0, 1))[:, self._moving].sum(1) > self._radius / 4, kind="stable")
        ]

    def minimiser(self, margin: float) -> Array | None:
        """The best point within the radius, `margin` inside the limits; None if the models promise nothing."""
        units = self._centre[self._moving]
        bounds = list(
            zip(np.maximum(-units / self._radius, -1), np.minimum((1 - units) / self._radius, 1), strict=True)
        )

        def slopes(step: Array) -> Array:
            return np.asarray(self._gradients + self._hessians @ step)

        def excess(step: Array) -> tuple[float, Array]:
            over = np.maximum(self.predict(step)[1:] + margin, 0)
            return float(over @ over), 2 * over @ slopes(step)[1:]

        step = np.zeros(len(units))
        infeasible = (self._levels[1:] > 0).any()
        if infeasible:
            scale = max(np.sqrt(excess(step)[0]), 1e-6)
            step = minimize(lambda s: tuple(v / scale for v in excess(s)), step, jac=True, bounds=bounds).x
        inside = {"type": "ineq", "fun": lambda s: -self.predict(s)[1:] - margin, "jac": lambda s: -slopes(s)[1:]}
        if not infeasible or (self.predict(step)[1:] < margin).all():
            better = minimize(
                lambda s: (self._gradients[0] @ s + self._hessians[0] @ s @ s / 2, slopes(s)[0]),
                step,
                jac=True,
                method="SLSQP",
                bounds=bounds,
                constraints=[inside] if len(self._levels) > 1 else [],
                options={"maxiter": 40, "ftol": 1e-9},
            ).x
            if (self.predict(better)[1:] <= 0).all():
                step = better
        if not np.isfinite(step).all() or np.abs(step).max() < 1e-3:
            return None
        point = self._centre.copy()
        point[self._moving] += self._radius * step
        return point


def _widest_gap(steps: Array) -> tuple[Array, float]:
    """The direction that nearby points cover least, and how well: about 1 is enough."""
    lengths = np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-12)
    spread = steps / lengths * np.minimum(NEAR / lengths, 1) ** 2
    values, vectors = np.linalg.eigh(spread.T @ spread)
    return vectors[:, 0], float(np.sqrt(max(values[0], 0)))


def _fit(steps: Array, lengths: Array, changes: Array) -> tuple[Array, Array]:
    """Gradients and Hessians, one for each column of `changes`: kernel regression with a polynomial kernel."""
    typical = np.sort(lengths)[min(2 * steps.shape[1], len(lengths)) - 1]
    x, r = steps / typical, lengths / typical
    products = x @ x.T
    kernel = LINEAR_PRIOR * products + products**2 + CUBIC_PRIOR * (products**3 + np.diag(r**6 + r**8))
    scale = np.sqrt(kernel.diagonal())[:, None]
    weights = np.linalg.solve(kernel / scale / scale.T + 1e-12 * np.eye(len(r)), changes / scale) / scale
    return LINEAR_PRIOR * weights.T @ x / typical, 2 * (weights.T[:, None] * x.T) @ x / typical**2
