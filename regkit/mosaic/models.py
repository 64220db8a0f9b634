"""Which model the tiles need, going by the maps between pairs of them."""

from collections.abc import Sequence

import attrs
import numpy as np

from regkit.base.arrays import Matrix, Points
from regkit.geometry.families import Family
from regkit.geometry.matrices import homogeneous, project, translation
from regkit.geometry.pose_graph import Link

MODELS = ("translation", "rigid", "similarity", "affine")

_VISIBLE = 0.15, 2.0  # pixels, and times a pair's error: a model that misfits by both is too stiff


def nearest_in(family: Family, matrix: Matrix, points: Points) -> Matrix:
    """The family's map that is nearest to an affine one, and the same in the middle of these points."""
    middle, values = points.mean(0), family.values(homogeneous(matrix[:2, :2]))
    linear = family.matrix({name: values[name] for name in family.parameters})
    return np.asarray(translation(*project(matrix, middle)) @ linear @ translation(*-middle))


def stiffest_turning(links: Sequence[Link]) -> Family:
    """The stiffest model, from rigid on, that fits most of these affine links."""
    *stiffer, loosest = map(Family, MODELS[1:])
    fitting = (
        each for each in stiffer if not links or np.median([_misfit(each, link) for link in links]) <= 1
    )
    return next(fitting, loosest)


def are_shifts(links: Sequence[Link]) -> bool:
    """Whether none of them shows more than a shift."""
    return all(_misfit(Family("translation"), link) <= 1 for link in links)


def held_to(family: Family, link: Link) -> Link:
    return attrs.evolve(link, matrix=nearest_in(family, link.matrix, link.points))


def _misfit(family: Family, link: Link) -> float:
    """How far a link is from the family, as a multiple of what would show."""
    gaps = project(held_to(family, link).matrix, link.points) - project(link.matrix, link.points)
    visible = max(_VISIBLE[0], _VISIBLE[1] * np.sqrt(link.covariance.trace()))
    return float(np.linalg.norm(gaps, axis=1).mean() / visible)
