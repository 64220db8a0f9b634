"""When a trusted answer is so sure that no further attempt is worth its time."""

import numpy as np

from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.facts import THRESHOLDS
from regkit.verdict.findings import Findings
from regkit.verdict.verdict import Verdict

SURE = 10.7
"""Significance that can end the search at once. A partial match can reach nearly this much."""

_MOST_TILES = 0.42  # share of the tiles that agree; with fewer, a better answer may well lie nearby
_MANY_TILES = 12  # with fewer, it may be one spot that matches the wrong one of several
_BROAD = 0.5  # their breadth; with less, it may be a thing that stands twice in the scene
_NEARLY_ALL = 0.6  # share of the tiles that cannot all lie in one part
_PART = 0.3, 0.9  # overlaps; less comes only of a late search, and more leaves a better pose little to add
_CLIMBING = 1.06  # factor on the significance
# Of the answer's strength. A slanted scene matches in part under several poses that do not slant.
_RIVAL, _RIVAL_IF_SLANTED = 0.7, 0.5


def matches_all_over(lead: Findings, tiles: BlockMatches | None) -> bool:
    """Whether a match is strong, and not only in one part."""
    broad = tiles and _is_broad(tiles) and tiles.agree.mean() >= _MOST_TILES
    return bool(lead.significance >= SURE and (broad or lead.correlation > THRESHOLDS.wholly))


def stands_alone(verdict: Verdict, tiles: BlockMatches | None, *, may_slant: bool) -> bool:
    """Whether a match is spread widely, and the searches so far have found nothing else nearly as good."""
    most = _RIVAL_IF_SLANTED if may_slant else _RIVAL
    return bool(tiles and _is_broad(tiles) and all(rival.strength < most for rival in verdict.rivals))


def may_be_a_repeat(lead: Findings) -> bool:
    """Whether a close match is so common that a pose which was not yet tried may match more of the images.

    A wall in perspective matches itself a course higher and a little larger, and no mere shift shows that.
    """
    close = lead.correlation > THRESHOLDS.alike
    return close and lead.significance < THRESHOLDS.overwhelming and _PART[0] < lead.overlap < _PART[1]


def _is_broad(tiles: BlockMatches) -> bool:
    count = np.count_nonzero(tiles.agree)
    return bool(count >= _MANY_TILES and (count > _NEARLY_ALL * len(tiles.agree) or tiles.breadth > _BROAD))


def is_still_climbing(before: float, polished: float) -> bool:
    """Whether the polish lifted a modest significance so far that the answer cannot have been at its peak."""
    return before < THRESHOLDS.overwhelming and polished > _CLIMBING * before
