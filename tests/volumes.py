"""Generated volumes with known answers, on oblique grids."""

from functools import cache

import numpy as np
from scipy import ndimage

import regkit
from regkit.geometry.matrices import centre_of, indices, lattice, project, scaling, translation
from regkit.geometry.terms import compose_3d

CENTRE = np.array([12.0, -30.0, 55.0])
MOTION = (
    translation(*CENTRE)
    @ compose_3d(angle_x=3, angle_y=-2, angle_z=4, shift_x=2, shift_y=-3, shift_z=1.5)
    @ translation(*-CENTRE)
)
"""From the moving scan's millimetres to the reference's."""
RIGID = regkit.Pipeline("intensity", "ncc", "gauss-newton", "rigid")


def grid(shape, spacing, **turn):
    """The affine of a grid about the body's centre."""
    return translation(*CENTRE) @ compose_3d(**turn) @ scaling(*spacing) @ translation(*-centre_of(shape))


@cache
def _body():
    random = np.random.default_rng(0)
    values = sum(s**1.5 * ndimage.gaussian_filter(random.normal(size=(64, 64, 64)), s) for s in (2, 4))
    return np.float32(100 + 900 * (values - values.min()) / np.ptp(values))


def scan(shape, affine, motion=None):
    """The body, which spans 128 mm, on a grid."""
    places = project(affine if motion is None else motion @ affine, indices(shape))
    values = ndimage.map_coordinates(_body(), ((places - CENTRE) / 2 + 31.5).T[::-1], order=1, mode="nearest")
    return regkit.Volume(values.reshape(shape), affine)


@cache
def scans():
    """A reference, and a moving scan whose grid is of the other hand."""
    one, other = (26, 40, 44), (30, 38, 36)
    return (
        scan(one, grid(one, (2, 2, 3), angle_x=12, angle_z=-7)),
        scan(other, grid(other, (-2.2, 2.2, 2.6), angle_y=9, angle_z=15), MOTION),
    )


def truth():
    reference, moving = scans()
    return regkit.Linear.from_world(MOTION, reference=reference.frame, moving=moving.frame)


def millimetres_off(transform, world=MOTION):
    corners = project(transform.moving.affine, lattice(transform.moving.shape, 2))
    return np.linalg.norm(project(transform.world, corners) - project(world, corners), axis=1).max()
