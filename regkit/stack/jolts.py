"""The size of a single jolt behind a pattern. Two places are told apart only by fine detail."""

from collections.abc import Sequence

import numpy as np

from regkit.base.arrays import Points
from regkit.stack.film import Fit, extent, likeliest
from regkit.stack.planes import Plane

_TWO_PLACES = 0.3  # of the motion, that is left within each
_SIZES = 0.72, 1.35  # factors
_FIRM, _FIRMER = 0.04, 0.08  # the firmness that rules them out: if two views agree, and in one alone
_AGREE = 0.12  # of the jolt
_LOOSE = 1 / 3  # of it, by which it may otherwise be wrong


def is_jolt(shifts: Points) -> bool:
    """Whether the scene lay in just two places."""
    along = shifts @ np.linalg.svd(shifts, full_matrices=False)[2][0]
    far = along > (along.min() + along.max()) / 2
    within = [shifts[part] - shifts[part].mean(0) for part in (far, ~far) if part.any()]
    return extent(np.concatenate(within)) < _TWO_PLACES * extent(shifts)


def sized(planes: Sequence[Plane], shifts: Points, firmness: float) -> tuple[Points, float]:
    """A jolt's shifts, from a finer view if that fixes their size better, and the share left in doubt."""
    fit = likeliest(planes, [shifts])
    gap = extent(fit.shifts - shifts) / (extent(shifts) + 1e-30)
    if (closer := firmness_of(fit)) > firmness and gap < 1:
        shifts, firmness = fit.shifts, closer
    return shifts, 0.0 if firmness > (_FIRM if gap < _AGREE else _FIRMER) else _LOOSE


def firmness_of(fit: Fit) -> float:
    """What it costs to make the motion smaller or larger, as a share of what the motion gains over rest."""
    rest, *others = (Fit(fit.film, size * fit.shifts).layers.cost - fit.layers.cost for size in (0, *_SIZES))
    return min(others) / rest if rest > 0 else 0.0
