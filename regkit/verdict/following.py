"""Turning the tiles' own matches into a better transform."""

from regkit.base.arrays import Points
from regkit.engine.picture import Picture
from regkit.geometry.transform import Transform
from regkit.verdict import residuals
from regkit.verdict.survey import Survey


def tile_landmarks(
    reference: Picture, moving: Picture, transform: Transform, resolution: int, parameters: int
) -> tuple[Points, Points] | None:
    """Matching points of the moving image and of the reference, found by tiles around `transform`.

    Each tile looks up to eight samples away. The matches are then smoothed by a robust fit of the stiffest
    planar family with `parameters` or more, which removes the wrong ones. None means too few tiles.
    """
    survey = Survey(reference, moving, transform, resolution)
    if survey.empty or len(survey.matches.centres) < max(2 * parameters, 8):
        return None
    matches = survey.matches
    family = next((name for name, count in residuals.FAMILIES.items() if count >= min(parameters, 8)))
    moves = residuals.fit(matches, residuals.motions(family, matches.centres)).moves
    return transform.inverse(matches.centres + moves / survey.rate), matches.centres
