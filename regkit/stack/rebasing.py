"""Carrying a result on from the reference that it was found against to the stack's anchor."""

import math

import attrs
import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.wording import length, option
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import inverted, project
from regkit.geometry.transform import Transform, linear
from regkit.result import Result
from regkit.stack.aligner import as_linear
from regkit.verdict.verdict import Rival


def rebased(result: Result, onward: Transform, error: float = 0, tolerance: float = 0) -> Result:
    """The result, carried on from its reference by `onward`, whose own error and tolerance these are."""
    verdict = attrs.evolve(
        result.verdict,
        error=math.hypot(result.error, error),
        tolerance=math.hypot(result.verdict.tolerance, tolerance),
        rivals=tuple(Rival(onward @ rival.transform, rival.strength) for rival in result.rivals),
        tiles=attrs.evolve(result.tiles, centres=onward(result.tiles.centres)),
    )
    return attrs.evolve(result, transform=onward @ result.transform, verdict=verdict)


def held_to(result: Result, tolerance: float | None, anchor: int) -> Result:
    """The result, flagged if its error on the way to the anchor is past the user's tolerance.

    With none, that of each match on the way adds up as the errors do. Otherwise a long run of sections would
    end in flagged frames, and one noisy anchor would flag a whole movie.
    """
    verdict = attrs.evolve(result.verdict, tolerance=tolerance or result.verdict.tolerance)
    if verdict.ok and verdict.error > verdict.tolerance:
        found, allowed = (length(each, result.unit) for each in (verdict.error, verdict.tolerance))
        reason = (
            f"It matches, but its error from frame {anchor} may add up to {found}, past the tolerance of "
            f"{allowed}; raise {option('tolerance')}."
        )
        verdict = attrs.evolve(verdict, status="failed", reason=reason, confidence=0.49 * verdict.confidence)
    return attrs.evolve(result, verdict=verdict)


class Rebasing:
    """From a template to the anchor, whose own answer against it, with its error and tolerance, is given."""

    def __init__(self, own: Transform, error: float, tolerance: float) -> None:
        self._own, self._added, self._back = own, (error, tolerance), as_linear(own).inverse
        self._places = own(own.grid.nodes) if isinstance(own, BSplineTransform) else np.empty(0)

    def __call__(self, result: Result, offset: Matrix) -> Result:
        """The result, after a slight `offset` within the template."""
        onward = self._back @ linear(offset)
        moved = rebased(result, onward, *self._added)
        if not isinstance(self._own, BSplineTransform) or not isinstance(result.transform, BSplineTransform):
            return moved
        # Two bends are made one, or each pixel that is drawn would have to be solved for.
        grid, planar = self._own.grid, onward @ result.transform.planar
        sources = result.transform.inverse(project(inverted(offset), self._places))
        shifts = grid.fit(planar(sources) - grid.nodes)
        bend = BSplineTransform(as_linear(planar), grid, shifts.astype(self._own.shifts.dtype))
        return attrs.evolve(
            moved, transform=bend.between(reference=self._own.moving, moving=result.transform.moving)
        )
