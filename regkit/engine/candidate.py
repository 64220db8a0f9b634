"""Candidates, and telling them apart."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from regkit.engine.picture import Picture
from regkit.geometry.matrices import local_linear, scale_of, squeeze_of
from regkit.geometry.transform import Linear, Transform
from regkit.protocols import Bending, Model

_FLATTEST = 40  # ratio of the axes of the ellipse that a circle becomes
DISTINCT = 0.04
"""Two answers are rivals if they are this share of the overlap's size apart; nearer ones are one answer."""


@attrs.frozen(eq=False)
class Candidate:
    """A possible answer.

    Attributes:
        transform: From the moving `Picture` to the reference's.
        score: How far above chance its measure is, times the square root of its overlap. Scores compare
            within one stage only.
        model: The model that it belongs to.
        bending: For a dense bend, the stiffness that was chosen, and the reach if it was of use.
    """

    transform: Transform
    score: float
    model: Model
    bending: Bending | None = None


def scale_at_centre(moving: Picture, transform: Transform) -> float:
    """Reference pixels for each moving pixel, in the middle of the moving image."""
    if isinstance(transform, Linear):
        return scale_of(local_linear(transform.matrix, moving.centre))
    reach = moving.size / 4 * np.eye(moving.ndim)
    ahead, behind = transform(moving.centre + np.array([reach, -reach]))
    return scale_of((ahead - behind) / (moving.size / 2))


def is_sound(candidate: Candidate, moving: Picture) -> bool:
    """Whether a candidate has a score, and has not run off to a map that flattens the image."""
    if not (math.isfinite(candidate.score) and isinstance(candidate.transform, Linear)):
        return math.isfinite(candidate.score)
    return squeeze_of(local_linear(candidate.transform.matrix, moving.centre)) < _FLATTEST


def distinct(
    candidates: Sequence[Candidate],
    reference: Picture,
    moving: Picture,
    count: int,
    apart: float | None = None,
) -> list[Candidate]:
    """The first `count` candidates that are not copies of an earlier one.

    A copy puts the overlap within `apart` pixels of the same place, by default `DISTINCT` of its size.
    """
    if len(candidates) < 2:
        return list(candidates)
    points, ndim = moving.probes[:: max(len(moving.probes) // 50, 1)], moving.ndim
    places = np.array([candidate.transform(points).T for candidate in candidates])
    shared = reference.covers(places.swapaxes(1, 2).reshape(-1, ndim)).reshape(len(places), -1)
    shared[shared.sum(1) < 3] = True
    weights = shared / shared.sum(1, keepdims=True)
    spreads = (np.square(places - places @ weights[..., None]).sum(1) * weights).sum(1)
    least = DISTINCT * np.minimum(np.sqrt(12 / ndim * spreads), reference.size)
    alive, kept = np.ones(len(candidates), bool), list[Candidate]()
    while len(kept) < count and alive.any():
        index = int(alive.argmax())
        kept.append(candidates[index])
        gaps = np.sqrt(np.square(places - places[index]).sum(1)) @ weights[index]
        alive &= gaps > (least[index] if apart is None else apart)
        alive[index] = False
    return kept
