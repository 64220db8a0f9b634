"""Weighing the evidence on an answer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array
from regkit.engine.space import Space
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.survey import Survey
from regkit.verdict.verdict import Rival, Status, Tiles, Verdict

SIGNIFICANT = 7.0
"""The significance past which the edges decide. Between unrelated images the best is near 6."""

_TRUSTED = 7.6, 8.0  # what trust needs, with up to four parameters and with more, which fit more by chance
_CERTAIN = 11.0  # significance at which confidence is about 0.9
_RIVAL = 0.8  # of the answer's strength: a rival this strong makes it ambiguous
_CLOSE = 0.87  # and of its significance
ALIKE = 0.55  # correlation past which a pattern is taken as matched, even if it matches elsewhere too
_FREE = 0.012  # of the firmest motion's stiffness: one held less firmly than this is free
_AGREEING = 0.12  # least share of the tiles that must agree on their own
_VERY_WELL, _MOSTLY = 0.62, 0.35  # if the best tiles correlate like this, this share of all must agree
_PRESSED = 0.5  # pixels that the tiles must ask for, before an answer at a limit counts as held back
_TOLERANCE = 0.01  # of the reference's size


class _Finding(NamedTuple):
    status: Status
    reason: str


def no_answer(reason: str) -> Verdict:
    """The verdict when there is nothing to judge."""
    return Verdict(status="failed", reason=reason)


def default_tolerance(size: float) -> float:
    """The misfit that is borne in a reference this many pixels across."""
    return _TOLERANCE * size


def judge(
    survey: Survey,
    rivals: Sequence[Survey],
    space: Space,
    *,
    size: float,
    tolerance: float | None,
    mirror: bool,
) -> Verdict:
    """Judge an answer.

    Args:
        rivals: Other, distinct answers within the limits.
        space: The planar transforms that the answer was chosen from.
        size: Pixels across the reference.
        tolerance: The misfit, in pixels, past which the model is too stiff.
        mirror: Whether mirror images were tried.
    """
    if survey.empty or len(survey.matches.centres) == 0:
        return no_answer("The images share no area with detail in both; check the masks, limits and start.")
    matches, strength = survey.matches, max(survey.strength, 1e-9)
    rivals = sorted((rival for rival in rivals if not rival.empty), key=lambda rival: -rival.strength)
    stiff = residuals.fit(
        matches, residuals.motions("affine" if len(matches.centres) > 8 else "translation", matches.centres)
    )
    tolerance = default_tolerance(size) if tolerance is None else tolerance
    bar = _TRUSTED[int(np.count_nonzero(space.free) > 4)]
    matched = survey.significance >= bar and matches.agree.mean() >= _AGREEING
    finding = None
    if survey.correlation > ALIKE:  # in a weak match, noise hides how firmly each motion is held
        finding = _free_motion(survey, space)
    if not finding and (matched or survey.correlation > ALIKE):
        finding = _tie(survey, rivals)
    if not finding:
        finding = _held_back(survey, space, stiff) or _too_stiff(survey, space, tolerance, matched)
    if not finding and matched:
        finding = _patchy(matches)
    if not finding and not matched:
        remedy = (
            "widen the limits, or " if space.limited.any() else ""
        ) + "try a looser model, masks or a start"
        remedy += "" if mirror else ", or mirror=True if one is a mirror image"
        finding = _Finding(
            "failed", f"No alignment stands out from chance; if the images do show one scene, {remedy}."
        )
    odds = (survey.significance - bar) / (_CERTAIN - bar)
    confidence = 1 / (1 + 9.0 ** -min(odds, 20))
    agreeing = f"{np.count_nonzero(matches.agree)} of {len(matches.agree)}"
    status, reason = finding or (
        "aligned",
        f"The edges match far beyond chance, and {agreeing} tiles agree on their own.",
    )
    return Verdict(
        status=status,
        reason=reason,
        confidence=confidence if finding is None else 0.49 * confidence,
        overlap=survey.overlap,
        error=(stiff.size + 2 * stiff.uncertainty) / survey.rate if matched else math.inf,
        rivals=tuple(
            Rival(rival.transform, rival.strength / max(strength, rival.strength / 10)) for rival in rivals
        ),
        tiles=Tiles(
            matches.centres, -matches.offsets / survey.rate, matches.agree, matches.side / survey.rate
        ),
    )


def _tie(survey: Survey, rivals: Sequence[Survey]) -> _Finding | None:
    least = _RIVAL * survey.strength if survey.correlation > ALIKE else 0  # a weak match's strength is noise
    ties = [r for r in rivals if r.strength >= least and r.significance >= _CLOSE * survey.significance]
    if not ties:
        return None
    others = "Another alignment fits" if len(ties) == 1 else f"{len(ties)} other alignments fit"
    return _Finding("ambiguous", f"{others} about as well (see the rivals); give limits that leave only one.")


def _patchy(matches: BlockMatches) -> _Finding | None:
    """Images that match very well in places are of one kind, and should then match in most."""
    if matches.agree.mean() >= _MOSTLY or np.sort(matches.heights[matches.agree])[-5:].mean() < _VERY_WELL:
        return None
    remedy = "try a looser model, or mask what has changed"
    return _Finding(
        "failed",
        f"Only {matches.agree.mean():.0%} of the overlap matches, though that matches well; {remedy}.",
    )


def _free_motion(survey: Survey, space: Space) -> _Finding | None:
    """Look for a motion that the model allows, and that slides every edge along itself."""
    places, stiffness = survey.stiffness
    names = [name for name, free in zip(space.names, space.free, strict=True) if free]
    if not names or len(places) < 8:
        return None
    basis = space.motions(survey.transform, places)
    basis /= np.sqrt((basis * basis).sum(1).mean(0)) + 1e-30
    flat = basis.reshape(-1, len(names))
    firmness, metric = flat.T @ (stiffness @ basis).reshape(flat.shape), flat.T @ flat
    sizes, axes = np.linalg.eigh(metric)
    whiten = axes[:, sizes > 1e-6 * sizes[-1]] / np.sqrt(sizes[sizes > 1e-6 * sizes[-1]])
    values, vectors = np.linalg.eigh(whiten.T @ firmness @ whiten)
    firmest = np.linalg.eigvalsh(stiffness.mean(0))[1]
    if values[0] >= _FREE * firmest:
        return None
    motion = _name_of_motion(names, whiten @ vectors[:, 0], stiffness.mean(0))
    return _Finding(
        "ambiguous", f"Nothing in the images fixes {motion}; fix it with limits, or use a stiffer model."
    )


def _name_of_motion(names: Sequence[str], weights: Array, stiffness: Array) -> str:
    firmness, directions = np.linalg.eigh(stiffness)
    if firmness[0] < _FREE * firmness[1]:
        degrees = round(math.degrees(math.atan2(directions[1, 0], directions[0, 0]))) % 180
        along = {0: "x (the horizontal direction)", 90: "y (the vertical direction)"}
        return f"a shift along {along.get(degrees, f'the direction {degrees} degrees clockwise from x')}"
    name = names[int(np.abs(weights).argmax())]
    return "the angle" if name == "angle" else name


def _held_back(survey: Survey, space: Space, correction: residuals.Fit) -> _Finding | None:
    """An answer at one of its limits, which the tiles would move further."""
    pressed = space.pressed(survey.transform)
    if not pressed or (survey.significance >= SIGNIFICANT and correction.size / survey.rate < _PRESSED):
        return None
    return _Finding("failed", f"The answer is pressed against the limit on {pressed[0]}; widen that limit.")


def _too_stiff(survey: Survey, space: Space, tolerance: float, matched: bool) -> _Finding | None:
    """Look for a smooth motion, past the tolerance, that predicts tiles that it was not fitted to."""
    matches = survey.matches
    still = residuals.losses(matches, matches.offsets)
    richest = residuals.fit(matches, residuals.motions("polynomial", matches.centres))
    # A model that is much too stiff hides the match, but then most tiles find it on their own.
    explained = np.mean(richest.losses < 0) > 0.6 and len(richest.losses) > 20
    if richest.size / survey.rate <= 0.7 * tolerance or not (matched or explained):
        return None
    fits = {
        name: residuals.fit(matches, residuals.motions(name, matches.centres)) for name in residuals.FAMILIES
    }
    family = "translation"
    for name, fit in fits.items():
        further = np.linalg.norm(fit.moves - fits[family].moves, axis=1).mean() / survey.rate
        if further > tolerance / 3 and residuals.predicts_better(matches, fit.losses, fits[family].losses):
            family = name
    left = fits[family].size / survey.rate
    if left <= tolerance or not residuals.predicts_better(matches, fits[family].losses, still):
        return None
    if residuals.FAMILIES[family] > len(set(space.names) - {"shear_y"}):
        remedy = f'the model is too stiff, so try model="{family}"'
    else:
        remedy = (
            "widen the limits" if space.limited.any() else "refine it with a finer stage or a looser model"
        )
    return _Finding("failed", residuals.in_words(left, tolerance, remedy))
