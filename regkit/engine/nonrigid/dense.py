"""A dense bend of an image or a volume: control points only a few samples apart."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.linear import LinearParametrization
from regkit.engine.nonrigid.anchors import remoteness
from regkit.engine.nonrigid.folds import corner_areas, eased, unfolded
from regkit.engine.nonrigid.landmarks import Landmarks, Springs
from regkit.engine.nonrigid.modes import Hessian, Modes, mean_firmness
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

_ORDER = 3  # of the derivatives that cost: a thin plate's 2 lets more noise through for the same bend
_KNEE = 0.28  # radians a sample: at a stiffness of 1, a wave this short costs what the images can pay
_TETHER = 2.0  # sizes of the overlap: longer waves all cost alike, so that a bend dies away from evidence
_HOLD = 0.03  # of the mean firmness: the anchors' own; more drags at faint detail
_YIELD = 2.0  # samples: a bend that is this large already is held half as firmly, since it was found to be so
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
_LANDMARK = 10.0  # samples along the side of a usual patch that holds as firmly as one landmark
_LONGEST = 1.0  # samples that one step may move a control point along an axis


class DenseParametrization(Parametrization):
    """The control points' shifts, in samples. The linear map stays.

    The cost of bending is in proportion to how firmly the images hold the field, so that a stiffness means
    the same with any measure. Steps only lean away from folds: `settled` removes them.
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
        ndim, knee = self._planar.ndim, _KNEE * (bending.fixed or 1) ** (-0.5 / _ORDER)
        self._cell = self._cell_for(bending.spacing, _CELL / knee, ndim)
        self._grid = self._over(*beneath.box, objective.grid)
        self._shape, self._modes = self._grid.shape, Modes(self._grid.shape[1:])
        shifts = np.zeros(self._shape, np.float32)
        if bent:
            shifts = self._grid.refitted(bent.grid, bent.shifts.astype(np.float32)) * np.float32(self._rate)
        self.start = shifts.ravel()
        self.units, self.limited, self.low, self.high = (
            np.broadcast_to(each, shifts.size) for each in (1 / self._rate, False, -math.inf, math.inf)
        )
        self._first = self._bent(self.start)
        derivatives = objective.remembered(self._first) if objective.has_terms else []
        self._known = self._pooled(derivatives), derivatives
        waves = self._modes.waves / self._cell**2 + (2 * math.pi / _TETHER / self.samples) ** 2
        # Without terms, moving a control point by a sample is taken to cost one unit of log-likelihood.
        self._usual = usual = (
            mean_firmness(self._known[0][1]) if derivatives else objective.noise(self._first)
        )
        noisy = objective.noise(self._first) * self._cell**ndim / _QUIET if bending.slight else 0
        self._costs = (max(usual, noisy) * (waves / knee**2) ** _ORDER).astype(np.float32)
        self._springs = Springs(landmarks, self._planar, self._grid, self._rate) if landmarks else None
        self._spring = np.float32(usual * (_LANDMARK / self._cell) ** ndim)
        hold = 0 if bending.slight or not derivatives else _HOLD * usual
        remote = remoteness(np.trace(self._known[0][1]), self.samples / self._cell)
        self._anchors = np.float32(hold) * remote / (1 + np.square(shifts).sum(0) / _YIELD**2)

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
        # A stiff field holds back any one control point, but gives way to its modes.
        sizes = np.broadcast_to((1 + self._costs / self._usual) ** -0.5, self._shape).ravel()
        return self._modes.field(np.diag(sizes).reshape(-1, *self._shape)).reshape(len(sizes), -1)

    def penalty(self, transform: Transform) -> float:
        shifts = cast(BSplineTransform, transform).shifts * np.float32(self._rate)
        amounts, stretched = self._modes.of(shifts), self._springs.energy(shifts) if self._springs else 0
        bent = np.vdot(amounts, amounts * self._costs) + np.vdot(shifts, shifts * self._anchors)
        return float(bent / 2 + self._spring * stretched)

    def _pooled(self, derivatives: Sequence[ScoreDerivatives]) -> tuple[Array, Array]:
        """The score's slope at each control point, and its firmness."""
        ndim, pairs = len(self._grid.axes), axis_pairs(len(self._grid.axes))
        sums = np.zeros((len(pairs) + ndim, *self._shape[1:]), np.float32)
        for fields, matrix in derivatives:
            window, bases = self._grid.bases(fields.shape[1:], inverted(matrix), np.float32)
            sums[:, *window] += separably(fields, [basis.transposed for basis in bases])
        square = [[pairs.index((min(i, j), max(i, j))) for j in range(ndim)] for i in range(ndim)]
        return sums[-ndim:], sums[np.array(square)]

    def equations(self, x: Vector, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Hessian]:
        # The slopes are along the bent axes. Taking those for the straight ones changes the steps a little.
        slopes, firmness = self._known[0] if derivatives is self._known[1] else self._pooled(derivatives)
        shifts = x.reshape(self._shape)
        pull, hold = (
            self._modes.field(self._costs * self._modes.of(shifts)) + self._anchors * shifts,
            self._anchors,
        )
        if self._springs:
            force, grip = self._springs.pull(shifts)
            pull, hold = pull - self._spring * force, hold + self._spring * grip
        firmness = firmness + np.multiply.outer(np.eye(len(shifts), dtype=np.float32), hold)
        return (slopes - pull).ravel(), Hessian(self._modes, firmness, self._costs)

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
