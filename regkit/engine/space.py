"""A model's parameters as a bounded vector."""

import math

import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape, Vector
from regkit.geometry.bspline import planar_part
from regkit.geometry.limits import Limits, is_scale
from regkit.geometry.matrices import centre_of, inverted, lattice, project, translation
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model

_WILDEST = 9.0  # the logarithm of a scale; past this a matrix is as good as singular
_NUDGE = 1e-7  # for derivatives; small even for a tilt, which is per pixel


class Space:
    """The transforms that a model can make within limits, counted from a base pose.

    A vector holds each parameter, scales as logarithms, so that zeros are the base pose.

    Attributes:
        names: The model's parameters.
        low, high: The bounds, infinite where there is no limit.
        limited: Where a limit was given.
        free: Where the bounds leave any room.
    """

    def __init__(self, model: Model, limits: Limits, base: Matrix, moving_shape: Shape) -> None:
        self.model = model
        self.names = tuple(model.parameters)
        self._logs = [is_scale(name) for name in self.names]
        ranges = [limits.on(name) for name in self.names]
        self.limited = np.array([ends is not None for ends in ranges])
        bounds = [_bounds(name, ends) for name, ends in zip(self.names, ranges, strict=True)]
        self.low, self.high = np.array(bounds).T
        self.free = self.low < self.high
        self.base = base
        self._nudges = _NUDGE * np.vstack([np.zeros(len(self.names)), np.eye(len(self.names))[self.free]])
        self._shape = moving_shape
        centre = project(base, centre_of(moving_shape))
        self._after, self._before = translation(*centre), translation(*-centre) @ base
        self._undo_after, self._undo_before = translation(*-centre), inverted(self._before)

    def values(self, vector: Vector) -> dict[str, float]:
        """The parameters by name, as the model takes them."""
        triples = zip(self.names, vector.tolist(), self._logs, strict=True)
        return {
            name: math.exp(min(max(value, -_WILDEST), _WILDEST)) if log else value
            for name, value, log in triples
        }

    def matrix(self, vector: Vector) -> Matrix:
        """Moving to reference."""
        matrix: Matrix = self._after @ self.model.matrix(self.values(vector)) @ self._before
        return matrix

    def transform(self, vector: Vector) -> Planar:
        return Planar(self.matrix(vector))

    def planar(self, transform: Transform) -> Matrix:
        """The transform's matrix or, if it is curved, that of the planar map beneath the bend."""
        return planar_part(transform, self._shape)

    def allows(self, transform: Transform) -> bool:
        """Whether the limits let the model come within a pixel of this transform."""
        points, matrix = lattice(self._shape, 3), self.planar(transform)
        return bool(
            np.abs(project(self.matrix(self.nearest(matrix)), points) - project(matrix, points)).max() < 1
        )

    def pressed(self, transform: Transform) -> list[str]:
        """The parameters that the transform holds at the end of a limit's range."""
        if not (self.limited & self.free).any():
            return []
        vector = self.nearest(self.planar(transform))
        slack = np.minimum(vector - self.low, self.high - vector)
        return [self.names[index] for index in np.flatnonzero(self.limited & self.free & (slack < 1e-6))]

    def motions(self, transform: Transform, places: Points) -> Array:
        """(n, 2, free): how each free parameter moves what lands at these places of the reference."""
        vector = self.nearest(self.planar(transform))
        return self._jacobian(vector, project(inverted(self.matrix(vector)), places))[1].T

    def _jacobian(self, vector: Vector, points: Points) -> tuple[Array, Array]:
        """Where the points go, (2, n), and the derivatives of that, (free, 2, n)."""
        homogeneous = np.vstack([points.T, np.ones(len(points))])
        mapped, slopes = self.matrix(vector) @ homogeneous, self.derivatives(vector) @ homogeneous
        places = mapped[:2] / mapped[2]
        return places, (slopes[:, :2] - places * slopes[:, 2:]) / mapped[2]

    def derivatives(self, vector: Vector) -> Array:
        """Of the matrix by each free parameter: (free, 3, 3)."""
        matrices = np.array([self.model.matrix(self.values(nudged)) for nudged in vector + self._nudges])
        slopes: Array = self._after @ (matrices[1:] - matrices[0]) @ (self._before / _NUDGE)
        return slopes

    def nearest(self, matrix: Matrix, points: Points | None = None) -> Vector:
        """The vector within the bounds that is nearest to `matrix`, at `points` of the moving image."""
        vector = np.zeros(len(self.names))
        if read := getattr(self.model, "values", None):
            values = read(self._undo_after @ matrix @ self._undo_before)
            vector[:] = [math.log(abs(values[n])) if is_scale(n) else values[n] for n in self.names]
        if "angle" in self.names and math.isfinite(self.low[at := self.names.index("angle")]):
            middle = (self.low[at] + self.high[at]) / 2
            vector[at] = (vector[at] - middle + 180) % 360 - 180 + middle
        vector = np.minimum(np.maximum(vector, self.low), self.high)
        found = self.matrix(vector)
        if np.abs(found * matrix[2, 2] - matrix * found[2, 2]).max() < 1e-8:
            return vector
        return self._fit(vector, matrix, lattice(self._shape, 4) if points is None else points)

    def _fit(self, vector: Vector, matrix: Matrix, points: Points) -> Vector:
        """Bounded least squares on where the points go."""
        # Towards a horizon points go far away, and would outweigh all the others.
        depths = points @ matrix[2, :2] + matrix[2, 2]
        points = points[depths * np.median(depths) >= 0.25 * np.median(depths) ** 2]
        wanted, best, least = project(matrix, points), vector.copy(), math.inf
        for _ in range(30 if self.free.any() else 0):
            places, slopes = self._jacobian(vector, points)
            jacobian, misfit = slopes.reshape(len(slopes), -1), float(np.square(wanted.T - places).sum())
            if misfit < least:
                best, least = vector.copy(), misfit
            gradient = jacobian @ (wanted.T - places).ravel()
            room = (self.low - vector)[self.free], (self.high - vector)[self.free]
            step = bounded_step(gradient, jacobian @ jacobian.T, *room)
            # Far from the answer a linear step overshoots, so none may move the points past their own spread.
            motion, spread = np.abs(step @ jacobian).max(), np.ptp(places, axis=1).max()
            vector[self.free] += step * min(1.0, 0.5 * spread / max(motion, 1e-12))
            if motion < 1e-2:
                return vector
        return best


def _bounds(name: str, ends: tuple[float, float] | None) -> tuple[float, float]:
    if ends is None:
        # An affine has six degrees of freedom, so its seventh parameter moves only on request.
        return (0.0, 0.0) if name == "shear_y" else (-math.inf, math.inf)
    if name == "angle" and ends[1] - ends[0] >= 360:
        return -math.inf, math.inf
    return (math.log(ends[0]), math.log(ends[1])) if is_scale(name) else ends


def bounded_step(
    gradient: Vector, hessian: Array, low: Vector, high: Vector, damping: float = 1e-9
) -> Vector:
    """The Newton step uphill, with parameters that would leave [low, high] held at their bound."""
    matrix = hessian + np.diag(damping * hessian.diagonal() + 1e-12 * hessian.diagonal().min() + 1e-30)
    step: Vector = cv2.solve(matrix, gradient[:, None])[1][:, 0]
    held = np.zeros(len(step), bool)
    while (outside := (step < low) | (step > high)).any():
        held |= outside
        step = np.clip(step, low, high)
        rest = gradient[~held] - matrix[np.ix_(~held, held)] @ step[held]
        step[~held] = np.linalg.solve(matrix[np.ix_(~held, ~held)], rest)
    return step
