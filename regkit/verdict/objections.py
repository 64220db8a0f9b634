"""The verdict's own tests. Each returns its objection, or None if the answer passes."""

import math
from collections.abc import Mapping

import numpy as np

from regkit.base.arrays import Array
from regkit.base.wording import option
from regkit.geometry.families import Family
from regkit.geometry.matrices import nearest_rotation
from regkit.geometry.transform import Transform
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.consistency import CoarseMap
from regkit.verdict.facts import SearchFacts, Thresholds
from regkit.verdict.findings import Findings, Objection

_CLOSEST = 0.95  # correlation; past this, how the samples happen to fall decides which is higher
_LESS = 0.35  # of the answer's significance: a rival with less rests on too little of the images
_AS_STRONG = 0.95  # of its strength: a repeat with this ties, whatever its significance
_FAR = 0.2  # change of the linear part
_FEWEST_TILES = 16  # of which the inner and the outer half can be compared
_TURNED = 5  # degrees


def apart(seen: str) -> Objection:
    return Objection(f"{seen}; check the masks, {option('limits')} and {option('initial')}.")


def chance(facts: SearchFacts) -> Objection:
    remedies = [f"widen {option('limits')}"] * facts.limited + [f"give {option('initial')} or masks"]
    if not facts.mirror:
        remedies.append(f"{option('mirror', True)} if one is a mirror image")
    seen = "No alignment stands out from chance"
    return Objection(f"{seen}; if the images do show one scene, {', or '.join(remedies)}.")


def imprecise(error: float, facts: SearchFacts) -> Objection | None:
    if error <= facts.tolerance:
        return None
    found, allowed = map(facts.ruler.length, (error, facts.tolerance))
    curved = f"{option('model', 'bspline')} if the scene is not flat"
    if facts.transform.ndim == 3:
        curved = f"{option('model', 'deformable')} if the shape has changed"
    if facts.bend:
        change = "a higher stiffness" if facts.bend.consistency else "another stiffness"
        curved = f"{change}, or masks over what only one image shows"
        if facts.bend.consistency and facts.bend.consistency.torn:
            curved = "a mask over one side, since a part has torn or slid far from the rest"
    return Objection(
        f"The error may be {found}, past the tolerance of {allowed}; "
        f"raise {option('tolerance')}, or try {curved}."
    )


def crumpled(growths: CoarseMap, thresholds: Thresholds) -> Objection | None:
    """A dense bend squeezes or swells much of the overlap, as one does that matches unlike things."""
    (factor, most), known = thresholds.crumpled, growths.values[np.isfinite(growths.values)]
    share = np.count_nonzero((known > factor) | (known < 1 / factor)) / max(len(known), 1)
    if share <= most:
        return None
    seen = f"The mapping shrinks or swells {share:.0%} of the overlap by more than {factor:g} times"
    return Objection(f"{seen}; raise the model's stiffness, or mask what only one image shows.")


def mirrored(
    answer: Findings,
    rivals: Mapping[Transform, Findings],
    facts: SearchFacts,
    thresholds: Thresholds,
    matched: bool,
) -> Objection | None:
    """A mirror image, which the search was not to try, fits clearly better."""
    least = thresholds.significant if matched else thresholds.flipped
    for transform, rival in rivals.items():
        better = _fisher(rival) > thresholds.mirrored * _fisher(answer)
        significant = rival.significance > max(answer.significance, least)
        if better and significant and not facts.mirror and np.linalg.det(_change(transform, facts)[0]) < 0:
            remedy = f"if one was flipped, say {option('mirror', True)}"
            return Objection(f"The moving image fits far better as a mirror image; {remedy}.")
    return None


