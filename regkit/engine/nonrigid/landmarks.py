"""Landmarks that guide a dense bend: they give it its start, and then pull on it like springs."""

from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Points, Shape
from regkit.engine.nonrigid.folds import unfolded
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Linear, Transform

_CELLS = {2: 24, 3: 10}  # across the start's grid
_SWAY = 0.15  # of the image's size: how far a landmark's motion carries
_SLACK = 1e-3  # of a motion's variance: what may be left of it, so that near landmarks may disagree
_MOST = 1000  # landmarks that the start is made from, as the time grows with their cube
_YIELD = 2.0  # samples: a spring that is stretched further pulls no harder, since a landmark may be wrong


class Landmarks(NamedTuple):
    """Points of the moving picture, and where they belong in the reference."""

    moving: Points
    reference: Points

    def misses(self, transform: Transform, flat: Linear) -> Points:
        """What each one still asks of a bend of `flat`, in the reference's pixels."""
        return flat(self.moving) - flat(transform.inverse(self.reference))


def through_landmarks(landmarks: Landmarks, flat: Linear, shape: Shape) -> BSplineTransform:
    """The smooth bend of `flat` that meets the landmarks, and dies away between them, on a reference."""
    ndim, size = flat.ndim, float(np.prod(shape, dtype=float) ** (1 / flat.ndim))
    some = Landmarks(*(points[:: len(points) // _MOST + 1] for points in landmarks))

    def alike(points: Points) -> Array:
        squares = np.square(points).sum(1)[:, None] + np.square(some.reference).sum(1)
        gaps = np.sqrt(np.maximum(squares - 2 * points @ some.reference.T, 0)) / (_SWAY * size)
        return np.asarray((1 + gaps) * np.exp(-gaps))

    near = alike(some.reference) + _SLACK * np.eye(len(some.reference))
    spacing = size / _CELLS[ndim]
    grid = ControlGrid(*(Knots(-spacing, spacing, int(side / spacing) + 4) for side in shape[::-1]))
    shifts = grid.fit(alike(grid.nodes) @ np.linalg.solve(near, some.misses(flat, flat)))
    return BSplineTransform(flat, grid, unfolded((shifts / spacing).astype(np.float32)) * spacing)


class Springs:
    """One for each landmark, on the shifts of a grid that count samples. Each has a stiffness of 1."""

    def __init__(self, landmarks: Landmarks, flat: Linear, grid: ControlGrid, rate: float) -> None:
        self._wanted, self._shape = landmarks.misses(flat, flat).T * rate, grid.shape
        near, weights = np.zeros((1, 1), np.intp), np.ones((1, 1))
        for knots, along in zip(grid.axes[::-1], landmarks.reference.T[::-1], strict=True):
            indices, taps = knots.taps(along)
            near = (near[..., None] * knots.count + indices[:, None]).reshape(len(along), -1)
            weights = (weights[..., None] * taps[:, None]).reshape(len(along), -1)
        self._near, self._weights = near, weights

    def _stretches(self, shifts: Array) -> Array:
        return np.asarray(
            self._wanted - (shifts.reshape(len(shifts), -1)[:, self._near] * self._weights).sum(2)
        )

    def energy(self, shifts: Array) -> float:
        lengths = np.linalg.norm(self._stretches(shifts), axis=0)
        within = np.minimum(lengths, _YIELD)
        return float(within @ (lengths - within / 2))

    def pull(self, shifts: Array) -> tuple[Array, Array]:
        """Their force on each control point, and how firmly they hold it."""
        stretches = self._stretches(shifts)
        holds = _YIELD / np.maximum(np.linalg.norm(stretches, axis=0), _YIELD)
        sums = np.zeros((len(shifts) + 1, shifts[0].size), np.float32)
        for total, values in zip(sums, [*(stretches * holds), holds], strict=True):
            np.add.at(total, self._near, values[:, None] * self._weights)
        return sums[:-1].reshape(self._shape), sums[-1].reshape(self._shape[1:])
