"""Sharing out the bends between neighbouring sections, so that they do not add up along the stack."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import splu

from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Linear, Transform

_CELLS = {2: 16, 3: 8}  # across a section
_TETHER = 0.01  # of one match's pull: draws each section to its own shape, or one fault would bend all later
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
    bends = np.zeros((len(rows), *grid.nodes.shape))
    for _ in range(_ROUNDS):  # each match is read where the last round put its reference's nodes
        pulls = np.zeros_like(bends)
        for reference, moving, transform in matches:
            nodes = grid.nodes if reference == anchor else grid.nodes + bends[rows[reference]]
            gap = poses[moving](transform.inverse(poses[reference].inverse(nodes))) - nodes
            for sign, index in (-1, reference), (1, moving):
                if index != anchor:
                    pulls[rows[index]] += sign * gap
        bends = solve(pulls.reshape(len(rows), -1)).reshape(bends.shape)
    return {
        index: BSplineTransform(
            poses[index], grid, grid.fit(bends[at]), reference=frame, moving=poses[index].moving
        )
        for index, at in rows.items()
    }
