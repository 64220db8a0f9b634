"""Sharing out the bends between neighbouring sections, so that they do not add up along the stack."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import splu

from regkit.base.arrays import Mask, Points, Shape
from regkit.engine.nonrigid.dense import settled
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.frame import Frame
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Linear, Transform

_CELLS = {2: 16, 3: 8}  # across a section
_TETHER = 0.1  # of a match's pull, towards a section's own shape: with less, changes of the tissue add up
_FADE, _SEAM = 2.0, 1.0  # nodes, over which a gap is continued, and the kink at its edge is smoothed
_ROUNDS = 2


def bent(
    poses: Mapping[int, Linear], matches: Sequence[tuple[int, int, Transform]], anchor: int
) -> dict[int, Transform]:
    """Each section's pose with the bend that best meets all the matches: (reference, moving, transform)."""
    frame, rows = (
        poses[anchor].reference,
        {index: at for at, index in enumerate(i for i in poses if i != anchor)},
    )
    matches = [match for match in matches if match[0] in poses and match[1] in poses]
    if frame is None or not matches:
        return {}
    spacing = math.prod(frame.shape) ** (1 / frame.ndim) / _CELLS[frame.ndim]
    grid = ControlGrid(
        *(Knots.over(-0.5, side - 0.5, math.ceil(side / spacing)) for side in frame.shape[::-1])
    )
    ends = [
        (sign, at, rows[index])
        for at, match in enumerate(matches)
        for sign, index in ((-1.0, match[0]), (1.0, match[1]))
        if index != anchor
    ]
    signs, *places = zip(*ends, strict=True)
    steps = coo_array((signs, places), shape=(len(matches), len(rows))).tocsr()
    solve = splu((steps.T @ steps + _TETHER * eye_array(len(rows))).tocsc()).solve
    shape = tuple(len(knots.places(2)) for knots in grid.axes[::-1])
    bends = np.zeros((len(rows), *grid.nodes.shape))
    for _ in range(_ROUNDS):  # each match is read where the last round put its reference's nodes
        pulls = np.zeros_like(bends)
        for reference, moving, transform in matches:
            nodes = grid.nodes if reference == anchor else grid.nodes + bends[rows[reference]]
            there = poses[reference].inverse(nodes)
            here = transform.inverse(there)
            seen = _within(there, poses[reference].moving or frame) & _within(
                here, poses[moving].moving or frame
            )
            gap = _continued(poses[moving](here) - nodes, seen, shape)
            for sign, index in (-1, reference), (1, moving):
                if index != anchor:
                    pulls[rows[index]] += sign * gap
        bends = solve(pulls.reshape(len(rows), -1)).reshape(bends.shape)
    # Bends that add up can fold, though no match does.
    found = {
        index: settled(BSplineTransform(poses[index], grid, grid.fit(bends[at])))
        for index, at in rows.items()
    }
    return {index: bend.between(reference=frame, moving=poses[index].moving) for index, bend in found.items()}


def _within(points: Points, frame: Frame) -> Mask:
    return np.asarray(((points > -1) & (points < frame.shape[::-1])).all(1))


def _continued(gaps: Points, seen: Mask, shape: Shape) -> Points:
    """The gaps where both sections are seen, dying away beyond: a match says nothing there."""

    def blurred(values: Points, nodes: float) -> Points:
        sigmas = *[nodes] * len(shape), 0
        return np.asarray(gaussian_filter(values.reshape(*shape, -1), sigmas, mode="nearest")).reshape(
            values.shape
        )

    inside = seen[:, None].astype(float)
    beyond = blurred(gaps * inside, _FADE) / (blurred(inside, _FADE) + 0.01)
    return blurred(np.where(seen[:, None], gaps, beyond), _SEAM)
