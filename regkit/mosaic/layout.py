"""From the pairs' matches to where each tile lies, and how firmly."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.geometry import loops
from regkit.geometry.families import Family
from regkit.geometry.matrices import homogeneous, nearest_rotation
from regkit.geometry.pose_graph import Link, Poses, solve_poses
from regkit.mosaic.matching import Match
from regkit.mosaic.overlaps import corners
from regkit.mosaic.stage import Stage

_SURVIVING = 2.0  # times the misfit of the seams that still match, that a tile is taken to have
_GAP = 0.1  # of a tile's side, between groups that nothing places


@attrs.frozen(eq=False)
class Layout:
    """The solved mosaic.

    Attributes:
        matches: Those that went into the solve, as `poses` counts them.
        matrices: (tiles, 3, 3), from each tile to the mosaic.
        groups: (tiles,), which tiles any kept match joins. Each group is placed as one. The largest is 0.
        islands: (tiles,), the same for the matches that can be trusted.
        firm: (matches,), which those are.
    """

    matches: Sequence[Match]
    poses: Poses
    matrices: Array
    groups: Array
    islands: Array
    firm: Array

    @classmethod
    def of(
        cls, matches: Sequence[Match], sizes: Array, family: Family, stage: Stage | None, tolerance: float
    ) -> Self:
        count, matches = len(sizes), [match for match in matches if match.link]
        while True:
            links = [match.link for match in matches if match.link]
            poses = solve_poses(count, links, family, tolerance=tolerance / 2)
            sure = np.array([match.trust == "sure" for match in matches], bool)
            if not poses.disputed[sure].any() or (sure | poses.kept).all():
                break
            # A merely likely match casts no doubt on a sure one.
            matches = [match for match, stays in zip(matches, sure | poses.kept, strict=True) if stays]
        ends = np.array([match.tiles for match in matches], int).reshape(-1, 2)
        firm = poses.kept & ~poses.disputed & (sure | poses.confirmed)
        groups, islands = (loops.components(count, ends[chosen]) for chosen in (poses.kept, firm))
        matrices = poses.matrices if family.name == "translation" else _upright(poses.matrices, groups)
        if stage:
            stage = stage.fitted(list(compress(links, firm)))
        matrices = stage.placed(matrices, groups) if stage else _shelved(matrices, groups, sizes)
        return cls(matches, poses, matrices, groups, islands, firm)

    @property
    def links(self) -> list[Link]:
        return [match.link for match in self.matches if match.link]

    @property
    def firm_links(self) -> list[Link]:
        return list(compress(self.links, self.firm))

    def errors(self, sizes: Array, family: Family) -> Array:
        """(tiles,): how far each may be from its place in its island. A tile on its own has no estimate.

        It is what the pairs' errors add up to, and what the solve and the model leave of its own seams.
        """
        outlines = corners(self.poses.matrices, sizes)
        moves = np.array([corners(drawn, sizes) - outlines for drawn in self.poses.draws()])
        errors, order = np.full(len(sizes), math.inf), np.argsort(self.islands, kind="stable")
        for tiles in np.split(order, np.flatnonzero(np.diff(self.islands[order])) + 1):
            if len(tiles) > 1:  # What moves a whole island is no error.
                motions = family.motions(outlines[tiles].reshape(-1, 2)).reshape(8 * len(tiles), -1)
                own = moves[:, tiles].reshape(len(moves), -1).T
                left = own - motions @ np.linalg.solve(motions.T @ motions, motions.T @ own)
                errors[tiles] = np.sqrt(2 * np.square(left).reshape(len(tiles), -1).mean(1))
        ends = np.array([match.tiles for match in self.matches], int).reshape(-1, 2)[self.firm].ravel()
        misses = np.hypot(self.poses.misses, [match.misfit or 0 for match in self.matches])
        squares = np.bincount(ends, np.square(misses[self.firm]).repeat(2), len(sizes))
        # Where most seams show a turn that the model lacks, those that show none are only luck.
        usual = _SURVIVING * np.median([m.misfit for m in self.matches if m.misfit is not None] or [0])
        return np.asarray(
            np.sqrt(errors**2 + squares / np.bincount(ends, minlength=len(sizes)).clip(1) + usual**2)
        )


def _upright(matrices: Array, groups: Array) -> Array:
    """Turn and scale each group so that its tiles keep their own angle and size on average."""
    means = np.zeros((groups.max() + 1, 2, 2))
    np.add.at(means, groups, matrices[:, :2, :2])
    logs = np.bincount(groups, np.log(np.abs(np.linalg.det(matrices)))) / np.bincount(groups) / 2
    undo = [
        homogeneous(nearest_rotation(mean).T / math.exp(log)) for mean, log in zip(means, logs, strict=True)
    ]
    return np.asarray(np.array(undo)[groups] @ matrices)


def _shelved(matrices: Array, groups: Array, sizes: Array) -> Array:
    """Lay the groups out in rows, clear of each other, with the largest first."""
    outlines, count, gap = corners(matrices, sizes), groups.max() + 1, _GAP * sizes.mean()
    lows, highs = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(lows, groups, outlines.min(1))
    np.maximum.at(highs, groups, outlines.max(1))
    extents = highs - lows + gap
    widest, shifts = max(extents[0, 0], math.sqrt(extents.prod(1).sum())), np.zeros((count, 2))
    x = y = bottom = 0.0
    for group, (width, height) in enumerate(extents.tolist()):
        if x and x + width > widest:
            x, y = 0.0, bottom
        shifts[group], x, bottom = np.round((x, y) - lows[group]), x + width, max(bottom, y + height)
    moved = matrices.copy()
    moved[:, :2, 2] += shifts[groups]
    return moved