def rivalled(
    answer: Findings, rivals: Mapping[Transform, Findings], facts: SearchFacts, thresholds: Thresholds
) -> Objection | None:
    """Another answer has nearly as much evidence."""

    relief = thresholds.bar(math.inf, 0) - thresholds.bar(facts.poses, 0)

    def is_tied(rival: Findings, linear: Array) -> bool:
        # An answer near the start had few tries at chance, and a rival far from it had many.
        far = np.abs(linear - np.eye(len(linear))).max() > _FAR
        as_significant = rival.significance >= thresholds.tie * (answer.significance + far * relief)
        if answer.correlation <= thresholds.alike:  # a weak match's correlation is mostly noise
            return bool(as_significant)
        own, other = _fisher(answer), _fisher(rival)
        # A period away, there is less left to overlap.
        repeats = np.abs(linear - np.eye(len(linear))).max() < math.radians(_TURNED)
        enough = rival.significance >= max(thresholds.significant, _LESS * answer.significance)
        enough |= rival.strength >= _AS_STRONG * answer.strength
        stronger = _AS_STRONG * rival.strength >= answer.strength
        return other >= thresholds.repeat * own and (as_significant or stronger or (repeats and enough))

    changes = ((rival, *_change(transform, facts)) for transform, rival in rivals.items())
    ties = [
        (m, shift)
        for rival, m, shift in changes
        if is_tied(rival, m) and (facts.mirror or np.linalg.det(m) > 0)
    ]
    if not ties:
        return None
    linear, shift = ties[0]
    cosine = (np.trace(nearest_rotation(linear)) - len(linear) + 2) / 2
    how = f"moved by {facts.ruler.shift(shift)}"
    if np.linalg.det(linear) < 0:
        how = "mirrored"
    elif (degrees := math.degrees(math.acos(np.clip(cosine, -1, 1)))) > _TURNED:
        how = f"turned by {degrees:.0f} degrees"
    others = f", and in {len(ties) - 1} more of the rivals' ways" * (len(ties) > 1)
    remedy = f"give {option('limits')} that leave only one"
    return Objection(f"The moving image fits about as well if it is {how}{others}; {remedy}.", "ambiguous")


def _fisher(findings: Findings) -> float:
    return math.atanh(np.clip(findings.correlation, 0, _CLOSEST))


def _change(rival: Transform, facts: SearchFacts) -> tuple[Array, Array]:
    """The linear part and the shift that lead from the answer to a rival, about the moving image's middle."""
    points = facts.centre + np.eye(len(facts.centre) + 1, len(facts.centre), -1)
    own, other = facts.transform(points), rival(points)
    return np.linalg.lstsq(own[1:] - own[0], other[1:] - other[0])[0].T, other[0] - own[0]


def is_patchy(tiles: BlockMatches, thresholds: Thresholds) -> bool:
    """Whether most tiles do not match, though a few do very well, or all in one place."""
    very_well, mostly = thresholds.patchy
    if not 0 < tiles.agree.mean() < mostly:
        return False
    return (
        bool(np.sort(tiles.heights[tiles.agree])[-5:].mean() >= very_well)
        or tiles.breadth < thresholds.narrow
    )


def patchy(tiles: BlockMatches, thresholds: Thresholds) -> Objection | None:
    """Images that match very well in places should match in most. And one part says little of the rest."""
    if not is_patchy(tiles, thresholds):
        return None
    share = tiles.agree.mean()
    remedy = f"try a looser {option('model')}, or leave out what has changed with {option('reference_mask')}"
    return Objection(f"Only {share:.0%} of the overlap matches; {remedy}.")


def hollow(
    answer: Findings, tiles: BlockMatches, facts: SearchFacts, thresholds: Thresholds
) -> Objection | None:
    """The outline matches and what it holds does not, under a model that can lay any oval on any other."""
    stretches = facts.freedom > Family("similarity", facts.transform.ndim).freedom and not facts.bend
    if not stretches or answer.significance >= thresholds.overwhelming or len(tiles.agree) < _FEWEST_TILES:
        return None
    inner, outer = (half.mean() for half in np.array_split(tiles.agree[tiles.outwards], 2))
    if inner >= thresholds.hollow * outer:
        return None
    remedy = f"try {option('model', 'similarity')}"
    return Objection(f"Only the outline matches, and it can be stretched to fit at any angle; {remedy}.")


