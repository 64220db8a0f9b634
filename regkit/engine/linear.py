"""A linear model's free parameters."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.model_space import ModelSpace
from regkit.engine.moments import Motion
from regkit.engine.objective import ScoreDerivatives
from regkit.engine.parametrization import Parametrization
from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.fitting import bounded_step
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Linear, linear


class LinearParametrization(Parametrization):
    """The free parameters of a `ModelSpace`, from one of its vectors.

    Attributes:
        box: About the smaller image, in the reference: what a parameter's unit is measured on.
    """

    def __init__(self, grid: SamplingGrid, space: ModelSpace, vector: Vector) -> None:
        self._grid, self._space, self._vector = grid, space, vector
        matrix, free = space.matrix(vector), space.free
        boxes = grid.reference.bounds(), grid.moving.bounds(matrix)
        low, high = min(boxes, key=lambda box: math.prod((box[1] - box[0]).tolist()))
        self.box = low - 0.5, high + 0.5
        self._motion = Motion(matrix, space.derivatives(vector), self.box, grid.rate)
        self.units, self.limited = self._motion.units, space.limited[free]
        self.start, self.low, self.high = (
            ends[free] / self.units for ends in (vector, space.low, space.high)
        )
        self.samples = math.prod((high - low + 1).tolist()) ** (1 / len(low)) * grid.rate

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return self._space.free_parameters

    def transform(self, x: Vector) -> Linear:
        return linear(self.matrix(x))

    def matrix(self, x: Vector) -> Matrix:
        vector = self._vector.copy()
        vector[self._space.free] = x * self.units
        return self._space.matrix(np.minimum(np.maximum(vector, self._space.low), self._space.high))

    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Array]:
        return self._motion.equations(derivatives)

    def step(self, x: Vector, gradient: Vector, curvature: Array, damping: float, boost: float) -> Vector:
        return dense_step(self, self._motion.metric, x, boost * gradient, curvature, damping)

    def length(self, step: Vector) -> float:
        return math.sqrt(abs(step @ self._motion.metric @ step))

    def directions(self) -> Array:
        """Each comes with the shifts that keep the overlap's middle still."""
        directions, grid = super().directions(), self._grid
        pose = self._space.transform(self._vector)
        places = pose(grid.moving.probes)
        places = places[grid.reference.covers(places)]
        shifts = [at for at, parameter in enumerate(self.parameters.values()) if parameter.kind == "shift"]
        if len(shifts) == pose.ndim and len(places):
            moves = self._space.motions(pose, places.mean(0, keepdims=True))[0] * self.units
            directions[:, shifts] = -np.linalg.lstsq(moves[:, shifts], moves)[0].T
            directions[shifts, shifts] = 1
        return directions


def dense_step(
    within: Parametrization, metric: Array, x: Vector, gradient: Vector, curvature: Array, damping: float
) -> Vector:
    """Newton's step for a few parameters. `damping` adds that share of the mean curvature."""
    damped = curvature + damping * curvature.trace() / len(x) * metric
    return bounded_step(gradient, damped, np.minimum(within.low - x, 0), np.maximum(within.high - x, 0))
