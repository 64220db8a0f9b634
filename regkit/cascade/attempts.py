"""Effort that follows difficulty: further attempts are made only while the answer is in doubt."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from regkit.base.arrays import Points
from regkit.cascade import stopping
from regkit.cascade.examiner import Examiner
from regkit.cascade.models import ModelChooser
from regkit.cascade.plan import Plan
from regkit.cascade.ranking import CandidateRanker
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.transform import Transform
from regkit.verdict.cells import spread_of
from regkit.verdict.facts import THRESHOLDS
from regkit.verdict.findings import Evidence
from regkit.verdict.verdict import Verdict

if TYPE_CHECKING:
    from regkit.cascade.bending import Bender

_AT_REST = 0.025  # of the image's size: an answer on redrawn pictures that moves less is the pattern's again
_NEAR = 0.1  # of that size: one that is further from where the evidence saw the scene is something else
_UNSEEDED = 0.75  # confidence that one needs if no scene was seen: a pattern's traces match by chance too
_BROAD = 0.5  # share of the overlap that such an answer must spread over, or it is a thing within the scene


class Answer(NamedTuple):
    """The best candidate, and the verdict on it."""

    best: Candidate
    verdict: Verdict


class Attempts:
    """The stages of one registration, run until the answer is sure or there are no more."""

    def __init__(
        self, plan: Plan, runner: Runner, evidence: Sequence[Evidence], tolerance: float, shunned: float = 0
    ) -> None:
        """Answers within `shunned` pixels of the identity are dropped."""
        self._plan, self._runner, self._evidence, self._tolerance = plan, runner, evidence, tolerance
        self._examiner = Examiner(runner, evidence, partial(_refined_mirrors, plan, runner))
        self._ranker = CandidateRanker(runner, self._examiner, choosing=len(plan.family) > 1)
        self._models = ModelChooser(plan, runner, self._examiner, self._ranker)
        self._finished: dict[Candidate, list[Candidate]] = {}
        self._suited: set[str] = set()
        self._may_redraw, self._shunned = not shunned, shunned

    def answer(self, seed: Transform | None = None) -> Answer | None:
        """Run the stages, and judge what they find. None means that no pose had enough overlap.

        The stages after the last attempt only finish an answer. They run as soon as one looks sure, so that
        most pairs are judged just once.
        """
        stages, candidates = self._plan.linear, [Candidate(seed, 0.0, self._plan.family[0])] if seed else []
        groups = [list(group) for _, group in itertools.groupby(stages, lambda stage: stage.when == "always")]
        closing = groups.pop() if len(groups) > 1 and groups[-1][0].when == "always" else []
        others: list[Candidate] = []
        for index, group in enumerate(groups):
            if group[0].when == "always":
                candidates, others = self._refined(group, candidates, guarded=index > 0)
                continue
            is_last, others = group is groups[-1], []
            candidates, final = self._widened(group, self._ranked(candidates), closing if is_last else [])
            if final and is_last:
                return final
        if not candidates:
            return None
        found = self._judged([*candidates, *others], closing)
        return self._on_redrawn(found) or self._bent(found)

    def _widened(
        self, stages: Sequence[Stage], candidates: list[Candidate], closing: Sequence[Stage]
    ) -> tuple[list[Candidate], Answer | None]:
        """Make further attempts until the answer is sure. If it comes to that, the answer is returned too."""
        stages, judged, trusted = list(filter(self._plan.calls_for, stages)), None, False
        for count, stage in enumerate(stages, 1):
            reworks = [each.when == "rework" for each in stages[:count]]
            fresh, reworked = not all(reworks), (True, False) in itertools.pairwise(reworks)
            if (candidates, reworked) != judged and (fresh or not self._is_unrefined(candidates)):
                judged, (trusted, final) = (candidates, reworked), self._assess(candidates, closing, reworked)
                if final:
                    return candidates, final
            if fresh and self._plan.curved and candidates and self._bender.completes(candidates[0]):
                break
            if not (trusted and stage.when == "failure") and stage.unless not in self._suited:
                candidates = self._ranked([*candidates, *self._attempt(stage, candidates)])
        return candidates, None

    def _refined(
        self, stages: Sequence[Stage], candidates: list[Candidate], *, guarded: bool
    ) -> tuple[list[Candidate], list[Candidate]]:
        """What these stages make of the candidates, and the runners-up that the last was handed.

        Once the evidence has chosen an answer, it is `guarded`: no stage may spoil it.
        """
        before: list[Candidate] = []
        for stage in stages:
            before, candidates = candidates, self._models.run(stage, candidates) or candidates
            if guarded and before and self._ranker.harmed(before[0], candidates[0]):
                candidates = [attrs.evolve(before[0], model=candidates[0].model), *candidates[1:]]
            later = self._plan.linear[self._plan.linear.index(stage) :]
            # A start stays in hand: a mask too thin for this stage's samples may do for the next one's.
            afresh = not self._plan.started and any(each.when in ("doubt", "failure") for each in later)
            if not candidates and afresh:
                break  # there is nothing to refine, and a fresh attempt is to come
        return candidates, before[1:]

    def _attempt(self, stage: Stage, candidates: list[Candidate]) -> list[Candidate]:
        """What a stage that is not always run finds."""
        if stage.when == "rework" and not candidates:
            return []
        fresh = self._models.run(stage, candidates[:2] if stage.when == "rework" else [])
        if fresh and stage.name:
            self._suited.add(stage.name)
        for name in stage.then:
            fresh = fresh and self._models.run(self._plan.named(name), fresh)
        return fresh

    def _ranked(self, candidates: list[Candidate]) -> list[Candidate]:
        points = self._runner.moving.probes
        if self._shunned:  # what is left of a pattern still matches where the frames lie
            candidates = [c for c in candidates if _motion(c.transform, points) > self._shunned]
        return self._ranker.ranked(candidates)

    def _is_unrefined(self, candidates: list[Candidate]) -> bool:
        """Whether the first stages may not have suited the images, so that the reworking ones must run."""
        if not candidates:
            return False
        found = self._examiner.glance(candidates[0].transform)
        return (
            self._runner.reference.is_redrawn or self._examiner.lead(candidates[0].transform) is not found[0]
        )

    def _assess(
        self, candidates: list[Candidate], closing: Sequence[Stage], reworked: bool
    ) -> tuple[bool, Answer | None]:
        """Whether the best candidate is trusted, and the final answer if it is sure.

        Once it has been `reworked`, only a different answer could be better, and less will do.
        """
        significance = self._examiner.lead(candidates[0].transform).significance if candidates else 0
        if significance < THRESHOLDS.significant:
            return False, None
        promising = significance >= (THRESHOLDS.trusted[0] if reworked else stopping.SURE)
        found = self._judged(candidates, closing if promising else [])
        if redrawn := self._on_redrawn(found):
            return True, redrawn
        (best, verdict), trusted = found, found.verdict.ok
        lead, tiles = self._examiner.lead(best.transform), self._examiner.tiles(best.transform)
        sure = stopping.matches_all_over(lead, tiles)
        if not reworked:
            sure &= not stopping.is_still_climbing(significance, lead.significance)
        elif trusted:
            sure |= stopping.stands_alone(verdict, tiles, may_slant=self._plan.may_slant)
        elif significance >= stopping.SURE:  # if a misfit is its only fault, no search can mend that
            trusted = self._judged(candidates, closing, math.inf).verdict.ok
        sure &= self._plan.started or not stopping.may_be_a_repeat(lead)
        # No further search can undo it, if an answer this strong has a rival.
        tied = verdict.status == "ambiguous" and significance >= THRESHOLDS.overwhelming
        return trusted, self._bent(found) if tied or (promising and trusted and sure) else None

    def _judged(
        self, candidates: list[Candidate], closing: Sequence[Stage], tolerance: float | None = None
    ) -> Answer:
        """Finish the best candidate with these stages, and judge it against the others."""
        if closing:
            if candidates[0] not in self._finished:
                self._finished[candidates[0]] = self._refined(closing, candidates, guarded=True)[0]
            candidates = [*self._finished[candidates[0]], *candidates[1:]]
        # A misfit is what the curved stages are for, so it casts no doubt on the answer that they bend.
        tolerance = math.inf if self._plan.curved else tolerance or self._tolerance
        limits = self._runner.limits & self._plan.last.limits
        return Answer(candidates[0], self._examiner.verdict(candidates[0], candidates[1:], limits, tolerance))

    def _on_redrawn(self, found: Answer) -> Answer | None:
        """A trusted answer on the pictures that some evidence has redrawn. It is sought only once."""
        offer = next((each for each in self._examiner.examine(found.best.transform) if each.redrawn), None)
        if not (offer and offer.redrawn and self._may_redraw):
            return None
        runner, seed = self._runner.on(*offer.redrawn), next(iter(offer.rivals), None)
        points, size = runner.moving.probes, runner.reference.size
        plan, shunned = self._plan, _AT_REST * size
        if seed:
            plan, shunned = plan.from_a_start(), min(shunned, _motion(seed, points) / 5)
        elif found.verdict.ok and (plan.curved or _motion(found.best.transform, points) > shunned):
            return None  # it has left the pattern behind, or what is unexplained is the bend
        if (
            plan.curved
            and (bent := self._bent(found)).verdict.ok
            and self._bender.has_joined(found.best, bent.best)
        ):
            return None  # what stood still was a part of the scene, which the bend has joined to the rest
        # Where nothing speaks against the answer in hand, only a quick look is due.
        plan, self._may_redraw = plan.first_attempt() if found.verdict.ok else plan, False
        other = Attempts(plan, runner, self._evidence, self._tolerance, shunned).answer(seed)
        if not (other and other.verdict.ok) or _motion(other.best.transform, points) <= shunned:
            return None
        tiles, shared = other.verdict.tiles, other.verdict.overlap * runner.reference.area
        if seed:  # an answer that is nearer to rest than to the moving layer is what is left of the pattern
            astray = _motion(seed.inverse @ other.best.transform, points)
            if astray > min(_NEAR * size, _motion(other.best.transform, points)):
                return None
            if offer.objections:  # the evidence has seen the scene itself move
                return other
        elif other.verdict.confidence < _UNSEEDED:
            return None
        return other if spread_of(tiles.centres[tiles.agree]) > _BROAD * shared else None

    @cached_property
    def _bender(self) -> "Bender":
        from regkit.cascade.bending import Bender

        return Bender(self._plan.curved, self._runner, self._examiner)

    def _bent(self, found: Answer) -> Answer:
        """Run the curved stages, if there are any, on the linear answer."""
        return Answer(*self._bender.judged(*found, self._tolerance)) if self._plan.curved else found


def _refined_mirrors(
    plan: Plan, runner: Runner, best: Candidate, mirrors: list[Transform]
) -> list[Candidate]:
    """The best mirror image, after the stages that refine the first search's candidates."""
    plan, model = plan.from_a_start(), plan.family[0]
    found = [Candidate(each, 0.0, model) for each in mirrors]
    stages = itertools.takewhile(lambda stage: plan.started and stage.when == "always", plan.linear)
    for index, stage in enumerate(stages):
        # The answer runs beside them at first, so that the hopeless ones go no further.
        found = runner.run(stage, model, [*found, *[best] * (not index)]) if found else []
        found = [each for each in found if runner.mirrors(each.transform, best.transform)][:1]
    return found[:1]


def _motion(transform: Transform, points: Points) -> float:
    return float(np.linalg.norm(transform(points) - points, axis=1).mean())
