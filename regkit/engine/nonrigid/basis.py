"""A bend that is a sum of a model's own motions, such as a lens's, held on a grid of control points."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Vector
from regkit.engine.linear import LinearParametrization, dense_step
from regkit.engine.nonrigid.equations import Equations
from regkit.engine.objective import Objective, ScoreDerivatives
from regkit.engine.parametrization import Parametrization
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import centre_of, inverted, lattice, project
from regkit.geometry.parameters import Parameter
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Bending

LEAST_AREA = 0.1
"""No bend shrinks an area to less than this share. The margin covers the places between those looked at."""

_STEP_AREA = 0.2  # Newton's steps stop here, so that a finer grid can take the bend over and still not fold
_NUDGE = 1e-3  # units, for derivatives
_CELLS = 16  # across the overlap: enough to follow a lens's distortion to a hundredth of a pixel
_FEWEST_CELLS = 5  # along a side, as the banded equations need
_STRENGTH = (
    10.0  # of the cost of bending, in log-likelihood: what bends of a few percent of the image call for
)
_TETHER = 0.15  # of the overlap's size: weak springs let a bend die away over about three times this


class BasisParametrization(Parametrization):
    """The linear map's parameters, and then the amount of each of the model's motions.

    Bending costs a thin plate's energy. That is weighed against the measure's noise, so it suits any measure.
    """

    def __init__(
        self, objective: Objective, beneath: LinearParametrization, bending: Bending, start: Transform | None
    ) -> None:
        self._sampling, self._beneath = objective.grid, beneath
        self._model_motions = cast(Callable[[Points], Mapping[str, Points]], bending.motions)
        self._rate, self.samples = objective.grid.rate, beneath.samples
        self._planar, size = Planar(beneath.matrix(beneath.start)), self.samples / self._rate
        low, high = beneath.box[0] - size / 8, beneath.box[1] + size / 8
        cells = np.maximum(np.round((high - low) / size * _CELLS), _FEWEST_CELLS)
        self._grid = ControlGrid(*(Knots.over(low[axis], high[axis], int(cells[axis])) for axis in (0, 1)))
        self._equations = equations = Equations(self._grid)
        self._begin(start or self._planar)
        while (first := self._bent(self.start)).least_area < 1.5 * LEAST_AREA:  # it was another model's bend
            self.start[self._linear :] *= 0.9
        self._first, weight = first, _STRENGTH * bending.stiffness * objective.noise(first)
        springs = weight * (_TETHER * size) ** -4
        self._prior = equations.sum((weight, equations.bending), (springs, equations.mass))

    def _begin(self, start: Transform) -> None:
        sampling, nodes, beneath = self._sampling, self._grid.nodes, self._beneath
        self._linear = len(beneath.start)
        shape = sampling.moving.shape
        self._centre, self._half = centre_of(shape), math.hypot(*shape) / 2
        seen = np.clip(start(lattice(shape, 5)), 0, np.array(sampling.reference.shape[::-1]) - 1)
        self._reach: float = np.hypot(*(self._planar.inverse(seen) - self._centre).T).max() / self._half
        names = self._model_motions(np.zeros((1, 2)))
        flat = self._planar.inverse(nodes)
        motions = self._motions(flat)
        inside = np.hypot(*(flat - self._centre).T) <= self._reach * self._half
        basis = motions[:, inside].reshape(len(names), -1).T
        amounts = np.linalg.lstsq(basis, (start.inverse(nodes) - flat)[inside].ravel())[0]
        self._amounts = 1 / (np.sqrt(2 * (basis**2).mean(0)) * self._rate + 1e-12)
        self.start = np.concatenate([beneath.start, amounts / self._amounts])
        unbounded = np.full(len(names), math.inf)
        self.low, self.high = np.append(beneath.low, -unbounded), np.append(beneath.high, unbounded)
        self.units = np.append(beneath.units, self._amounts)
        self.limited = np.append(beneath.limited, np.zeros(len(names), bool))

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        names = (f"bend_{name}" for name in self._model_motions(np.zeros((1, 2))))
        return {**self._beneath.parameters, **dict.fromkeys(names, Parameter())}

    def _motions(self, points: Points) -> Array:
        """(motions, n, 2), in the moving image's pixels. Past the overlap they go straight on."""
        # High powers would soon fold there.
        points = (points - self._centre) / self._half
        past = np.maximum(np.hypot(*points.T) / self._reach, 1)[:, None]
        edge, within = (np.array([*self._model_motions(points / past * k).values()]) for k in (1, 1 - _NUDGE))
        motions: Array = (edge + (edge - within) * ((past - 1) / _NUDGE)) * self._half
        return motions

    def matrix(self, x: Vector) -> Matrix:
        return self._beneath.matrix(x[: self._linear])

    def transform(self, x: Vector) -> BSplineTransform:
        return self._first if x is self.start else self._bent(x)

    def penalty(self, transform: Transform) -> float:
        bend = cast(BSplineTransform, transform)
        vector = self._equations.vector(bend.shifts)
        return math.inf if bend.least_area < LEAST_AREA else float(vector @ (self._prior @ vector)) / 2

    def _back(self, x: Vector) -> Points:
        """Where the nodes fall in the moving image."""
        flat = project(inverted(self.matrix(x)), self._grid.nodes)
        return np.asarray(flat + np.tensordot(x[self._linear :] * self._amounts, self._motions(flat), 1))

    def _bent(self, x: Vector) -> BSplineTransform:
        planar = Planar(self.matrix(x))
        return BSplineTransform(planar, self._grid, self._grid.fit(planar(self._back(x)) - self._grid.nodes))

    @cached_property
    def _jacobian(self) -> Array:
        """(shifts, parameters): how a unit of each parameter moves the control points."""
        here = self._planar(self._back(self.start))
        nudges = np.where(self.start + _NUDGE > self.high, -_NUDGE, _NUDGE)
        moves = [
            (self._planar(self._back(self.start + nudge)) - here) / nudge.sum() for nudge in np.diag(nudges)
        ]
        return np.column_stack([self._equations.vector(self._grid.fit(move)) for move in moves])

    @cached_property
    def _metric(self) -> Array:
        """Over the overlap alone, since the motions grow quickly beyond it."""
        (window,) = self._sampling.windows
        fields = np.zeros((5, *window.mask.shape), np.float32)
        fields[0] = fields[2] = window.mask / (window.mask.sum() + 1e-9)
        _, squares = self._equations.of([ScoreDerivatives(fields, window.matrix)])
        return np.asarray(self._jacobian.T @ (squares @ self._jacobian))

    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Array]:
        if not derivatives:
            return np.zeros(len(x)), np.eye(len(x))
        gradient, hessian = self._equations.of(derivatives)
        pull = self._prior @ self._equations.vector(self.transform(x).shifts)
        moves = self._jacobian
        bends = moves * (np.arange(len(x)) >= self._linear)
        curvature = moves.T @ (hessian @ moves) + bends.T @ (self._prior @ bends)
        return gradient @ moves - pull @ bends, curvature

    def step(self, x: Vector, gradient: Vector, curvature: Array, damping: float, boost: float) -> Vector:
        step = dense_step(self, self._metric, x, boost * gradient, curvature, damping)
        least = min(self.transform(x).least_area, _STEP_AREA)
        for share in 1, 1 / 2, 1 / 4, 1 / 8:
            if self.transform(x + share * step).least_area >= least:
                return share * step
        return np.zeros(len(step))

    def length(self, step: Vector) -> float:
        return math.sqrt(abs(step @ self._metric @ step))
