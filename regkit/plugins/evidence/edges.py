"""How well the two images' edges match."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import (
    Findings,
    MatchedBlur,
    MatchedTones,
    Orientation,
    Overlap,
    Picture,
    Transform,
    block_sums,
)

_RESOLUTION = 128  # samples across; finer tells near misses from hits, coarser forgives parallax
_BLOCK = 12  # samples along the side of a block whose vote is independent of its neighbours'
_VOTES = 1.3  # puts the blocks' vote on the scale of the correlation's test, for unrelated images
_BEYOND_OUTLINES = 15.0  # significance; one closed outline on another reaches about 12
_PLAIN = 1 / 3  # the say of the edges as they are, since images that were made alike match more by chance
# By significance, in widths of an edge: how far a blurred outline may lie from the true one, with no tile to
# show it. A stronger match rests more on what is inside the outline.
_BIAS = (8, 13), (0.8, 0.4)

# For volumes: the samples across, their step, and the spread of the correlation that any two bodies' outlines
# give, however many samples there are.
_QUICK, _CLOSE = (32, 2, 0.028), (48, 1, 0.012)
_UNSURE = 4.0, 14.0  # significances of the quick look, between which the close one is taken too


@attrs.frozen
class Edges:
    """Compares edge directions over the whole overlap and tile by tile, so it suits any pair of sensors.

    If one image is far smoother than the other, or far more burnt out, it looks at them made alike, as
    `matched-blur` and `matched-tones` do. It has little to say about dim or sparse images.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        if reference.ndim == 3:
            return _in_volumes(reference, moving, transform)
        overlap = Overlap(reference, moving, transform, Orientation(), _RESOLUTION)
        if overlap.empty:
            return None
        plain = overlap.findings(_significance(overlap), "edges")
        if plain.significance >= _BEYOND_OUTLINES:
            return plain
        if pair := (tones := MatchedTones()).prepare(reference, moving):
            toned = _likened(Overlap(*pair, transform, tones, _RESOLUTION), plain)
            return max(plain, toned, key=lambda findings: findings.significance)
        if not (pair := (blur := MatchedBlur()).prepare(reference, moving)):
            return plain
        width = blur.width(reference, moving, transform)
        soft = _likened(Overlap(*pair, transform, blur, _RESOLUTION), plain, width)
        # Beside wide edges the plain ones are not believed alone: they match a brain to the scalp as well.
        return soft if width or soft.significance > plain.significance else plain


def _likened(overlap: Overlap, plain: Findings, width: float = 0.0) -> Findings:
    if overlap.empty:
        return plain
    significance = (1 - _PLAIN) * _significance(overlap) + _PLAIN * plain.significance
    return overlap.findings(significance, "edges", least_error=width * float(np.interp(significance, *_BIAS)))


def _in_volumes(reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
    def look(resolution: int, step: int, outlines: float) -> tuple[Overlap, float]:
        overlap = Overlap(reference, moving, transform, Orientation(step), resolution)
        if overlap.empty or overlap.correlation <= 0:
            return overlap, 0.0
        return overlap, math.atanh(min(overlap.correlation, 0.995)) / math.hypot(overlap.spread, outlines)

    overlap, significance = look(*_QUICK)
    if overlap.empty:
        return None
    if _UNSURE[0] < significance < _UNSURE[1] and (close := look(*_CLOSE))[1] > significance:
        return overlap.findings(close[1], "edges", tiled=close[0])
    return overlap.findings(significance, "edges")


def _significance(overlap: Overlap) -> float:
    """The mean of two tests.

    One sets the correlation against its spread over all shifts. The other lets blocks vote, so that one
    well-matched corner cannot carry the answer.
    """
    if overlap.correlation <= 0:
        return 0.0
    contrast = (
        math.atanh(min(overlap.correlation, 0.995)) / overlap.spread / max(overlap.crowding, 0.5) ** 0.25
    )
    blocks = block_sums(overlap.agreement, _BLOCK)
    votes = float(blocks.sum()) / (float(np.linalg.norm(blocks)) + 1e-9)
    return float(contrast + _VOTES * votes) / 2
