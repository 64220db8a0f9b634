"""Running a cascade's curved stages on its planar answer, and judging the outcome."""

import math
from itertools import pairwise
from typing import cast

import attrs

from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.geometry.transform import Transform
from regkit.protocols import Bendable, Model
from regkit.verdict import bent
from regkit.verdict.judge import default_tolerance
from regkit.verdict.panel import Panel
from regkit.verdict.verdict import Verdict

_RIVALS = 2  # that are bent too, so that a doubted answer meets them on equal terms


class Bender:
    """The curved stages of one registration, each with its model."""

    def __init__(
        self, stages: list[tuple[Stage, Model]], runner: Runner, limits: Limits, tolerance: float | None
    ) -> None:
        self._stages, self._runner, self._limits = stages, runner, limits
        self._tolerance = tolerance or default_tolerance(math.sqrt(math.prod(runner.reference.shape)))
        self._panel = Panel(runner)
        self._sketches: dict[Transform, Candidate] = {}

    def explains(self, candidate: Candidate) -> bool:
        """Whether a bend is all that a planar candidate lacks."""
        return bent.is_overwhelming(self._panel.survey(self._sketch(candidate).transform))

    def finish(self, flat: Candidate, verdict: Verdict) -> tuple[Candidate, Verdict]:
        """Bend the planar answer, on which this is the verdict."""
        best, runner = self._sketch(flat), self._runner
        for (before, _), (stage, model) in pairwise(self._stages):
            best = runner.bend(stage, model, best, before.resolution or math.inf)
        survey = self._panel.survey(best.transform)
        # A bend can go where the limits forbade the planar map to, and then they do not hold.
        held = runner.space_of(flat, self._limits).pressed(flat.transform)
        alone = not verdict.ok and not held and bent.is_overwhelming(survey)
        rivals = [
            self._sketch(attrs.evolve(flat, transform=r.transform)) for r in verdict.rivals[: alone * _RIVALS]
        ]
        own = self._panel.verdict(attrs.evolve(best, model=flat.model), rivals, self._limits)
        own = bent.inspected(own, survey, cast(Bendable, best.model).bending(), self._tolerance)
        return best, own if alone else bent.combined(verdict, own)

    def _sketch(self, candidate: Candidate) -> Candidate:
        """The candidate after the first curved stage."""
        if candidate.transform not in self._sketches:
            self._sketches[candidate.transform] = self._runner.bend(*self._stages[0], candidate)
        return self._sketches[candidate.transform]
