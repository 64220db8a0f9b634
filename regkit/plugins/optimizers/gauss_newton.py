"""Gauss-Newton ascent from each start."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Candidate, Problem

_LONGEST = 2.0  # samples in one step; the terms say little about what lies further
_DAMPING = 1e-3  # holds still the directions that the image leaves free
_BOOST = 0.3, 16.0  # how far the last step's outcome may shorten or lengthen the next
_COARSEST = 32  # samples across at which a climb with no start begins
_SAVING = 1.25  # ratio of resolutions, under which a coarser climb first costs more than it saves
_FEWEST = 3  # steps that a budget always allows
_ROUGH = 0.25  # samples; over less, the score's change is mostly samples entering and leaving the overlap


@attrs.frozen
class GaussNewton:
    """Climbs to the peak nearest each start, in a few steps and to a small fraction of a sample.

    It must start within a sample or two, so it suits the later stages of a cascade. As a first stage it
    works coarse to fine, and reaches about a twentieth of the image. A measure without `terms` is
    differenced numerically, at two more scores for each parameter and step.

    Attributes:
        steps: The most steps from each start.
        precision: It stops after a step shorter than this many samples.
        starts: It climbs from at most this many of the best candidates that it is handed.
        budget: If set, it takes fewer steps on large images, so as to score about this many samples from
            each start.
        worthwhile: A score at or above which the budget is lifted: a good match repays the steps.
        halved: If set, it climbs at half the resolution first, though at no fewer samples across than this,
            and goes on only with a match that is `worthwhile`. Unlike images share little of their finest
            detail, which is three quarters of the work. A start with such a score goes straight on.
    """

    steps: int = attrs.field(default=30, validator=[attrs.validators.ge(1), attrs.validators.le(10_000)])
    precision: float = attrs.field(default=0.002, validator=attrs.validators.gt(0))
    starts: int = attrs.field(default=1000, validator=attrs.validators.ge(1))
    budget: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.ge(1))
    )
    worthwhile: float | None = None
    halved: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.ge(_COARSEST))
    )

    def __attrs_post_init__(self) -> None:
        if self.worthwhile is not None and self.budget is None:
            raise ValueError("'worthwhile' lifts a budget, and there is none")
        if self.halved and self.worthwhile is None:
            raise ValueError("'halved' needs 'worthwhile', the score from which it goes on")

    def for_dimension(self, ndim: int) -> Self:
        return self

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        if starts:
            return [self._from(start, problem) for start in starts[: self.starts]]
        found = None
        for level in *problem.levels(_COARSEST), problem:  # coarser samples reach further
            found, _ = self._climb(level, found)
        return [found] if found else []

    def _from(self, start: Candidate, problem: Problem) -> Candidate:
        unproven = self.worthwhile is not None and start.score < self.worthwhile
        if (
            self.halved
            and self.worthwhile
            and unproven
            and (finest := problem.finest(start)) > _SAVING * self.halved
        ):
            half = problem.at(max(round(finest / 2), self.halved))
            rough, score = self._climb(half, start, self.worthwhile)
            if -math.inf < score < self.worthwhile:
                return rough
            start = rough if math.isfinite(rough.score) else start
        return self._climb(problem, start)[0]

    def _climb(
        self, problem: Problem, start: Candidate | None, enough: float = math.inf
    ) -> tuple[Candidate, float]:
        """Where it ends, and the measure's last score. It takes one step from a score that is `enough`."""
        landscape, ndim = problem.around(start), problem.moving.ndim
        x, boost, length = landscape.start, 1.0, 0.0
        last_score, last_gradient, step = -math.inf, x, x
        affordable = max(round(self.budget / landscape.samples**ndim), _FEWEST) if self.budget else self.steps
        for taken in range(self.steps if len(x) else 0):
            if taken >= affordable and (self.worthwhile is None or last_score < self.worthwhile):
                break
            score, gradient, hessian = landscape.newton(x)
            if score == -math.inf or (score < last_score and length > _ROUGH):
                if not length:
                    break
                step, length = step / 2, length / 2
                x = x - step
                continue
            if boosted := length > 0:
                # Noise adds to the curvature and not to the slope, so plain steps fall short.
                seen, modelled = step @ (last_gradient - gradient), step @ (hessian @ step)
                boost = (
                    min(max(modelled / seen, _BOOST[0]), _BOOST[1]) if seen > 0 else min(2 * boost, _BOOST[1])
                )
            carried = landscape.momentum * step if boosted else 0
            step = landscape.step(x, gradient, hessian, _DAMPING, boost) + carried
            length = landscape.length(step)
            if not math.isfinite(length):
                break
            if length > _LONGEST:
                step, length = step * (_LONGEST / length), _LONGEST
            x, last_score, last_gradient = x + step, score, gradient
            # Until a second step shows how short the first fell, its length proves little.
            if length < (self.precision if boosted else self.precision / 8) or score >= enough:
                break
        return landscape.candidate(np.asarray(x)), last_score
