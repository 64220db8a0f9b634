"""Effort that follows difficulty: further attempts are made only while the answer is in doubt."""

import itertools
import math
from collections.abc import Sequence
from typing import cast

import attrs
import numpy as np

from regkit.cascade.examiner import Examiner
from regkit.cascade.models import ModelChooser
from regkit.cascade.plan import Plan
from regkit.cascade.ranking import CandidateRanker
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.transform import Transform
from regkit.protocols import Bendable
from regkit.verdict.decide import is_overwhelming
from regkit.verdict.facts import THRESHOLDS, Bend
from regkit.verdict.findings import Evidence
from regkit.verdict.verdict import Verdict

_SURE = 0.88  # confidence that ends the search; a partial match can reach nearly this much
_MOST_TILES = 0.42  # share of the tiles that agree; with fewer, a better answer may well lie nearby
_MANY_TILES = 12  # with fewer, it may be one spot that matches the wrong one of several
_BENT_RIVALS = 2  # that are bent too, so that a doubted answer meets them on equal terms


class Attempts:
    """The stages of one registration, run until the answer is sure or there are no more."""

    def __init__(self, plan: Plan, runner: Runner, evidence: Sequence[Evidence], tolerance: float) -> None:
        self._plan, self._runner, self._tolerance = plan, runner, tolerance
        self._examiner = Examiner(runner, evidence)
        self._ranker = CandidateRanker(runner, self._examiner)
        self._models = ModelChooser(plan, runner, self._examiner, self._ranker)
        self._limits = runner.limits & plan.last.limits
        self._sketches: dict[Transform, Candidate] = {}

    def answer(self) -> tuple[Candidate, Verdict] | None:
        """Run the stages, and judge what they find. None means that no pose had enough overlap."""
        stages, candidates, passed_over = self._plan.linear, list[Candidate](), list[Candidate]()
        chosen = None  # once the evidence has chosen an answer, later stages may not spoil it
        for in_doubt, group in itertools.groupby(stages, lambda stage: stage.when != "always"):
            if in_doubt:
                candidates = self._widen(list(group), self._ranker.ranked(candidates))
                chosen = candidates[0].transform if candidates else None
                continue
            for stage in group:
                passed_over = candidates[1:]
                before, candidates = candidates, self._models.run(stage, candidates) or candidates
                if chosen and before and self._ranker.harmed(before[0], candidates[0]):
                    candidates = [attrs.evolve(before[0], model=candidates[0].model), *candidates[1:]]
                later = stages[stages.index(stage) :]
                if not candidates and any(each.when in ("doubt", "failure") for each in later):
                    break  # there is nothing to refine, and a fresh attempt is to come
        if not candidates:
            return None
        verdict = self._verdict([*candidates, *passed_over], near=chosen)
        return self._bent(candidates[0], verdict) if self._plan.curved else (candidates[0], verdict)

    def _verdict(self, candidates: Sequence[Candidate], near: Transform | None = None) -> Verdict:
        # A misfit is what the curved stages are for, so it casts no doubt on the answer that they bend.
        tolerance = math.inf if self._plan.curved else self._tolerance
        return self._examiner.verdict(candidates[0], candidates[1:], self._limits, tolerance, near=near)

    def _widen(self, stages: Sequence[Stage], candidates: list[Candidate]) -> list[Candidate]:
        """Make fresh attempts until the answer is sure."""
        named, judged, verdict = {stage.name: stage for stage in self._plan.linear}, list[Candidate](), None
        for stage in stages:
            if candidates != judged:
                hopeful = self._examiner.lead(candidates[0].transform).significance >= THRESHOLDS.significant
                judged, verdict = candidates, self._verdict(candidates) if hopeful else None
            if verdict and _is_sure(verdict):
                break
            reworks = stage.when == "rework"
            if (verdict and verdict.ok and stage.when == "failure") or (reworks and not candidates):
                continue
            if self._plan.curved and candidates and not reworks and self._lacks_only_a_bend(candidates[0]):
                break
            fresh = self._models.run(stage, candidates[:2] if reworks else [])
            for name in stage.then:
                fresh = fresh and self._models.run(named[name], fresh)
            candidates = self._ranker.ranked([*candidates, *fresh])
        return candidates

    def _lacks_only_a_bend(self, candidate: Candidate) -> bool:
        return is_overwhelming(self._examiner.examine(self._sketch(candidate).transform))

    def _sketch(self, candidate: Candidate) -> Candidate:
        """The candidate after the first curved stage."""
        if candidate.transform not in self._sketches:
            first = self._plan.curved[0]
            self._sketches[candidate.transform] = self._runner.run(first, first.models[0], [candidate])[0]
        return self._sketches[candidate.transform]

    def _bent(self, flat: Candidate, beneath: Verdict) -> tuple[Candidate, Verdict]:
        """Bend the linear answer, on which this is the verdict."""
        best, limits = self._sketch(flat), self._runner.limits
        for before, stage in itertools.pairwise(self._plan.curved):
            best = self._runner.run(stage, stage.models[0], [best], reached=before.resolution or math.inf)[0]
        alone = not beneath.ok and is_overwhelming(self._examiner.examine(best.transform))
        rivals = [attrs.evolve(flat, transform=r.transform) for r in beneath.rivals[: alone * _BENT_RIVALS]]
        bend = Bend(
            bending=cast(Bendable, best.model).bending(),
            least_area=cast(BSplineTransform, best.transform).least_area,
            beneath=beneath,
            held=bool(self._runner.space_of(flat, limits).pressed(flat.transform)),
        )
        judged, others = attrs.evolve(best, model=flat.model), list(map(self._sketch, rivals))
        return best, self._examiner.verdict(judged, others, limits, self._tolerance, bend=bend)


def _is_sure(verdict: Verdict) -> bool:
    agree = verdict.tiles.agree
    broad = np.count_nonzero(agree) >= max(_MOST_TILES * len(agree), _MANY_TILES)
    return bool(verdict.ok and broad and verdict.confidence >= _SURE)
