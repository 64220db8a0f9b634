"""The score as a function of a vector, which is all that most optimizers need."""

import math
from functools import cached_property

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.base.errors import BudgetError
from regkit.engine.candidate import Candidate
from regkit.engine.objective import Objective
from regkit.engine.parametrization import Curvature, Parametrization
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Transform
from regkit.protocols import Model

_SAME = 0.1  # samples; a candidate this near the last pose scored takes its score
_PROBE = 0.4  # samples; finite differences over less see interpolation, and over more, the peak's shoulders
_MOST_DIFFERENCED = 100  # parameters


class Landscape:
    """The score over the model's free parameters. One unit of any moves the image by about one sample.

    Zeros are the initial pose, and scales are logarithms, so `-x` mirrors a parameter. A curved model's
    score is less the cost of its bend, and minus infinity where that nearly folds.

    Attributes:
        start: Where the search starts.
        low, high: The bounds, infinite where there is no limit.
        limited: Where a limit was given.
        units: One unit in each parameter's own terms: degrees, pixels, or the logarithm of a scale.
        samples: How many samples across the smaller image is.
        momentum: The share of each `step` that is worth adding to the next. It is 0 unless they are rough.
    """

    def __init__(self, objective: Objective, parametrization: Parametrization, model: Model) -> None:
        self._objective, self._family, self._model = objective, parametrization, model
        self.start, self.low, self.high = parametrization.start, parametrization.low, parametrization.high
        self.limited, self.units = parametrization.limited, parametrization.units
        self.samples, self.momentum = parametrization.samples, parametrization.momentum
        self._scored: Vector | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The free parameters."""
        return tuple(self._family.parameters)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """What each of them does."""
        return tuple(self._family.parameters.values())

    def transform(self, x: Vector) -> Transform:
        """The transform at `x`, which is first brought within the bounds."""
        return self._family.transform(x)

    def matrix(self, x: Vector) -> Matrix:
        """The matrix of that transform, without any bend."""
        return self._family.matrix(x)

    def directions(self) -> Array:
        """For each parameter, a row: one unit of it, with the shifts that keep the overlap's middle still.

        Where the images overlap off centre, a turn alone mostly shifts the overlap, and a search along
        single parameters stalls.
        """
        return self._family.directions()

    def score(self, x: Vector) -> float:
        """The measure's own score, to compare nearby poses. Too little overlap scores minus infinity."""
        self._scored, transform = x.copy(), self.transform(x)
        return self._objective.score(transform) - self._family.penalty(transform)

    def candidate(self, x: Vector) -> Candidate:
        """The candidate at `x`. Its score compares distant poses, which the measure's own does not."""
        if self._scored is None or np.abs(x - self._scored).max(initial=0) > _SAME:
            self.score(x)
        transform = self.transform(x)
        merit = self._objective.merit() if self._family.penalty(transform) < math.inf else -math.inf
        return Candidate(transform, merit, self._model)

    def newton(self, x: Vector) -> tuple[float, Vector, Curvature]:
        """The score, its gradient, and a positive matrix that stands for minus its Hessian."""
        if not self._objective.has_terms:
            return self._differences(x)
        self._scored, transform = x.copy(), self.transform(x)
        score, derivatives = self._objective.derivatives(transform)
        return score - self._family.penalty(transform), *self._family.equations(x, derivatives)

    def step(
        self, x: Vector, gradient: Vector, hessian: Curvature, damping: float, boost: float = 1.0
    ) -> Vector:
        """Solve Newton's equations within the bounds.

        `damping` adds that share of the mean curvature, and the measure's own is divided by `boost`.
        """
        return self._family.step(x, gradient, hessian, damping, boost)

    def length(self, step: Vector) -> float:
        """How many samples a step moves the image by, root mean square."""
        return self._family.length(step)

    def _differences(self, x: Vector) -> tuple[float, Vector, Array]:
        if len(x) > _MOST_DIFFERENCED:
            raise BudgetError(
                f"{type(self._objective.measure).__name__} gives no Gauss-Newton terms, and {len(x):,} "
                "parameters are too many to difference; use ncc or conditional-entropy, or a polynomial"
            )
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
