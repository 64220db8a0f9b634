"""The score as a function of a vector, which is all that most optimizers need."""

import math

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.candidate import Candidate
from regkit.engine.motion import Motion
from regkit.engine.objective import Objective
from regkit.engine.space import Space, bounded_step
from regkit.geometry.transform import Planar, Transform

_SAME = 0.1  # samples; a candidate this near the last pose scored takes its score
_PROBE = 0.4  # samples; finite differences over less see interpolation, and over more, the peak's shoulders


class Landscape:
    """The score over the model's free parameters. One unit of any moves the image by about one sample.

    Zeros are the initial pose, and scales are logarithms, so `-x` mirrors a parameter.

    Attributes:
        names: The free parameters.
        start: Where the search starts.
        low, high: The bounds, infinite where there is no limit.
        limited: Where a limit was given.
        units: One unit in each parameter's own terms: degrees, pixels, or the logarithm of a scale.
        samples: How many samples across the smaller image is.
    """

    def __init__(self, objective: Objective, space: Space, vector: Vector, box: tuple[Array, Array]) -> None:
        self._objective, self._space, self._vector = objective, space, vector
        rate, free = objective.overlay.rate, space.free
        self._motion = Motion(space.matrix(vector), space.derivatives(vector), box, rate)
        self.names = tuple(name for name, is_free in zip(space.names, free, strict=True) if is_free)
        self.units = self._motion.units
        self.start: Vector = vector[free] / self.units
        self.low: Vector = space.low[free] / self.units
        self.high: Vector = space.high[free] / self.units
        self.limited = space.limited[free]
        self.samples = math.sqrt(np.prod(box[1] - box[0])) * rate
        self._scored: Vector | None = None

    def transform(self, x: Vector) -> Transform:
        """The transform at `x`, which is first brought within the bounds."""
        return Planar(self.matrix(x))

    def matrix(self, x: Vector) -> Matrix:
        """The matrix of that transform."""
        vector = self._vector.copy()
        vector[self._space.free] = x * self._motion.units
        return self._space.matrix(np.minimum(np.maximum(vector, self._space.low), self._space.high))

    def directions(self) -> Array:
        """For each parameter, a row: one unit of it, with the shifts that keep the overlap's middle still.

        Where the images overlap off centre, a turn alone mostly shifts the overlap, and a search along
        single parameters stalls.
        """
        directions, overlay = np.eye(len(self.start)), self._objective.overlay
        pose = self._space.transform(self._vector)
        places = pose(overlay.moving.probes)
        places = places[overlay.reference.covers(places)]
        if {"shift_x", "shift_y"} <= set(self.names) and len(places):
            shifts = [self.names.index("shift_x"), self.names.index("shift_y")]
            moves = self._space.motions(pose, places.mean(0, keepdims=True))[0] * self._motion.units
            directions[: moves.shape[1], shifts] = -np.linalg.lstsq(moves[:, shifts], moves)[0].T
            directions[shifts, shifts] = 1
        return directions

    def score(self, x: Vector) -> float:
        """The measure's own score, to compare nearby poses. Too little overlap scores minus infinity."""
        self._scored = x.copy()
        return self._objective.score(self.transform(x))

    def candidate(self, x: Vector) -> Candidate:
        """The candidate at `x`. Its score compares distant poses, which the measure's own does not."""
        if self._scored is None or np.abs(x - self._scored).max(initial=0) > _SAME:
            self.score(x)
        return Candidate(self.transform(x), self._objective.merit(), self._space.model)

    def newton(self, x: Vector) -> tuple[float, Vector, Array]:
        """The score, its gradient, and a positive matrix that stands for minus its Hessian."""
        if not hasattr(self._objective.measure, "terms"):
            return self._differences(x)
        self._scored = x.copy()
        score, forces = self._objective.forces(self.transform(x))
        return score, *self._motion.equations(forces)

    def step(self, x: Vector, gradient: Vector, hessian: Array, damping: float, boost: float = 1.0) -> Vector:
        """Solve Newton's equations within the bounds.

        `damping` adds that share of the mean curvature, and the measure's own is divided by `boost`.
        """
        damped = hessian + damping * hessian.trace() / len(x) * self._metric
        room = np.minimum(self.low - x, 0), np.maximum(self.high - x, 0)
        return bounded_step(boost * gradient, damped, *room)

    def length(self, step: Vector) -> float:
        """How many samples a step moves the image by, root mean square."""
        return math.sqrt(abs(step @ self._metric @ step))

    @property
    def _metric(self) -> Array:
        return self._motion.metric

    def _differences(self, x: Vector) -> tuple[float, Vector, Array]:
        above, below = np.minimum(self.high - x, _PROBE), np.minimum(x - self.low, _PROBE)
        ahead = np.array([self.score(x + probe) for probe in np.diag(above)])
        behind = np.array([self.score(x - probe) for probe in np.diag(below)])
        score = self.score(x)
        if not np.isfinite([score, *ahead, *behind]).all():
            return score, np.zeros(len(x)), np.eye(len(x))
        gradient = (ahead - behind) / (above + below)
        bend = np.where(np.minimum(above, below) == _PROBE, (2 * score - ahead - behind) / _PROBE**2, 0)
        # On a peak's shoulder the bend is no guide, and the step is held to about one sample.
        return score, gradient, np.diag(np.maximum(bend, max(np.linalg.norm(gradient), bend.max() / 4)))
