"""Weighing the findings on an answer. It sees no images, and keeps no state."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from regkit.geometry.transform import Transform
from regkit.verdict import objections, residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.consistency import CoarseMap, Consistency
from regkit.verdict.facts import THRESHOLDS, Bend, SearchFacts, Thresholds
from regkit.verdict.findings import Findings, Objection
from regkit.verdict.verdict import Rival, Tiles, Verdict


def decide(
    answer: Sequence[Findings],
    rivals: Mapping[Transform, Sequence[Findings]],
    facts: SearchFacts,
    thresholds: Thresholds = THRESHOLDS,
) -> Verdict:
    """Judge an answer.

    Args:
        answer: What each kind of evidence found. The most significant is weighed, and any may object.
        rivals: The same, in the same order, for other distinct answers within the limits.
    """
    raised = [objection for findings in answer for objection in findings.objections]
    kind = max(range(len(answer)), key=lambda at: answer[at].significance)
    lead, tiles = answer[kind], tiles_of(answer)
    if tiles is None:
        remark = objections.apart("The images share no area with detail in both")
        return Verdict(status=[*raised, remark][0].status, reason=[*raised, remark][0].reason)
    others = {transform: found[kind] for transform, found in rivals.items() if found[kind].overlap}
    bar = thresholds.bar(facts.poses, len(facts.free))
    # Any blob can be laid on any other, so the tiles must say more than the model is free to fit.
    overdetermined = tiles.centres[tiles.agree].size > len(facts.free)
    matched = bool(lead.significance >= bar and tiles.agree.mean() >= thresholds.agreeing and overdetermined)
    consistency, spread = facts.bend and facts.bend.consistency, None
    error = _error(answer, tiles, facts.bend) if matched else math.inf
    if consistency and matched:
        error, spread = _spread(error, consistency)

    def doubts() -> Iterator[Objection | None]:
        rough = (facts.bend and facts.bend.sketched) or answer
        best = max(findings.significance for findings in rough)
        for at, own in enumerate(rough):  # an outline matches either way round, so the lead may not tell
            theirs = {t: each[at] for t, each in rivals.items() if each[at].significance > best}
            yield objections.mirrored(own, theirs, facts, thresholds, matched) if own.overlap else None
        if raised:  # under a model that is plainly too stiff, parts seem to move on their own
            yield objections.too_stiff(tiles, facts, thresholds, matched=False)
        yield from raised
        if facts.bend and facts.bend.least_area <= 0:
            yield Objection("The mapping folds over itself; use a stiffer model.")
        yield objections.crumpled(consistency.growths, thresholds) if consistency else None
        if lead.correlation > thresholds.alike:  # in a weak match, noise hides how firmly each motion is held
            yield objections.free_motion(lead, facts, thresholds)
        elif (
            closest := max(answer, key=lambda findings: findings.correlation)
        ).correlation > thresholds.wholly:
            # A line matches so wherever it slides, and for that reason is never significant.
            yield objections.free_motion(closest, facts, thresholds)
        if matched or lead.correlation > thresholds.alike:
            yield objections.rivalled(rough[kind], others, facts, thresholds)
        yield objections.held_back(lead, tiles, facts, thresholds)
        yield objections.too_stiff(tiles, facts, thresholds, matched)
        yield objections.patchy(tiles, thresholds) if matched else objections.chance(facts)
        yield objections.hollow(lead, tiles, facts, thresholds)
        yield objections.imprecise(error, facts)
        if facts.bend and facts.bend.held_out:  # chance alone has been seen to come just short of this
            certain = any(found.significance >= thresholds.certain for found in facts.bend.held_out)
            yield None if certain else objections.chance(facts)

    objection = next(filter(None, doubts()), None)
    confidence = 1 / (1 + 9.0 ** -min((lead.significance - bar) / (thresholds.certain - bar), 20))
    agreeing = f"{np.count_nonzero(tiles.agree)} of {len(tiles.agree)} tiles agree on their own"
    verdict = Verdict(
        status=objection.status if objection else "aligned",
        reason=objection.reason
        if objection
        else f"The {lead.subject} match far beyond chance, and {agreeing}.",
        confidence=0.49 * confidence if objection else confidence,
        overlap=lead.overlap,
        error=error,
        tolerance=facts.tolerance,
        covariance=residuals.covariance(tiles, error) if matched else None,
        rivals=_listed(others, lead),
        tiles=Tiles(tiles.centres, -tiles.offsets, tiles.agree, tiles.side),
        spread=spread,
    )
    # A bend is fitted to the same edges that judge it, and lifts even unrelated images past the bar.
    bend = facts.bend
    if bend and (bend.beneath.ok or bend.held or not is_overwhelming(bend.held_out or answer, thresholds)):
        return _resting_on(bend.beneath, verdict)
    return verdict


def _error(answer: Sequence[Findings], tiles: BlockMatches, bend: Bend | None) -> float:
    """What the tiles say, brought within what any closer look has found."""
    if (error := min(findings.error[1] for findings in answer)) == math.inf:
        error = residuals.error_of_a_bend(tiles) if bend else residuals.error_of(tiles)
    return max(error, bend.ripple if bend else 0, *(findings.error[0] for findings in answer))


def _spread(seen: float, consistency: Consistency) -> tuple[float, CoarseMap]:
    """A dense bend's mean error where there is detail, and the map of the error as a multiple of that.

    It leaves the tiles little to see, whether or not it is right. So the gaps to the way back count too.
    """
    errors = attrs.evolve(
        consistency.gaps, values=np.hypot(consistency.gaps.values, np.float32(max(seen, 1e-6)))
    )
    error = errors.mean(consistency.detail) or seen
    return error, attrs.evolve(errors, values=errors.values / np.float32(max(error, 1e-6)))


def tiles_of(answer: Sequence[Findings]) -> BlockMatches | None:
    """The tiles of the most significant evidence that has any."""
    ranked = sorted(answer, key=lambda findings: -findings.significance)
    return next((each.tiles for each in ranked if each.tiles and len(each.tiles.centres)), None)


def is_overwhelming(answer: Sequence[Findings], thresholds: Thresholds = THRESHOLDS) -> bool:
    """Whether a bent match is more than bending could make of chance."""
    tiles = tiles_of([findings for findings in answer if findings.significance >= thresholds.overwhelming])
    return bool(tiles and tiles.agree.mean() > thresholds.bent_agreeing)


def is_conclusive(answer: Sequence[Findings], thresholds: Thresholds = THRESHOLDS) -> bool:
    """Whether it is more than even a dense bend could, on the very detail that it was fitted to."""
    return is_overwhelming(answer, attrs.evolve(thresholds, overwhelming=thresholds.conclusive))


def _listed(rivals: Mapping[Transform, Findings], lead: Findings) -> tuple[Rival, ...]:
    shares = (Rival(t, f.strength / max(lead.strength, f.strength / 10, 1e-9)) for t, f in rivals.items())
    return tuple(sorted(shares, key=lambda rival: -rival.strength))


def _resting_on(beneath: Verdict, bent: Verdict) -> Verdict:
    """The verdict on a bent answer that stands only on the linear one."""
    if beneath.ok:
        return attrs.evolve(bent, confidence=min(beneath.confidence, bent.confidence), rivals=beneath.rivals)
    error = bent.error if math.isfinite(beneath.error) else math.inf
    return attrs.evolve(beneath, overlap=bent.overlap, error=error, tiles=bent.tiles, spread=bent.spread)
