"""A model's parameters as a bounded vector."""

import math

import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape, Vector, quantile
from regkit.geometry.bspline import linear_part
from regkit.geometry.families import jacobian, slopes
from regkit.geometry.fitting import fit_within
from regkit.geometry.limits import Limits, Range
from regkit.geometry.matrices import centre_of, identity, inverted, lattice, project, translation
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Linear, Transform, linear
from regkit.protocols import Model, parameters_of

_WILDEST = 9.0  # the logarithm of a scale; past this a matrix is as good as singular


class ModelSpace:
    """The transforms that a model can make within limits, counted from a base pose.

    A vector holds each parameter, scales as logarithms, so that zeros are the base pose.

    Attributes:
        parameters: The model's, by name.
        low, high: The bounds, infinite where there is no limit.
        limited: Where a limit was given.
        free: Where the bounds leave any room.
        physical: From the reference's pixels to the space that the model acts in.
    """

    def __init__(
        self, model: Model, limits: Limits, base: Matrix, moving_shape: Shape, physical: Matrix | None = None
    ) -> None:
        self.model, self.parameters, self.base = model, parameters_of(model), base
        self._logs = [parameter.kind == "scale" for parameter in self.parameters.values()]
        ranges = [limits.on(parameter) for parameter in self.parameters.values()]
        self.limited = np.array([ends is not None for ends in ranges])
        self.low, self.high = np.array(list(map(_bounds, self.parameters.values(), ranges))).T
        self.free = self.low < self.high
        self._shape = moving_shape
        self.physical = identity(len(moving_shape)) if physical is None else physical
        centre = project(self.physical @ base, centre_of(moving_shape))
        self._undo_after = translation(*-centre) @ self.physical
        self._after, self._before = inverted(self._undo_after), self._undo_after @ base
        self._undo_before = inverted(self._before)

    @property
    def free_parameters(self) -> dict[str, Parameter]:
        return {
            name: kind for (name, kind), free in zip(self.parameters.items(), self.free, strict=True) if free
        }

    def matrix(self, vector: Vector) -> Matrix:
        """Moving to reference."""
        matrix: Matrix = self._after @ self._change(vector) @ self._before
        return matrix

    def _change(self, vector: Vector) -> Matrix:
        triples = zip(self.parameters, vector.tolist(), self._logs, strict=True)
        return self.model.matrix(
            {name: math.exp(min(max(v, -_WILDEST), _WILDEST)) if log else v for name, v, log in triples}
        )

    def transform(self, vector: Vector) -> Linear:
        return linear(self.matrix(vector))

    def derivatives(self, vector: Vector) -> Array:
        """Of the matrix, by each free parameter."""
        return np.asarray(self._after @ slopes(self._change, vector, self.free) @ self._before)

    def vector_of(self, transform: Transform, points: Points | None = None) -> Vector:
        """The `nearest` vector to a transform or, if it is curved, to the linear map beneath the bend."""
        return self.nearest(linear_part(transform, self._shape), points)

    def allows(self, transform: Transform) -> bool:
        """Whether the limits let the model come within a pixel of this transform."""
        points, matrix = lattice(self._shape, 3), linear_part(transform, self._shape)
        gaps = project(self.matrix(self.nearest(matrix)), points) - project(matrix, points)
        return bool(np.abs(gaps).max() < 1)

    def pressed(self, transform: Transform) -> list[str]:
        """The parameters that the transform holds at the end of a limit's range."""
        if not (self.limited & self.free).any():
            return []
        vector = self.vector_of(transform)
        held = self.limited & self.free & (np.minimum(vector - self.low, self.high - vector) < 1e-6)
        return [name for name, is_held in zip(self.parameters, held, strict=True) if is_held]

    def motions(self, transform: Transform, places: Points) -> Array:
        """(n, ndim, free): how each free parameter moves what lands at these places of the reference."""
        matrix = self.matrix(vector := self.vector_of(transform))
        return jacobian(matrix, self.derivatives(vector), project(inverted(matrix), places))[1].T

    def nearest(self, matrix: Matrix, points: Points | None = None) -> Vector:
        """The vector within the bounds that is nearest to `matrix`, at `points` of the moving image."""
        vector = np.zeros(len(self.parameters))
        if read := getattr(self.model, "values", None):
            values = read(self._undo_after @ matrix @ self._undo_before)
            pairs = zip(self.parameters, self._logs, strict=True)
            vector[:] = [math.log(abs(values[name])) if log else values[name] for name, log in pairs]
        for at, parameter in enumerate(self.parameters.values()):
            if parameter.kind == "angle" and math.isfinite(self.low[at]):
                middle = (self.low[at] + self.high[at]) / 2
                vector[at] = (vector[at] - middle + 180) % 360 - 180 + middle
        vector = np.minimum(np.maximum(vector, self.low), self.high)
        found = self.matrix(vector)
        if np.abs(found * matrix[-1, -1] - matrix * found[-1, -1]).max() < 1e-8:
            return vector
        points = lattice(self._shape, 4) if points is None else points
        # Towards a horizon points go far away, and would outweigh all the others.
        depths = points @ matrix[-1, :-1] + matrix[-1, -1]
        points = points[depths * (usual := quantile(depths)) >= 0.25 * usual**2]
        return self.fitted(vector, points, project(matrix, points))

    def fitted(self, vector: Vector, points: Points, wanted: Points) -> Vector:
        """The vector within the bounds, near this one, that brings the points nearest to `wanted`."""
        free, vector = self.free, vector.copy()

        def mapped(x: Vector) -> tuple[Array, Array]:
            vector[free] = x
            return jacobian(self.matrix(vector), self.derivatives(vector), points)

        vector[free] = fit_within(mapped, wanted, vector[free], self.low[free], self.high[free])
        return vector


def _bounds(parameter: Parameter, ends: Range | None) -> Range:
    if ends is None:
        return (-math.inf, math.inf) if parameter.free else (0.0, 0.0)
    if parameter.kind == "angle" and ends[1] - ends[0] >= 360:
        return -math.inf, math.inf
    return (math.log(ends[0]), math.log(ends[1])) if parameter.kind == "scale" else ends
