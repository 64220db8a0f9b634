"""Judging the candidates for one pair of images, with each one's evidence gathered once."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from regkit.engine.candidate import Candidate, distinct
from regkit.engine.runner import Runner
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform
from regkit.protocols import Model
from regkit.verdict import residuals
from regkit.verdict.guessing import plausibility
from regkit.verdict.judge import ALIKE, SIGNIFICANT, judge
from regkit.verdict.survey import Survey
from regkit.verdict.verdict import Verdict

_RIVALS = 4  # kept from stage to stage, and listed
_HOMELY = 0.12  # share of its significance that an answer far from the start gives up: most pairs are near it
_CLEARLY = 1.03  # factor by which a newcomer must beat the answer in hand
_UNSEEN = 0.25  # samples
_VISIBLE = 0.08  # samples; resampling alone can move tiles nearly this far, so less supports no looser model


class Panel:
    """Ranks and judges candidates on the images' edges, whatever measure found them."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._pictures = runner, (runner.reference, runner.moving)
        self._surveys: dict[Transform, Survey] = {}
        self._plausibilities: dict[Transform, float] = {}
        self._judged: tuple[Candidate, Verdict] | None = None

    def survey(self, transform: Transform) -> Survey:
        if transform not in self._surveys:
            self._surveys[transform] = Survey(*self._pictures, transform)
        return self._surveys[transform]

    def standing(self, candidate: Candidate) -> float:
        """The candidate's significance, less a little for its distance from the start."""
        return self.survey(candidate.transform).significance * (1 - _HOMELY * self._far(candidate))

    def _far(self, candidate: Candidate) -> float:
        """From 0 at the start to nearly 1 at half the image away."""
        points = self._runner.moving.probes
        gaps = candidate.transform(points) - project(self._runner.start, points)
        return math.tanh(3 * np.linalg.norm(gaps, axis=1).mean() / self._runner.reference.size)

    def _plausibility(self, candidate: Candidate) -> float:
        transform = candidate.transform
        if transform not in self._plausibilities:
            significance = self.survey(transform).significance
            self._plausibilities[transform] = plausibility(
                *self._pictures, transform, significance, self._far(candidate)
            )
        return self._plausibilities[transform]

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The few distinct candidates of the highest standing, led by the best guess if none stands out.

        The first of `candidates` keeps the lead unless another is clearly better.
        """
        if len(candidates) < 2:
            return list(candidates)
        ranked = sorted(candidates, key=lambda candidate: -self.standing(candidate))
        best = self.survey(ranked[0].transform)
        if best.significance < SIGNIFICANT and best.correlation < ALIKE:
            leader = max(candidates, key=self._plausibility)
        else:
            leader = (
                ranked[0]
                if self.standing(ranked[0]) > _CLEARLY * self.standing(candidates[0])
                else candidates[0]
            )
        return distinct([leader, *ranked], *self._pictures, _RIVALS)

    def is_hopeless(self, candidate: Candidate) -> bool:
        """Whether no verdict could trust the candidate, so that none need be reached."""
        return self.survey(candidate.transform).significance < SIGNIFICANT

    def _nudge(self, before: Candidate, after: Candidate) -> float | None:
        """How many pixels an answer has moved, if that is too little to change what the tiles say."""
        points = self._runner.moving.probes
        moved = float(np.linalg.norm(after.transform(points) - before.transform(points), axis=1).mean())
        return moved if moved * self.survey(before.transform).rate < _UNSEEN else None

    def harmed(self, before: Candidate, after: Candidate) -> bool:
        """Whether refining an answer has moved it to where the evidence is clearly worse."""
        return self._nudge(before, after) is None and self.ranked([after, before])[0] is before

    def verdict(self, best: Candidate, others: Sequence[Candidate], limits: Limits) -> Verdict:
        """Judge `best`, which was chosen within `limits`, against other candidates and its own echoes."""
        runner = self._runner
        if self._judged is not None and not limits:
            judged, verdict = self._judged
            if (
                verdict.ok
                and judged is not best
                and judged.model == best.model
                and (moved := self._nudge(judged, best)) is not None
            ):
                return attrs.evolve(verdict, error=verdict.error + moved)
        survey = self.survey(best.transform)
        space = runner.space_of(best, limits)
        echoes = [
            attrs.evolve(best, transform=echo)
            for echo in survey.echoes(2 * _RIVALS)
            if not space.limited.any() or space.allows(echo)
        ]
        rivals = [*distinct([best, *others], *self._pictures, _RIVALS)[1:], *echoes[:_RIVALS]]
        rivals = distinct([best, *rivals], *self._pictures, _RIVALS + 2, apart=2 / survey.rate)[1:]
        verdict = judge(
            survey,
            [self.survey(rival.transform) for rival in rivals],
            space,
            size=math.sqrt(math.prod(runner.reference.shape)),
            tolerance=runner.request.tolerance,
            mirror=runner.request.mirror,
        )
        self._judged = best, verdict
        return verdict

    def simplest(self, transform: Transform, models: Sequence[Model], limits: Limits) -> Model:
        """The first of the models that predicts the tiles around `transform` as well as any later one."""
        survey = self.survey(transform)
        if survey.empty or len(survey.matches.centres) < 8:
            return models[0]
        matches = survey.matches
        # Each tile names a point of the moving image, and the place in the reference where it belongs.
        points = transform.inverse(matches.centres + matches.offsets / survey.rate)
        chosen, best, places = models[0], None, points
        for model in models:
            space = self._runner.space_of(Candidate(transform, 0.0, model), limits)
            nearest = space.transform(space.nearest(transform.matrix, points))
            offsets = (nearest(points) - matches.centres) * survey.rate
            fit = residuals.fit(matches, space.motions(nearest, matches.centres), offsets)
            fitted = offsets - fit.moves
            if best is None or (
                residuals.predicts_better(matches, fit.losses, best.losses)
                and np.linalg.norm(fitted - places, axis=1).mean() > _VISIBLE
            ):
                chosen, best, places = model, fit, fitted
        return chosen
