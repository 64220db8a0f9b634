"""The peak of the normalized cross-correlation, and the climb from there."""

from collections.abc import Sequence
from typing import Self

import attrs
from attrs.validators import ge, gt, le

from regkit.plugin import Candidate, Problem
from regkit.plugins.optimizers.gauss_newton import GaussNewton
from regkit.plugins.optimizers.grid import Grid

_RUNGS_APART = 2.5  # the ratio of the resolutions by which a peak is climbed
_ONLY_SHIFTS = 10  # times the precision: a climb that starts at the peak is left nearly exact by such a step


@attrs.frozen
class OverlapSearch:
    """Tries every shift within the limits at once, and climbs from the best with the whole model.

    Each shift is normalized over just the samples that it shares, so a thin overlap that matches beats a
    broad one that merely holds bright things. That suits neighbouring tiles. It tries no other angle or
    scale than the start's, and needs the shading taken out, as by `high-pass-ncc` or `band-pass`. With a
    measure that does not correlate, `grid` searches in its place. Given candidates, it only climbs.

    Attributes:
        resolution: Samples across at which the shifts are tried.
        rivals: A further peak is climbed too if it has this share of the best one's significance.
        least: The significance that any peak needs: Fisher's transform of its correlation, times the root of
            the shared samples. Noise reaches about 10.
        steps: The most steps of each climb.
        precision: A climb stops after a step shorter than this many samples, or ten times that if the
            model only shifts and the shifts were tried at full size.
    """

    resolution: int = attrs.field(default=192, validator=ge(16))
    rivals: float = attrs.field(default=0.8, validator=[gt(0), le(1)])
    least: float = attrs.field(default=0.0, validator=ge(0))
    steps: int = attrs.field(default=10, validator=[ge(1), le(10_000)])
    precision: float = attrs.field(default=0.02, validator=gt(0))

    def for_dimension(self, ndim: int) -> Self:
        return self

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        climber = GaussNewton(self.steps, self.precision)
        if starts:
            return climber.optimize(problem, starts)
        coarse = problem.at(min(problem.resolution or self.resolution, self.resolution))
        if not problem.has_all_shifts:
            found = Grid().optimize(coarse, [])
        else:
            found = [
                peak for peak in coarse.best_overlaps(problem.keep, self.rivals) if peak.score >= self.least
            ]
            in_full = problem.reference.size <= self.resolution
            if found and in_full and len(found[0].model.parameters) == problem.moving.ndim:
                climber = GaussNewton(self.steps, _ONLY_SHIFTS * self.precision)
        rung = _RUNGS_APART * self.resolution
        for level in *(problem.levels(rung, _RUNGS_APART) if problem.reference.size > rung else ()), problem:
            found = found and climber.optimize(level, found)
        return found
