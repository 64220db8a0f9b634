"""How well the two images' grey values match, at the scale where their signal is."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import BandPass, Findings, MatchedBlur, Overlap, Picture, Transform

# Samples across, for images and for volumes. Evened out, one bright object cannot hide a faint scene.
_MIDDLE = {2: (BandPass(even=True), 80), 3: (BandPass(even=True), 24)}
_SCALES = {2: [(BandPass(), 128), (BandPass(), 48)], 3: [(BandPass(), 40)]}
_NONE = 0.02  # correlation; the scales share so much that a match at another shows at the middle one too
_SPARSE = 3.0  # crowding, past which the finest scale is looked at again without its background's noise
_REDRAWN = [(BandPass(even=True), 128)]  # taking a pattern out leaves a scene strong in a few places only
# By correlation. One outline on another gives chance a long tail, but seldom explains nearly everything.
_WORTH = (0.8, 0.93), (0.75, 0.95)
_CLOSEST = 0.99  # correlation; past this, a few samples would seem to say more than they can


@attrs.frozen
class Detail:
    """Correlates band-passed grey values at a few scales, and reports the one that says most.

    It suits dim or sparse images from one sensor, such as stars, beads and counted photons, where most
    edges are noise. It is asked only while the evidence before it is not certain.
    """

    fallback = True

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        least = _WORTH[0][0] if _one_is_smooth(reference, moving) else -math.inf
        scales = [middle := Overlap(reference, moving, transform, *_MIDDLE[reference.ndim])]
        if middle.empty or middle.correlation > max(_NONE, least / 2):
            looks = _SCALES[reference.ndim] + _REDRAWN * reference.is_redrawn
            scales += [Overlap(reference, moving, transform, *scale) for scale in looks]
            if not (finest := scales[1]).empty and finest.crowding > _SPARSE:
                scales.append(Overlap(reference, moving, transform, BandPass(floor=2.5), looks[0][1]))
        scales = [overlap for overlap in scales if not overlap.empty and overlap.correlation >= least]
        if (best := max(scales, key=significance, default=None)) is None:
            return None
        return best.findings(significance(best), "details")


def _one_is_smooth(reference: Picture, moving: Picture) -> bool:
    """Such as PET against MR, whose grey values match best with the brain laid on the scalp."""
    return reference.ndim == 2 and MatchedBlur().prepare(reference, moving) is not None


def significance(overlap: Overlap) -> float:
    """The correlation over its spread by chance, given where each image's energy lies.

    Any bright spot matches any other, so that two lie on each other counts for nothing in itself.
    """
    if overlap.correlation <= 0:
        return 0.0
    spread = overlap.spread * math.sqrt(max(overlap.crowding, 1))
    worth = float(np.interp(overlap.correlation, *_WORTH))
    return worth * math.atanh(min(overlap.correlation, _CLOSEST)) / spread
