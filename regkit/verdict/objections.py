"""The verdict's own tests. Each returns its objection, or None if the answer passes."""

import math
from collections.abc import Sequence

import numpy as np

from regkit.base.arrays import Array
from regkit.geometry.families import Family
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.facts import SearchFacts, Thresholds
from regkit.verdict.findings import Findings, Objection


def chance(facts: SearchFacts) -> Objection:
    remedy = "widen the limits, or " * facts.limited + "try a looser model, masks or a start"
    remedy += "" if facts.mirror else ", or mirror=True if one is a mirror image"
    return Objection(f"No alignment stands out from chance; if the images do show one scene, {remedy}.")


def tie(answer: Findings, rivals: Sequence[Findings], thresholds: Thresholds) -> Objection | None:
    """Another answer has nearly as much evidence."""
    strong, significant = thresholds.rival
    least = strong * answer.strength if answer.correlation > thresholds.alike else 0  # a weak one's is noise
    ties = sum(r.strength >= least and r.significance >= significant * answer.significance for r in rivals)
    if not ties:
        return None
    others = "Another alignment fits" if ties == 1 else f"{ties} other alignments fit"
    return Objection(
        f"{others} about as well (see the rivals); give limits that leave only one.", "ambiguous"
    )


def patchy(tiles: BlockMatches, thresholds: Thresholds) -> Objection | None:
    """Images that match very well in places are of one kind, and should then match in most."""
    very_well, mostly = thresholds.patchy
    if (share := tiles.agree.mean()) >= mostly or np.sort(tiles.heights[tiles.agree])[-5:].mean() < very_well:
        return None
    remedy = "try a looser model, or mask what has changed"
    return Objection(f"Only {share:.0%} of the overlap matches, though that matches well; {remedy}.")


def free_motion(answer: Findings, facts: SearchFacts, thresholds: Thresholds) -> Objection | None:
    """A motion that the model allows slides every edge along itself."""
    if not facts.free or answer.firmness is None or len(answer.firmness.places) < 8:
        return None
    places, tensors = answer.firmness
    basis = facts.motions(places)
    basis = basis / (np.sqrt((basis * basis).sum(1).mean(0)) + 1e-30)
    flat = basis.reshape(-1, len(facts.free))
    firmness, metric = flat.T @ (tensors @ basis).reshape(flat.shape), flat.T @ flat
    sizes, axes = np.linalg.eigh(metric)
    whiten = axes[:, sizes > 1e-6 * sizes[-1]] / np.sqrt(sizes[sizes > 1e-6 * sizes[-1]])
    values, vectors = np.linalg.eigh(whiten.T @ firmness @ whiten)
    along, directions = np.linalg.eigh(tensors.mean(0))
    if values[0] >= thresholds.free * along[-1]:
        return None
    name = list(facts.free)[int(np.abs(whiten @ vectors[:, 0]).argmax())]
    motion = "the angle" if name == "angle" else name
    if along[0] < thresholds.free * along[-1]:
        motion = f"a shift along {_direction(directions[:, 0])}"
    remedy = "fix it with limits, or use a stiffer model"
    return Objection(f"Nothing in the images fixes {motion}; {remedy}.", "ambiguous")


def _direction(unit: Array) -> str:
    if len(unit) == 3:
        return f"the direction ({', '.join(f'{part:z.2f}' for part in unit)})"
    degrees = round(math.degrees(math.atan2(unit[1], unit[0]))) % 180
    named = {0: "x (the horizontal direction)", 90: "y (the vertical direction)"}
    return named.get(degrees, f"the direction {degrees} degrees clockwise from x")


def held_back(
    answer: Findings, correction: residuals.Fit, facts: SearchFacts, thresholds: Thresholds
) -> Objection | None:
    """The answer is at one of its limits, and the tiles would move it further."""
    content = answer.significance >= thresholds.significant and correction.size < thresholds.pressed
    if not facts.pressed or content:
        return None
    return Objection(f"The answer is pressed against the limit on {facts.pressed[0]}; widen that limit.")


def too_stiff(tiles: BlockMatches, facts: SearchFacts, matched: bool) -> Objection | None:
    """A smooth motion, past the tolerance, predicts tiles that it was not fitted to."""
    centres, tolerance = tiles.centres, facts.tolerance
    if np.linalg.norm(tiles.offsets, axis=1).mean() <= 0.7 * tolerance:  # no fit to them could be larger
        return None
    loosest = residuals.bumps(centres) if facts.bend else residuals.quadratics(centres)
    richest = residuals.fit(tiles, loosest)
    # A model that is much too stiff hides the match, but then most tiles find it on their own.
    explained = np.mean(richest.losses < 0) > 0.6 and len(richest.losses) > 20
    if richest.size <= 0.7 * tolerance or not (matched or explained):
        return None
    best, remedy = richest, "lower its stiffness or its spacing"
    if facts.bend is None:
        best, remedy = _simplest_correction(tiles, richest, facts)
    elif facts.bend.bending.motions:
        remedy = 'try model="bspline"'
    still = residuals.losses(tiles, tiles.offsets)
    if best.size <= tolerance or not residuals.predicts_better(tiles, best.losses, still):
        return None
    remedy = f"the model is too stiff, so {remedy}" if facts.bend else remedy
    misfit = f"A misfit of about {best.size:.1f} px remains, past the tolerance of {tolerance:.1f} px"
    return Objection(f"{misfit}; {remedy}.")


def _simplest_correction(
    tiles: BlockMatches, richest: residuals.Fit, facts: SearchFacts
) -> tuple[residuals.Fit, str]:
    """The stiffest family's fit that explains the tiles, and what to do about it."""
    families = Family.nested(tiles.centres.shape[1])
    fits = [(f.name, f.freedom, residuals.fit(tiles, f.motions(tiles.centres))) for f in families]
    name, freedom, best = fits[0]
    for looser in *fits[1:], ("polynomial", facts.freedom + 1, richest):
        further = np.linalg.norm(looser[2].moves - best.moves, axis=1).mean()
        if further > facts.tolerance / 3 and residuals.predicts_better(tiles, looser[2].losses, best.losses):
            name, freedom, best = looser
    if freedom > facts.freedom:
        return best, f'the model is too stiff, so try model="{name}"'
    return best, "widen the limits" if facts.limited else "refine it with a finer stage or a looser model"
