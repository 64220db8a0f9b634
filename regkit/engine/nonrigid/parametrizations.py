"""Bends of a linear map, on a grid of control points: free ones, or sums of a model's own motions."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Vector
from regkit.base.errors import BudgetError
from regkit.engine.linear import LinearParametrization, dense_step
from regkit.engine.nonrigid import regularization
from regkit.engine.nonrigid.equations import Banded, Equations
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
_CELL = 8  # samples along a cell's side; smaller ones hold too little evidence to be worth their time
_CELLS = 32  # across the overlap at most, unless a spacing is asked for: the time grows as their fourth power
_BASIS_CELLS = 16  # enough to follow a lens's distortion to a hundredth of a pixel
_FEWEST_CELLS = 5  # along a side, as the banded equations need
_MOST_CELLS = 128**2
_MARGIN = 0.4  # of the overlap's size: room about it in which a bend can die away


class _OnControlPoints(Parametrization):
    """What both share: the control points, the cost of bending them, and the guard against folds."""

    _linear = 0  # how many of the first entries belong to the linear map

    def __init__(
        self, objective: Objective, beneath: LinearParametrization, bending: Bending, start: Transform | None
    ) -> None:
        self._sampling, self._beneath, self._bending = objective.grid, beneath, bending
        self._rate, self.samples = objective.grid.rate, beneath.samples
        self._planar, self._size = Planar(beneath.matrix(beneath.start)), self.samples / self._rate
        low, high, spacing = self._extent()
        cells = np.maximum(np.round((high - low) / spacing), _FEWEST_CELLS)
        self._grid = ControlGrid(*(Knots.over(low[axis], high[axis], int(cells[axis])) for axis in (0, 1)))
        self._equations = Equations(self._grid)
        self._begin(start or self._planar)
        while (
            first := self._bent(self.start)
        ).least_area < 1.5 * LEAST_AREA:  # another grid's bend, or model's
            self.start[self._linear :] *= 0.9
        self._first, self._noise = first, objective.noise(first)
        derivatives = objective.derivatives(first)[1] if objective.has_terms else []
        self._prior = self._equations.sum(((bending.stiffness or 1) * self._noise, self._cost(derivatives)))

    @abstractmethod
    def _extent(self) -> tuple[Array, Array, float]:
        """The box that the control points cover, and their spacing."""

    @abstractmethod
    def _begin(self, start: Transform) -> None:
        """Set the units, bounds and start."""

    @abstractmethod
    def _bent(self, x: Vector) -> BSplineTransform: ...

    def _cost(self, derivatives: Sequence[ScoreDerivatives]) -> Banded:
        return regularization.usual(self._equations, self._size)

    def transform(self, x: Vector) -> BSplineTransform:
        return self._first if x is self.start else self._bent(x)

    def penalty(self, transform: Transform) -> float:
        bend = cast(BSplineTransform, transform)
        vector = self._equations.vector(bend.shifts)
        return math.inf if bend.least_area < LEAST_AREA else float(vector @ (self._prior @ vector)) / 2


class SplineParametrization(_OnControlPoints):
    """Each control point moves on its own, and the linear map stays. A unit moves one by a sample."""

    def _extent(self) -> tuple[Array, Array, float]:
        (low, high), size, asked = self._beneath.box, self._size, self._bending.spacing
        frame = np.array(self._sampling.reference.shape[::-1]) - 0.5
        low = np.clip(low - _MARGIN * size, -0.5, frame - 1)
        high = np.clip(high + _MARGIN * size, low + 1, frame)
        if asked and (count := np.prod((high - low) / asked)) > _MOST_CELLS:
            raise BudgetError(
                f"control points {asked:g} px apart make {count:,.0f} cells, past the limit of "
                f"{_MOST_CELLS:,}; widen the spacing"
            )
        cell = _CELL / self._rate
        return low, high, max(asked, cell / 2) if asked else max(size / _CELLS, cell)

    def _begin(self, start: Transform) -> None:
        nodes = self._grid.nodes
        shifts = self._grid.fit(self._planar(start.inverse(nodes)) - nodes)
        self.start = self._equations.vector(shifts) * self._rate
        count = len(self.start)
        self.units, self.limited = np.full(count, 1 / self._rate), np.zeros(count, bool)
        self.low, self.high = np.full(count, -math.inf), np.full(count, math.inf)

    def _cost(self, derivatives: Sequence[ScoreDerivatives]) -> Banded:
        if not derivatives:
            return super()._cost(derivatives)
        shifts = self.start / self._rate
        return regularization.fitted(self._equations, derivatives, shifts, self._size, self._noise)

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return dict.fromkeys((f"bend_{index}" for index in range(len(self.start))), Parameter())

    def matrix(self, x: Vector) -> Matrix:
        return self._planar.matrix

    def _bent(self, x: Vector) -> BSplineTransform:
        return BSplineTransform(self._planar, self._grid, self._equations.shifts(x / self._rate))

    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Banded]:
        if not derivatives:
            return np.zeros(len(x)), self._prior
        # The fields are along the bent axes. Taking those for the straight ones changes the steps a little.
        gradient, hessian = self._equations.of(derivatives)
        pull, scale = self._prior @ (x / self._rate), self._rate**-2
        return (gradient - pull) / self._rate, self._equations.sum((scale, hessian), (scale, self._prior))

    def step(self, x: Vector, gradient: Vector, curvature: Banded, damping: float, boost: float) -> Vector:
        equations = self._equations
        mean = curvature.diagonal().sum() / equations.mass.diagonal().sum()
        # The prior's curvature is exact, so the boost is not for it.
        stiffened = (boost - 1) / self._rate**2, self._prior
        damped = equations.sum((1, curvature), stiffened, (damping * mean, equations.mass))
        return self._unfolded(x, equations.solve(damped, boost * gradient))

    def length(self, step: Vector) -> float:
        area = math.prod(knots.spacing * (knots.count - 3) for knots in (self._grid.x, self._grid.y))
        return math.sqrt(abs(step @ (self._equations.mass @ step)) / area)

    def _unfolded(self, x: Vector, step: Vector) -> Vector:
        """Shorten a step only where it would fold, so that one bad spot does not hold back the rest."""
        grid, here = self._grid, self._equations.shifts(x / self._rate)
        least, moves = np.minimum(grid.areas(here), _STEP_AREA), self._equations.shifts(step.copy())
        for attempt in range(20):
            pinched = grid.areas(here + moves / self._rate) < least
            if not pinched.any():
                return self._equations.vector(moves)
            moves[:, grid.shaping(pinched)] *= 0.5 if attempt < 4 else 0
        return np.zeros(len(step))


class BasisParametrization(_OnControlPoints):
    """The linear map's parameters, and then the amount of each of the model's motions."""

    def _extent(self) -> tuple[Array, Array, float]:
        low, high = self._beneath.box
        return low - self._size / 8, high + self._size / 8, self._size / _BASIS_CELLS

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

    @property
    def _model_motions(self) -> Callable[[Points], Mapping[str, Points]]:
        assert self._bending.motions is not None
        return self._bending.motions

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
