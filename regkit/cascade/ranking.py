"""Which candidates deserve the next stage, whatever measure found them."""

import math
from collections.abc import Sequence

import numpy as np

from regkit.cascade.examiner import RIVALS, Examiner
from regkit.cascade.guessing import plausibility
from regkit.engine.candidate import Candidate, scale_at_centre
from regkit.engine.runner import Runner
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform, linear
from regkit.verdict.facts import THRESHOLDS

_HOMELY = 0.12  # share of its significance that an answer far from the start gives up: most pairs are near it
_STATED = 0.25  # and one at another scale than the pixel sizes give; no more, as headers can be wrong
_GIVEN = 5.0  # times as much as nearness counts for a guess, if the start is the caller's
_CLEARLY = 1.03  # factor by which a newcomer must beat the answer in hand
_UNSEEN = {
    2: 0.25,
    3: 2.0,
}  # samples; the evidence cannot judge a smaller move, and a body's outline biases it


class CandidateRanker:
    """Orders candidates by the findings on them. The verdict is told none of its conclusions."""

    def __init__(self, runner: Runner, examiner: Examiner, *, choosing: bool = False) -> None:
        """`choosing` says that the result's model is not yet known."""
        self._runner, self._examiner, self._choosing = runner, examiner, choosing
        self._plausibilities: dict[Transform, float] = {}

    def standing(self, candidate: Candidate) -> float:
        """Its significance, less a little for a loose model, a far pose, or a scale that the files deny."""
        significance = self._examiner.lead(candidate.transform).significance - self._looseness(candidate)
        return significance * (1 - _HOMELY * self._far(candidate)) * (1 - _STATED * self._zoomed(candidate))

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The few distinct candidates of the highest standing, led by the best guess if none stands out.

        The first of `candidates` keeps the lead unless another is clearly better.
        """
        if len(candidates) < 2:
            return list(candidates)
        for candidate in candidates:  # a look at one may change what is asked about the others
            self._examiner.glance(candidate.transform)
        ranked = sorted(candidates, key=lambda candidate: -self.standing(candidate))
        leader, best = candidates[0], self._examiner.lead(ranked[0].transform)
        bar = THRESHOLDS.bar(self._examiner.poses(ranked[0]), 4)
        if best.significance < bar and best.correlation < THRESHOLDS.alike:
            leader = max(candidates, key=self._plausibility)
        elif self.standing(ranked[0]) > _CLEARLY * self.standing(leader):
            leader = ranked[0]
        return self._runner.distinct([self._closest_copy(leader, ranked), *ranked], RIVALS)

    def _closest_copy(self, leader: Candidate, others: Sequence[Candidate]) -> Candidate:
        """The best placed of the candidates that are one answer, if a later kind of evidence carries it.

        The stages that suit such images run late, and a sparse match's significance hardly shows their gain.
        """
        lead = self._examiner.lead(leader.transform)
        if lead is self._examiner.glance(leader.transform)[0]:
            return leader
        copies = {
            other: found.correlation
            for other in (leader, *others)
            if (found := self._examiner.lead(other.transform)).subject == lead.subject
            and math.isclose(found.spacing, lead.spacing, rel_tol=0.1)
            and self._apart(leader, other) < lead.spacing
        }
        return max(copies, key=copies.__getitem__)

    def harmed(self, before: Candidate, after: Candidate) -> bool:
        """Whether refining an answer has moved it to where the evidence is clearly worse."""
        found, now = self._examiner.glance(before.transform), self._examiner.glance(after.transform)
        if kind := found.index(lead := self._examiner.lead(before.transform)):
            # The first kind of evidence could not carry this answer, so the later stages may not suit it.
            return bool(now[kind].overlap) and now[kind].correlation < lead.correlation
        least_error, _ = lead.error
        if least_error:  # the evidence has seen blur, in which a look at the pixels finds only noise
            return now[0].significance < max(lead.significance, THRESHOLDS.significant)
        if self._apart(before, after) <= _UNSEEN[before.transform.ndim] * lead.spacing:
            return False
        if self._examiner.lead(after.transform) is not now[0]:  # only like can be held against like
            return lead.significance > _CLEARLY * now[0].significance
        return self.ranked([after, before])[0] is before

    def _looseness(self, candidate: Candidate) -> float:
        """The significance that its model adds by chance, if a stiffer one could have been taken."""
        looser = THRESHOLDS.bar(math.inf, len(candidate.model.parameters)) - THRESHOLDS.bar(math.inf, 0)
        return looser * self._choosing

    def _apart(self, first: Candidate, second: Candidate) -> float:
        points = self._runner.moving.probes
        return float(np.linalg.norm(first.transform(points) - second.transform(points), axis=1).mean())

    def _far(self, candidate: Candidate) -> float:
        """From 0 at the start to nearly 1 at half the image away."""
        points = self._runner.moving.probes
        gaps = candidate.transform(points) - project(self._runner.start, points)
        return math.tanh(3 * np.linalg.norm(gaps, axis=1).mean() / self._runner.reference.size)

    def _zoomed(self, candidate: Candidate) -> float:
        """From 0 at the scale that the pixel sizes give, or if there is none, to 1 at a tenth from it."""
        runner = self._runner
        if not runner.knows_scale:
            return 0.0
        own, stated = (scale_at_centre(runner.moving, t) for t in (candidate.transform, linear(runner.start)))
        return min(abs(math.log(own / stated)) / 0.1, 1.0)

    def _plausibility(self, candidate: Candidate) -> float:
        transform, runner = candidate.transform, self._runner
        if transform not in self._plausibilities:
            significance = self._examiner.lead(transform).significance - 2 * self._looseness(candidate)
            far, zoomed = self._far(candidate), self._zoomed(candidate) if runner.knows_scale else None
            far *= _GIVEN if runner.conform else 1
            self._plausibilities[transform] = plausibility(
                runner.reference, runner.moving, transform, significance, far, zoomed
            )
        return self._plausibilities[transform]
