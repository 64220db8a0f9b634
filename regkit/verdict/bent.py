"""What more there is to judge in a curved answer.

A bend is fitted to the same edges that judge it, and raises even unrelated images past `SIGNIFICANT`.
So whether the images match at all is the planar answer's to say, unless the bent match is overwhelming.
"""

import math

import attrs
import numpy as np

from regkit.base.arrays import Array, Points
from regkit.geometry.bspline import BSplineTransform
from regkit.protocols import Bending
from regkit.verdict import residuals
from regkit.verdict.judge import SIGNIFICANT
from regkit.verdict.survey import Survey
from regkit.verdict.verdict import Verdict

_OVERWHELMING = 2.2 * SIGNIFICANT  # unrelated images are bent to about 1.6 times that
_MOST_TILES = 0.75  # share of the tiles that must then agree: an outline alone can be bent to fit
_BUMPS = 5  # along each side of the overlap: more follow a finer misfit, and each has fewer tiles
_PER_BUMP = 2  # tiles, at least


def is_overwhelming(survey: Survey) -> bool:
    """Whether a bent match is more than bending could make of chance."""
    agree = survey.matches.agree if survey.significance >= _OVERWHELMING else np.empty(0)
    return bool(np.count_nonzero(agree) > _MOST_TILES * len(agree))


def combined(flat: Verdict, bent: Verdict) -> Verdict:
    """The verdict on a bent answer that stands only on the planar one."""
    if flat.ok:
        return attrs.evolve(bent, confidence=min(flat.confidence, bent.confidence), rivals=flat.rivals)
    error = bent.error if math.isfinite(flat.error) else math.inf
    return attrs.evolve(flat, overlap=bent.overlap, error=error, tiles=bent.tiles)


def inspected(verdict: Verdict, survey: Survey, bending: Bending, tolerance: float) -> Verdict:
    """Fail an answer that folds, or whose tiles ask for a further bend past the tolerance."""
    if isinstance(survey.transform, BSplineTransform) and survey.transform.least_area <= 0:
        return _failed(verdict, "The mapping folds over itself; use a stiffer model.")
    if not math.isfinite(verdict.error):
        return verdict
    matches = survey.matches
    # A bend's error is local, so the tiles' offsets do not average out as they do about a planar answer.
    scatter = float(np.median(np.hypot(*matches.offsets.T))) / survey.rate
    verdict = attrs.evolve(verdict, error=verdict.error + scatter)
    fit = residuals.fit(matches, _bumps(matches.centres))
    if not residuals.predicts_better(matches, fit.losses, residuals.losses(matches, matches.offsets)):
        return verdict
    left = fit.size / survey.rate
    verdict = attrs.evolve(verdict, error=max(verdict.error, left))
    if left <= tolerance or verdict.status == "ambiguous":
        return verdict
    remedy = 'try model="bspline"' if bending.motions else "lower its stiffness or its spacing"
    return _failed(verdict, residuals.in_words(left, tolerance, f"the model is too stiff, so {remedy}"))


def _failed(verdict: Verdict, reason: str) -> Verdict:
    confidence = 0.49 * verdict.confidence if verdict.ok else verdict.confidence
    return attrs.evolve(verdict, status="failed", reason=reason, confidence=confidence)


def _bumps(points: Points) -> Array:
    """(n, 2, parameters): smooth motions of any shape over the points."""
    count = int(np.clip(math.sqrt(len(points) / _PER_BUMP), 1, _BUMPS))
    places = (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9) * (count - 1)
    x, y = np.exp(-((places.T[..., None] - np.arange(count)) ** 2) / 2)
    bumps = (x[:, :, None] * y[:, None]).reshape(len(points), 1, -1)
    return np.kron(bumps, np.eye(2))
