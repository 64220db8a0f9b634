"""Using a transform between volumes on other grids in the same two physical spaces."""

import numpy as np

from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import identity, lattice, scaling, translation
from regkit.geometry.transform import Linear, Transform

SAME_PLACE = 1e-2
"""Grids that are within this share of a voxel are one grid, whose header was rounded differently."""


def regrid(old: Frame, new: Frame) -> Linear:
    """The transform from one volume's voxels to another's that moves nothing in the world."""
    return Linear.from_world(identity(3), reference=new, moving=old)


def between_grids(old: Frame, new: Frame) -> Linear | None:
    """`regrid`, if both say where they lie. Z-stacks do not, but two of one extent are copies."""
    if old.anatomy and new.anatomy:
        return regrid(old, new)
    sizes = np.array([old.spacing, new.spacing])
    extents = sizes * [old.shape[::-1], new.shape[::-1]]
    if not (old.physical and new.physical) or (np.ptp(extents, axis=0) > 0.99 * sizes.max(axis=0)).any():
        return None
    matrix = translation(-0.5, -0.5, -0.5) @ scaling(*sizes[0] / sizes[1]) @ translation(0.5, 0.5, 0.5)
    return Linear(matrix, reference=new, moving=old)


def overlaps(transform: Linear) -> bool:
    """Whether the box about each of its two grids, once it is mapped, meets the other."""
    reference, moving = transform.reference, transform.moving
    if reference is None or moving is None:
        return True
    for way, source, target in (transform, moving, reference), (transform.inverse, reference, moving):
        reached = way(lattice(source.shape, 2))
        if (reached.max(axis=0) < -0.5).any() or (reached.min(axis=0) + 0.5 > target.shape[::-1]).any():
            return False
    return True


def same_grid(one: Frame, other: Frame) -> bool:
    """Whether two volumes' voxels coincide. If either has no place, equal shapes are taken to say so."""
    if one.shape != other.shape or not (one.anatomy and other.anatomy):
        return one.shape == other.shape
    corners = lattice(one.shape, 2)
    return bool(np.abs(regrid(one, other)(corners) - corners).max() < SAME_PLACE)


def on_grids(
    transform: Transform, *, reference: Frame | None = None, moving: Frame | None = None
) -> Transform:
    """The same alignment for other scans that lie where its own did, such as labels or a PET with its CT."""
    if moving and transform.moving and not same_grid(moving, transform.moving):
        transform = transform @ _step(transform.moving, moving, "moving").inverse
    if reference and transform.reference and not same_grid(reference, transform.reference):
        transform = _step(transform.reference, reference, "reference") @ transform
    own = transform.reference, transform.moving
    # A bare array says less of the grid than the transform remembers.
    reference, moving = (
        new if new and (new.physical or not old) else old
        for new, old in zip((reference, moving), own, strict=True)
    )
    return transform.between(reference=reference, moving=moving)


def _step(old: Frame, new: Frame, role: str) -> Linear:
    if (step := between_grids(old, new)) is None:
        raise InputError(
            f"the {role} volume has shape {new.shape}, but the transform is for one of shape {old.shape}, "
            "and they do not both say where they lie, or that they have the same extent"
        )
    if not overlaps(step):
        raise InputError(f"by its header, the {role} volume lies clear of the one that the transform is for")
    return step
