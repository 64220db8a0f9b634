"""Turning the tiles' own matches into a better transform."""

from regkit.base.arrays import Points
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.geometry.families import Family
from regkit.geometry.transform import Transform
from regkit.verdict import residuals
from regkit.verdict.overlap import Overlap


def tile_landmarks(
    reference: Picture, moving: Picture, transform: Transform, resolution: int, parameters: int
) -> tuple[Points, Points] | None:
    """Matching points of the moving image and of the reference, found by tiles around `transform`.

    Each tile looks up to eight samples away. The matches are then smoothed by a robust fit of the stiffest
    linear family with `parameters` or more, which removes the wrong ones. None means too few tiles.
    """
    overlap = Overlap(reference, moving, transform, Orientation(), resolution)
    if overlap.empty or len((tiles := overlap.tiles).centres) < max(2 * parameters, 8):
        return None
    families = Family.nested(reference.ndim)
    family = next((family for family in families if family.freedom >= parameters), families[-1])
    moves = residuals.fit(tiles, family.motions(tiles.centres)).moves
    return transform.inverse(tiles.centres + moves), tiles.centres