def free_motion(answer: Findings, facts: SearchFacts, thresholds: Thresholds) -> Objection | None:
    """A motion that the model allows slides every edge along itself."""
    if not facts.free or answer.firmness is None or len(answer.firmness.places) < 8:
        return None
    places, tensors = answer.firmness
    basis = facts.motions(places)
    # A motion is measured where the detail is: a small planet may hold its angle, though not the sky's.
    detail = np.maximum(np.trace(tensors, 0, 1, 2), 0)[:, None, None]
    detail /= detail.mean() + 1e-30
    basis = basis / (np.sqrt((detail * basis * basis).sum(1).mean(0)) + 1e-30)
    flat = basis.reshape(-1, len(facts.free))
    firmness, metric = (flat.T @ each.reshape(flat.shape) for each in (tensors @ basis, detail * basis))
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
    remedy = f"fix it with {option('limits')}, or use a stiffer {option('model')}"
    return Objection(f"Nothing in the images fixes {motion}; {remedy}.", "ambiguous")


def _direction(unit: Array) -> str:
    if len(unit) == 3:
        return f"the direction ({', '.join(f'{part:z.2f}' for part in unit)})"
    degrees = round(math.degrees(math.atan2(unit[1], unit[0]))) % 180
    named = {0: "x (the horizontal direction)", 90: "y (the vertical direction)"}
    return named.get(degrees, f"the direction {degrees} degrees clockwise from x")


def held_back(
    answer: Findings, tiles: BlockMatches, facts: SearchFacts, thresholds: Thresholds
) -> Objection | None:
    """The answer is at one of its limits, and the tiles would move it further."""
    significant = answer.significance >= thresholds.significant
    if not facts.pressed or (significant and residuals.correction(tiles).size < thresholds.pressed):
        return None
    return Objection(
        f"The answer is pressed against the limit on {facts.pressed[0]}; widen it in {option('limits')}."
    )


def too_stiff(
    tiles: BlockMatches, facts: SearchFacts, thresholds: Thresholds, matched: bool
) -> Objection | None:
    """A smooth motion, past the tolerance, predicts tiles that it was not fitted to."""
    centres, tolerance = tiles.centres, facts.tolerance * thresholds.misfit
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
        remedy = f"try {option('model', 'bspline')}"
    still = residuals.losses(tiles, tiles.offsets)
    if best.size <= tolerance or not residuals.predicts_better(tiles, best.losses, still):
        return None
    remedy = f"the model is too stiff, so {remedy}" if facts.bend else remedy
    misfit, allowed = map(facts.ruler.length, (best.size, facts.tolerance))
    return Objection(f"A misfit of about {misfit} remains, past the tolerance of {allowed}; {remedy}.")


def _simplest_correction(
    tiles: BlockMatches, richest: residuals.Fit, facts: SearchFacts
) -> tuple[residuals.Fit, str]:
    """The stiffest family's fit that explains the tiles, and what to do about it."""
    families = Family.nested(tiles.centres.shape[1])
    fits = [(f.name, f.freedom, residuals.fit(tiles, f.motions(tiles.centres))) for f in families]
    (name, freedom, best), curved = fits[0], "polynomial" if facts.transform.ndim == 2 else "deformable"
    for looser in *fits[1:], (curved, facts.freedom + 1, richest):
        further = np.linalg.norm(looser[2].moves - best.moves, axis=1).mean()
        if further > facts.tolerance / 3 and residuals.predicts_better(tiles, looser[2].losses, best.losses):
            name, freedom, best = looser
    if freedom > facts.freedom:
        return best, f"the model is too stiff, so try {option('model', name)}"
    return (
        best,
        f"widen {option('limits')}" if facts.limited else "refine it with a finer stage or a looser model",
    )
