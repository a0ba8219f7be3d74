"""The mesh and the poll of MADS (Audet and Dennis 2006; Abramson and others 2009)."""

from dataclasses import dataclass

import numpy as np

from snugnet.optim.space import Array, Choice, Space

LARGEST_FRAME = 0.5
FINEST_LEVEL = 40


@dataclass(frozen=True)
class Mesh:
    """Sizes are shares of each variable's range. Every level halves the poll size."""

    space: Space
    level: int

    @property
    def poll_size(self) -> float:
        return LARGEST_FRAME / 2.0**self.level

    @property
    def mesh_size(self) -> float:
        """It shrinks faster than the poll size, which makes room for ever more directions."""
        return self.poll_size**2 / 2**20

    def project(self, points: Array, centre: Array) -> Array:
        """The nearest mesh points. A stepped variable's mesh is its own lattice."""
        on_mesh = centre + np.round((points - centre) / self.mesh_size) * self.mesh_size
        return self.space.snap(np.where(self.space.continuous, on_mesh, points))

    def directions(self, rng: np.random.Generator) -> Array:
        """A random orthogonal basis and its negative: a positive spanning set, dense over the iterations."""
        normal = rng.normal(size=int(self.space.ordered.sum()))
        basis = np.eye(len(normal)) - 2 * np.outer(normal, normal) / (normal @ normal or 1)
        basis /= np.abs(basis).max(1, keepdims=True, initial=0)
        directions = np.zeros((2 * len(basis), len(self.space)))
        directions[:, self.space.ordered] = np.vstack([basis, -basis])
        return directions

    def poll(self, centre: Array, rng: np.random.Generator) -> Array:
        """The frame around a centre, then the centre's nearest neighbours in each discrete variable."""
        frame = self.project(centre + self.poll_size * self.directions(rng), centre)
        return np.vstack([frame, discrete_neighbours(self.space, centre)])


def discrete_neighbours(space: Space, centre: Array) -> Array:
    """The points one step away in a stepped variable, or with another option of one choice."""
    neighbours = []
    for index, variable in enumerate(space):
        if isinstance(variable, Choice):
            units = np.arange(variable.size)
        elif variable.step:
            value = variable.from_unit(centre[index])
            units = variable.snap(variable.to_unit([max(value - variable.step, variable.low), value + variable.step]))
        else:
            continue
        for unit in units[units != centre[index]]:
            neighbours.append(np.r_[centre[:index], unit, centre[index + 1 :]])
    return np.reshape(neighbours, (-1, len(space)))
