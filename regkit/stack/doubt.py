"""What a pattern that is fixed to the camera leaves in doubt, though each frame fits its reference well."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Points, Vector
from regkit.base.wording import option
from regkit.result import Result
from regkit.stack.aligner import as_linear, is_matched
from regkit.stack.cues import CORNERS, sideways

_HARMLESS = 1.0  # pixels
_TURNS = 0.2  # radians between the corners' motions; a shift's differ by half of that
_FOLLOWED = 0.03  # of the frame: answers that move further, as in a wide turn, were held by nothing
_LOST = 1.0  # share, past which the answers' own size says nothing
_CONFIDENCE = 0.4  # just short of trust


@attrs.frozen(eq=False)
class Doubt:
    """How far the frames may be off.

    Attributes:
        share: Of each frame's motion. It is infinite if the motion may have been missed altogether.
        shifts: What the survey found for some frames, in pixels.
        veers: Their `veering`.
    """

    share: float = math.inf
    shifts: Mapping[int, Vector] = attrs.Factory(dict)
    veers: Vector = attrs.Factory(lambda: np.zeros(len(CORNERS)))

    @property
    def reason(self) -> str:
        """What a frame that it flags is told."""
        if math.isfinite(self.share):
            finding, remedy = (
                "A pattern that is fixed to the camera hides how the scene moved",
                "leave it out",
            )
        else:
            finding, remedy = "Part of the picture moves and part stays, as behind dust", "choose one part"
        return f"{finding}; correct the pattern first, or {remedy} with {option('mask')}."

    def cast_on(self, results: Sequence[Result], anchor: int) -> list[Result]:
        """The results, with those flagged that may be more than a pixel off."""
        moves = np.array([_moves(result) for result in results])
        reach, grid = np.linalg.norm(moves, axis=2).mean(1), results[anchor].transform.moving
        if math.isinf(self.share) and grid and np.quantile(reach, 0.75) > _FOLLOWED * max(grid.shape):
            return list(results)
        share = max(self.share, self._discord(results, moves), 1e-9)
        far = reach >= (_HARMLESS / share if share < _LOST else 0)
        changes: dict[str, Any] = {"status": "ambiguous", "reason": self.reason, "confidence": _CONFIDENCE}
        return [
            attrs.evolve(each, verdict=attrs.evolve(each.verdict, **changes))
            if each.ok and far[at] and at != anchor
            else each
            for at, each in enumerate(results)
        ]

    def _discord(self, results: Sequence[Result], moves: Array) -> float:
        """The share by which the answers differ from the survey: a trace of the pattern holds them back."""
        if len(found := [at for at in self.shifts if is_matched(results[at])]) < 2:
            return 0.0
        due = np.array([self.shifts[at] for at in found])
        due -= due.mean(0)
        along, across = (np.einsum("nci,ni->c", moves[found], each) for each in (due, sideways(due)))
        size = abs(along.mean()) + 1e-30
        unturned = np.ptp(self.veers - across / size) if np.ptp(self.veers) > _TURNS else 0.0
        return math.hypot(np.vdot(due, due) / size - 1, unturned)


def _moves(result: Result) -> Points:
    """How far it moves each of the `CORNERS`."""
    flat = as_linear(result.transform)
    sides = np.array(flat.moving.shape[::-1] if flat.moving else (1,) * flat.ndim) - 1
    points = np.pad(CORNERS, ((0, 0), (0, flat.ndim - 2)), constant_values=0.5) * sides
    return np.asarray(flat(points) - points)
