"""The stage's positions: whether they make sense, how they map to pixels, and placing tiles by them."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.spatial import KDTree

from regkit.base.arrays import Array, Points
from regkit.base.errors import InputError
from regkit.geometry.pose_graph import Link
from regkit.mosaic.overlaps import centres

_CROWDED = 0.04  # of a tile's side: neighbours that are nearer are not tiles of a mosaic
_APART = 1.25  # of a tile's side: those that are further cannot overlap, whatever the stage's error
_FARTHEST = 1e9  # pixels across a mosaic
_LEVER = 0.03  # of a tile's side: along a direction in which no pair spans more, the stage is taken as true
_ROUNDS = 12
_NEAREST = 8  # placed tiles, whose offsets from the stage another is given


def check_unit(positions: Points, sizes: Array, origin: str) -> None:
    """Refuse positions at which tiles would lie on each other, or none would touch."""
    scaled = positions / np.median(sizes, axis=0)
    if not np.ptp(positions, axis=0).max() < _FARTHEST:
        raise InputError(
            f"{origin}: the tiles spread over more than {_FARTHEST:.0e} px; give (x, y) in pixels"
        )
    gaps, nearest = map(np.asarray, KDTree(scaled).query(scaled, [2], p=np.inf))
    if (crowded := np.median(gaps) < _CROWDED) or gaps.min() > _APART:
        step, (width, height) = (
            np.median(np.abs(positions - positions[nearest[:, 0]]).max(1)),
            np.median(sizes, 0),
        )
        raise InputError(
            f"{origin}: neighbours are {step:.4g} apart, so tiles of {width:g} x {height:g} px would "
            f"{'lie on each other' if crowded else 'not touch'}; the unit must be pixels"
        )


@attrs.frozen(eq=False)
class Stage:
    """Where the stage puts the tiles.

    Attributes:
        positions: (tiles, 2), as they were given.
        sizes: (tiles, 2), each one's width and height.
        scale: (2, 2), from a step of the stage to pixels. A real one is a little off, and may run backwards.
    """

    positions: Points
    sizes: Array
    scale: Array = attrs.field(factory=lambda: np.eye(2))

    @property
    def matrices(self) -> Array:
        """From each tile to the mosaic."""
        matrices = np.tile(np.eye(3), (len(self.sizes), 1, 1))
        matrices[:, :2, 2] = (self.positions - self.positions[0]) @ self.scale.T
        return matrices

    def fitted(self, links: Sequence[Link]) -> Self:
        """The same, with the scale that predicts these links best, by least absolute deviations."""
        if not links:
            return self
        own, other = np.array([(link.reference, link.moving) for link in links]).T
        middles = (self.sizes[other] - 1) / 2
        found = centres(np.array([link.matrix for link in links]), self.sizes[other]) - middles
        steps, scale = self.positions[other] - self.positions[own], self.scale
        ridge, weights = (_LEVER * self.sizes.mean()) ** 2 * np.eye(2), np.ones((len(links), 1))
        for _ in range(_ROUNDS):
            misses = found - steps @ scale.T
            scale = (
                scale + np.linalg.solve(steps.T @ (weights * steps) + ridge, steps.T @ (weights * misses)).T
            )
            weights = 1 / np.linalg.norm(found - steps @ scale.T, axis=1, keepdims=True).clip(1)
            weights /= weights.max()
        return attrs.evolve(self, scale=scale)

    def placed(self, matrices: Array, groups: Array) -> Array:
        """Shift each group of tiles to where the stage puts it, beside the nearest tiles of group 0."""
        expected, found = centres(self.matrices, self.sizes), centres(matrices, self.sizes)
        main = groups == 0
        nearest = KDTree(expected[main]).query(expected, np.arange(min(_NEAREST, main.sum())) + 1)[1]
        gaps = expected + (found - expected)[main][nearest].mean(1) - found
        shifts = (
            np.column_stack([np.bincount(groups, along) for along in gaps.T]) / np.bincount(groups)[:, None]
        )
        moved = matrices.copy()
        moved[~main, :2, 2] += shifts[groups[~main]]
        return moved
