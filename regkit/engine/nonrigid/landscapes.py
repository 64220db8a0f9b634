"""The score, less the cost of bending, as a function of a vector."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from regkit.base.arrays import Array, Points, Vector
from regkit.base.errors import BudgetError
from regkit.engine.candidate import Candidate
from regkit.engine.landscape import Landscape
from regkit.engine.nonrigid import regularization
from regkit.engine.nonrigid.equations import Banded, Equations
from regkit.engine.objective import Objective, ScoreDerivatives
from regkit.engine.space import Space
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import centre_of, inverted, lattice, project
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Bending

LEAST_AREA = 0.1
"""No bend shrinks an area to less than this share. The margin covers the places between those looked at."""

_STEP_AREA = 0.2  # Newton's steps stop here, so that a finer grid can take the bend over and still not fold
_NUDGE = 1e-3  # units, for derivatives


class Bent(Landscape, ABC):
    """What curved landscapes share. A bend that nearly folds scores minus infinity."""

    def __init__(
        self,
        objective: Objective,
        space: Space,
        vector: Vector,
        box: tuple[Array, Array],
        equations: Equations,
        bending: Bending,
        start: Transform,
    ) -> None:
        super().__init__(objective, space, vector, box)
        self._equations, self._grid, self._rate = equations, equations.grid, objective.overlay.rate
        self._bending = bending
        self._area = math.prod(k.spacing * (k.count - 3) for k in (self._grid.x, self._grid.y))
        self._planar = Planar(space.matrix(vector))
        self._free = len(self.names) if bending.motions else 0  # planar parameters, which come first
        self._parametrize(start)
        while self.transform(self.start).least_area < 1.5 * LEAST_AREA:  # another grid's bend, or model's
            self.start[self._free :] *= 0.9
        noise, self._first = regularization.measured(objective, self.transform(self.start))
        size = self.samples / self._rate
        if self._first and self._first[1] and not bending.motions:
            cost = regularization.fitted(equations, self._first[1], self.start / self._rate, size, noise)
        else:
            cost = regularization.usual(equations, size)
        self._prior = equations.sum((bending.stiffness * noise, cost))

    @abstractmethod
    def _parametrize(self, start: Transform) -> None:
        """Set the names, units, bounds and start."""

    @abstractmethod
    def transform(self, x: Vector) -> BSplineTransform: ...

    def score(self, x: Vector) -> float:
        transform = self.transform(x)
        return self._net(transform, self._objective.score(transform))

    def candidate(self, x: Vector) -> Candidate:
        merit = self._objective.merit() if math.isfinite(self.score(x)) else -math.inf
        return Candidate(self.transform(x), merit, self._space.model)

    def _net(self, transform: BSplineTransform, score: float) -> float:
        if transform.least_area < LEAST_AREA:
            return -math.inf
        vector = self._equations.vector(transform.shifts)
        return score - float(vector @ (self._prior @ vector)) / 2

    def _terms(self, x: Vector) -> tuple[float, Vector, Banded, Vector] | None:
        """The net score, the measure's equations by the grid's shifts, and the prior's pull on those."""
        transform = self.transform(x)
        score, forces = self._first if self._first and x is self.start else self._objective.forces(transform)
        if not forces:
            return None
        # The fields are along the bent axes. Taking those for the straight ones changes the steps a little.
        pull = self._prior @ self._equations.vector(transform.shifts)
        return self._net(transform, score), *self._equations.of(forces), pull


