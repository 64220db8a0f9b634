"""Framewise displacement: how far the subject moved from one volume to the next."""

from collections.abc import Sequence

import numpy as np

from regkit.base.arrays import Vector
from regkit.geometry.transform import Linear

HEAD_RADIUS = 50.0
"""Millimetres: a turn counts as the arc that it makes this far from the centre, as is usual in fMRI."""


def framewise_displacement(transforms: Sequence[Linear]) -> Vector:
    """The sum of the six rigid parameters' absolute changes, in millimetres. The first volume's is 0.

    In a volume that is too small to hold a head, such as a microscope's, a turn counts at its edge.
    """
    parameters, grid = [each.parameters for each in transforms], transforms[0].reference
    shifts, angles = (
        np.array([[each[f"{kind}_{axis}"] for axis in "xyz"] for each in parameters])
        for kind in ("shift", "angle")
    )
    edge = np.multiply(grid.shape[::-1], grid.spacing).max() / 2 if grid else HEAD_RADIUS
    places = np.hstack([shifts, min(edge, HEAD_RADIUS) * np.radians(angles)])
    return np.asarray(np.abs(np.diff(places, axis=0, prepend=places[:1])).sum(1))
