"""Candidates, and telling them apart."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from regkit.engine.picture import Picture
from regkit.geometry.matrices import local_linear, scale_of, squeeze_of
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model

_FLATTEST = 40  # ratio of the axes of the ellipse that a circle becomes
DISTINCT = 0.04
"""Two answers are rivals if they are this share of the overlap's size apart; nearer ones are one answer."""


@attrs.frozen(eq=False)
class Candidate:
    """A possible answer.

    Attributes:
        transform: Moving to reference.
        score: How far above chance its measure is, times the square root of its overlap. Scores compare
            within one stage only.
        model: The model that it belongs to.
    """

    transform: Transform
    score: float
    model: Model


def scale_at_centre(moving: Picture, transform: Transform) -> float:
    """Reference pixels for each moving pixel, in the middle of the moving image."""
    centre = moving.centre
    if isinstance(transform, Planar):
        return scale_of(local_linear(transform.matrix, centre))
    ends = transform(centre + moving.size / 4 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]))
    return scale_of((ends[:2] - ends[2:]) / (moving.size / 2))


def is_sound(candidate: Candidate, moving: Picture) -> bool:
    """Whether a candidate has a score, and has not run off to a map that flattens the image."""
    if not (math.isfinite(candidate.score) and isinstance(candidate.transform, Planar)):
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
    points = moving.probes[:: max(len(moving.probes) // 50, 1)]
    places = np.array([candidate.transform(points) for candidate in candidates]) @ [1, 1j]
    shared = reference.covers(places.reshape(-1, 1).view(np.float64)).reshape(places.shape)
    shared[shared.sum(1) < 3] = True
    weights = shared / shared.sum(1, keepdims=True)
    spreads = (weights * np.abs(places - (weights * places).sum(1, keepdims=True)) ** 2).sum(1)
    least = DISTINCT * np.minimum(np.sqrt(6 * spreads), reference.size)
    alive, kept = np.ones(len(candidates), bool), list[Candidate]()
    while len(kept) < count and alive.any():
        index = int(alive.argmax())
        kept.append(candidates[index])
        alive &= np.abs(places - places[index]) @ weights[index] > (least[index] if apart is None else apart)
        alive[index] = False
    return kept