class FreeForm(Bent):
    """Each control point moves on its own, and the planar map stays. A unit moves one by a sample."""

    def _parametrize(self, start: Transform) -> None:
        nodes = self._grid.nodes
        shifts = self._grid.fit(self._planar(start.inverse(nodes)) - nodes)
        self.start = self._equations.vector(shifts) * self._rate
        count = len(self.start)
        self.names = tuple(f"bend_{index}" for index in range(count))
        self.units, self.limited = np.full(count, 1 / self._rate), np.zeros(count, bool)
        self.low, self.high = np.full(count, -math.inf), np.full(count, math.inf)

    def matrix(self, x: Vector) -> Array:
        return self._planar.matrix

    def transform(self, x: Vector) -> BSplineTransform:
        return BSplineTransform(self._planar, self._grid, self._equations.shifts(x / self._rate))

    def newton(self, x: Vector) -> tuple[float, Vector, Any]:
        if self._first is None:
            raise BudgetError(
                f"{type(self._objective.measure).__name__} gives no Gauss-Newton terms, and {len(x):,} "
                "parameters are too many to difference; use ncc or conditional-entropy, or a polynomial"
            )
        if not (terms := self._terms(x)):
            return -math.inf, np.zeros(len(x)), self._prior
        score, gradient, hessian, pull = terms
        scale = self._rate**-2
        return (
            score,
            (gradient - pull) / self._rate,
            self._equations.sum((scale, hessian), (scale, self._prior)),
        )

    def step(self, x: Vector, gradient: Vector, hessian: Any, damping: float, boost: float = 1.0) -> Vector:
        equations = self._equations
        mean = hessian.diagonal().sum() / equations.mass.diagonal().sum()
        # The prior's curvature is exact, so the boost is not for it.
        stiffened = (boost - 1) / self._rate**2, self._prior
        damped = equations.sum((1, hessian), stiffened, (damping * mean, equations.mass))
        return self._unfolded(x, equations.solve(damped, boost * gradient))

    def length(self, step: Vector) -> float:
        return math.sqrt(abs(step @ (self._equations.mass @ step)) / self._area)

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


class Shaped(Bent):
    """The planar map's parameters, and then the amount of each of the model's motions."""

    def _parametrize(self, start: Transform) -> None:
        overlay, nodes = self._objective.overlay, self._grid.nodes
        shape = overlay.moving.shape
        self._centre, self._half = centre_of(shape), math.hypot(*shape) / 2
        seen = np.clip(start(lattice(shape, 5)), 0, np.array(overlay.reference.shape[::-1]) - 1)
        self._reach: float = np.hypot(*(self._planar.inverse(seen) - self._centre).T).max() / self._half
        names = self._model_motions(np.zeros((1, 2)))
        self.names += tuple(f"bend_{name}" for name in names)
        flat = self._planar.inverse(nodes)
        motions = self._motions(flat)
        inside = np.hypot(*(flat - self._centre).T) <= self._reach * self._half
        basis = motions[:, inside].reshape(len(names), -1).T
        amounts = np.linalg.lstsq(basis, (start.inverse(nodes) - flat)[inside].ravel())[0]
        self._amounts = 1 / (np.sqrt(2 * (basis**2).mean(0)) * self._rate + 1e-12)
        self.start = np.concatenate([self.start, amounts / self._amounts])
        unbounded = np.full(len(names), math.inf)
        self.low, self.high = np.append(self.low, -unbounded), np.append(self.high, unbounded)
        self.units = np.append(self.units, self._amounts)
        self.limited = np.append(self.limited, np.zeros(len(names), bool))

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

    def matrix(self, x: Vector) -> Array:
        return super().matrix(x[: self._free])

    def _back(self, x: Vector) -> Points:
        """Where the nodes fall in the moving image."""
        flat = project(inverted(self.matrix(x)), self._grid.nodes)
        return np.asarray(flat + np.tensordot(x[self._free :] * self._amounts, self._motions(flat), 1))

    def transform(self, x: Vector) -> BSplineTransform:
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
        (window,) = self._objective.overlay.windows
        fields = np.zeros((5, *window.mask.shape), np.float32)
        fields[0] = fields[2] = window.mask / (window.mask.sum() + 1e-9)
        _, squares = self._equations.of([ScoreDerivatives(fields, window.matrix)])
        return np.asarray(self._jacobian.T @ (squares @ self._jacobian))

    def newton(self, x: Vector) -> tuple[float, Vector, Array]:
        if self._first is None:
            return self._differences(x)
        if not (terms := self._terms(x)):
            return -math.inf, np.zeros(len(x)), np.eye(len(x))
        score, gradient, hessian, pull = terms
        moves = self._jacobian
        bends = moves * (np.arange(len(x)) >= self._free)
        curvature = moves.T @ (hessian @ moves) + bends.T @ (self._prior @ bends)
        return score, gradient @ moves - pull @ bends, curvature

    def step(self, x: Vector, gradient: Vector, hessian: Array, damping: float, boost: float = 1.0) -> Vector:
        step = super().step(x, gradient, hessian, damping, boost)
        least = min(self.transform(x).least_area, _STEP_AREA)
        for share in 1, 1 / 2, 1 / 4, 1 / 8:
            if self.transform(x + share * step).least_area >= least:
                return share * step
        return np.zeros(len(step))
