"""A free bend of an image or a volume, whose control points may be only a few samples apart."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.linear import LinearParametrization
from regkit.engine.nonrigid.folds import corner_areas, eased, unfolded
from regkit.engine.nonrigid.landmarks import Landmarks, Springs
from regkit.engine.nonrigid.modes import Hessian, mean_firmness
from regkit.engine.nonrigid.prior import Prior, knee_of
from regkit.engine.objective import Objective, ScoreDerivatives, axis_pairs
from regkit.engine.parametrization import Parametrization
from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import inverted
from regkit.geometry.parameters import Parameter
from regkit.geometry.separable import separably
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Transform, linear
from regkit.protocols import Bending

_CELL = 1.4  # radians of the wave at the knee, from one control point to the next
_CELLS = {2: (3.0, 12.0), 3: (1.6, 6.0)}  # samples from one to the next, least and most
_COARSE = 8.0  # the least for a model that does not ask for a dense grid, and twice what it may ask for
_FEWEST_CELLS = 6  # across the overlap
_MARGIN = 0.12  # of the overlap's size: room about it for the moving image to be drawn into
_QUIET = 20.0  # the variance of one sample's own offset, past which a slight bend stiffens in proportion
_MOMENTUM = 0.5  # a slight bend has none, nor any boost: it is within a step's reach, and would be overshot
_DAMPING = 0.02  # of the mean firmness: holds back the control points that have next to no evidence
_ROUNDS = 6, 2  # of conjugate gradients, and on a fine grid, where more would only fit the noise sooner
_FINE = 2.5  # samples from one control point to the next
_LONGEST = 1.0  # samples that one step may move a control point along an axis


class DenseParametrization(Parametrization):
    """The control points' shifts, in samples. The linear map stays.

    Steps only lean away from folds: `settled` removes them.
    """

    def __init__(
        self,
        objective: Objective,
        beneath: LinearParametrization,
        bending: Bending,
        start: Transform | None,
        landmarks: Landmarks | None = None,
    ) -> None:
        self._rate, self.samples = objective.grid.rate, beneath.samples
        self._slight, self.momentum = bending.slight, 0.0 if bending.slight else _MOMENTUM
        bent = start if isinstance(start, BSplineTransform) else None
        self._planar = bent.planar if bent else linear(beneath.matrix(beneath.start))
        ndim, stiffness = self._planar.ndim, bending.fixed or 1
        self._cell = self._cell_for(bending.spacing, _CELL / knee_of(stiffness), ndim)
        self._grid = self._over(*beneath.box, objective.grid)
        self._shape = self._grid.shape
        shifts = np.zeros(self._shape, np.float32)
        if bent:
            shifts = self._grid.refitted(bent.grid, bent.shifts.astype(np.float32)) * np.float32(self._rate)
        self.start = shifts.ravel()
        self.units, self.limited, self.low, self.high = (
            np.broadcast_to(each, shifts.size) for each in (1 / self._rate, False, -math.inf, math.inf)
        )
        self._first, self._objective, self._stiffness = self._bent(self.start), objective, stiffness
        derivatives = objective.remembered(self._first) if objective.has_terms else []
        self._firmness = self._held(derivatives)
        # Without terms, moving a control point by a sample is taken to cost one unit of log-likelihood.
        usual = mean_firmness(self._firmness) if derivatives else objective.noise(self._first)
        if bending.slight:
            usual = max(usual, objective.noise(self._first) * self._cell**ndim / _QUIET)
        springs = Springs(landmarks, self._planar, self._grid, self._rate) if landmarks else None
        self._prior = Prior(self._shape, self._cell, self.samples, stiffness, usual, springs)
        if derivatives and not bending.slight:
            self._prior.anchor(self._firmness, shifts)

    def _cell_for(self, spacing: float | None, needed: float, ndim: int) -> float:
        """Samples from one control point to the next."""
        least, most = _CELLS[ndim]
        wanted = max(min(needed, most), _COARSE * (spacing is None))
        if spacing:
            wanted, least = spacing * self._rate, _COARSE / 2
        return max(min(wanted, self.samples / _FEWEST_CELLS), least)

    def _over(self, low: Array, high: Array, sampling: SamplingGrid) -> ControlGrid:
        margin, spacing = _MARGIN * self.samples / self._rate, self._cell / self._rate
        least, most = sampling.within or (-0.5, np.array(sampling.reference.shape[::-1]) - 0.5)
        low, high = np.maximum(low - margin, least), np.minimum(high + margin, most)
        counts = np.maximum(np.ceil((high - low) / spacing), 1).astype(int).tolist()
        firsts = (low + high - (np.array(counts) + 2) * spacing) / 2
        return ControlGrid(*(Knots(at, spacing, count + 3) for at, count in zip(firsts, counts, strict=True)))

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return dict.fromkeys((f"bend_{index}" for index in range(len(self.start))), Parameter())

    def matrix(self, x: Vector) -> Matrix:
        return self._planar.matrix

    def transform(self, x: Vector) -> BSplineTransform:
        return self._first if x is self.start else self._bent(x)

    def _bent(self, x: Vector) -> BSplineTransform:
        shifts = np.divide(x.reshape(self._shape), self._rate, dtype=np.float32)
        return BSplineTransform(self._planar, self._grid, shifts)

    def directions(self) -> Array:
        return self._prior.directions()

    def likelihoods(self, stiffnesses: Array) -> Array | None:
        """The images' log-likelihood under each, as seen from the start. None with too little overlap."""
        if not (derivatives := self._objective.remembered(self._first)):
            return None
        shifts, slopes = self.start.reshape(self._shape), self._slopes(derivatives)
        noise, factors = self._objective.noise(self._first), stiffnesses / self._stiffness
        return self._prior.likelihoods(shifts, slopes, self._firmness, noise, factors)

    def penalty(self, transform: Transform) -> float:
        return self._prior.energy(cast(BSplineTransform, transform).shifts * np.float32(self._rate))

    def _pooled(self, derivatives: Sequence[ScoreDerivatives], first: int, count: int) -> Array:
        """Some of their fields, summed at each control point."""
        sums = np.zeros((count, *self._shape[1:]), np.float32)
        for fields, matrix in derivatives:
            window, bases = self._grid.bases(fields.shape[1:], inverted(matrix), np.float32)
            sums[:, *window] += separably(
                fields[first : first + count], [basis.transposed for basis in bases]
            )
        return sums

    def _held(self, derivatives: Sequence[ScoreDerivatives]) -> Array:
        """(ndim, ndim, ...): the firmness at each control point."""
        axes, pairs = range(self._shape[0]), axis_pairs(self._shape[0])
        square = [[pairs.index((min(i, j), max(i, j))) for j in axes] for i in axes]
        return self._pooled(derivatives, 0, len(pairs)).take(square, axis=0)

    def _slopes(self, derivatives: Sequence[ScoreDerivatives]) -> Array:
        # They are along the bent axes. Taking those for the straight ones changes the steps a little.
        return self._pooled(derivatives, len(axis_pairs(self._shape[0])), self._shape[0])

    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Hessian]:
        kept = (
            x is self.start or self._cell < _FINE
        )  # a fine grid's is costly, and its steps are rough anyway
        firmness = self._firmness if kept else self._held(derivatives)
        return self._prior.added(x.reshape(self._shape), self._slopes(derivatives), firmness)

    def step(self, x: Vector, gradient: Vector, curvature: Hessian, damping: float, boost: float) -> Vector:
        damping, boost = (damping, 1) if self._slight else (max(damping, _DAMPING), boost)
        step = curvature.solve(gradient, damping, boost, _ROUNDS[self._cell < _FINE])
        np.clip(step, -_LONGEST, _LONGEST, out=step)
        cells = (x.reshape(self._shape) + step) / np.float32(self._cell)
        return eased(cells, corner_areas(cells)).ravel() * np.float32(self._cell) - x

    def length(self, step: Vector) -> float:
        return math.sqrt(float(step @ step) * self._shape[0] / len(step))


def settled(bend: BSplineTransform) -> BSplineTransform:
    """A dense bend, smoothed wherever it is near to folding."""
    spacing = np.float32(bend.grid.x.spacing)
    return BSplineTransform(bend.planar, bend.grid, unfolded(bend.shifts / spacing) * spacing)
