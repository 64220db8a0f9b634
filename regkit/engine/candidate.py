"""Candidates, and telling them apart."""

from collections.abc import Iterable

import attrs
import numpy as np

from regkit.arrays import Points
from regkit.engine.picture import Picture
from regkit.geometry.matrices import local_linear, scale_of
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model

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


def shared_points(reference: Picture, moving: Picture, transform: Transform) -> tuple[Points, float]:
    """Points of the moving image that spread over the overlap, and its share of the smaller image."""
    if moving.area * scale_at_centre(moving, transform) ** 2 <= reference.area:
        points = moving.probes
        shared = reference.covers(transform(points))
    else:
        points = transform.inverse(reference.probes)
        shared = moving.covers(points)
    return points[shared] if shared.sum() >= 4 else points, float(shared.mean())


def scale_at_centre(moving: Picture, transform: Transform) -> float:
    """Reference pixels for each moving pixel, in the middle of the moving image."""
    centre = moving.probes.mean(0)
    if isinstance(transform, Planar):
        return scale_of(local_linear(transform.matrix, centre))
    ends = transform(centre + moving.size / 4 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]))
    return scale_of((ends[:2] - ends[2:]) / (moving.size / 2))


def distinct(
    candidates: Iterable[Candidate], reference: Picture, moving: Picture, count: int
) -> list[Candidate]:
    """The best `count` candidates that are not copies of a better one, best first."""
    kept: list[Candidate] = []
    points = np.empty((0, 2))
    for candidate in sorted((c for c in candidates if np.isfinite(c.score)), key=lambda c: -c.score):
        if len(kept) == count:
            break
        if not kept:
            points = moving.probes[:: max(len(moving.probes) // 13, 1)]
            places = np.empty((0, *points.shape))
        place = candidate.transform(points)
        gaps = np.linalg.norm(places - place, axis=2).mean(1)
        if not kept or gaps.min() > DISTINCT * np.sqrt(6 * place.var(0).sum()):
            kept.append(candidate)
            places = np.concatenate([places, place[None]])
    return kept
