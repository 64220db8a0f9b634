"""Framewise displacement: how far a head moved from one volume to the next."""

from collections.abc import Mapping, Sequence

import numpy as np

from regkit.base.arrays import Vector

HEAD_RADIUS = 50.0
"""Millimetres: a turn counts as the arc that it makes this far from the centre, as is usual in fMRI."""


def framewise_displacement(parameters: Sequence[Mapping[str, float]]) -> Vector:
    """The sum of the six rigid parameters' absolute changes, in millimetres. The first volume's is 0."""
    shifts, angles = (
        np.array([[each[f"{kind}_{axis}"] for axis in "xyz"] for each in parameters])
        for kind in ("shift", "angle")
    )
    places = np.hstack([shifts, HEAD_RADIUS * np.radians(angles)])
    return np.asarray(np.abs(np.diff(places, axis=0, prepend=places[:1])).sum(1))
