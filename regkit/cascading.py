"""Running a cascade's stages on a pair of images: which run, with which model, and which answer stands."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from regkit.bending import Bender
from regkit.engine.candidate import Candidate
from regkit.engine.curved.plan import plan
from regkit.engine.picture import Picture
from regkit.engine.request import Request
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage, StageRecord
from regkit.errors import SpecError
from regkit.geometry.limits import NAMES, Limits, is_scale
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model
from regkit.verdict.judge import SIGNIFICANT, no_answer
from regkit.verdict.panel import Panel
from regkit.verdict.verdict import Verdict

_SMALLEST = 12  # pixels across; the search is made for 32 and more
_SURE = 0.88  # confidence that ends the search; a partial match can reach nearly this much
_MOST_TILES = 0.42  # share of the tiles that agree; with fewer, a better answer may well lie nearby
_MANY_TILES = 12  # with fewer, it may be one spot that matches the wrong one of several


@attrs.frozen(eq=False)
class Outcome:
    """The answer, its model and score, the verdict on it, and what each stage did."""

    transform: Transform
    model: Model
    score: float
    verdict: Verdict
    records: tuple[StageRecord, ...]


def run(stages: Sequence[Stage], reference: Picture, moving: Picture, request: Request) -> Outcome:
    """Register one pair."""
    tolerance = request.tolerance
    stages, request, curved = plan(stages, request)
    family = _family(stages, request)
    if len(family) > 1 and request.initial is None:  # then the model must describe the whole transform
        request = attrs.evolve(request, initial=request.placement)
    runner = Runner(reference, moving, request)
    _check_limits(request.limits, family[-1])
    best = Candidate(Planar(), 0.0, curved[-1][1] if curved else family[0])
    if flaw := _flaw(reference, "reference") or _flaw(moving, "moving"):
        verdict = no_answer(flaw)
    else:
        bender = Bender(curved, runner, request.limits, tolerance) if curved else None
        cascade = _Cascade(_start_first(stages, request), runner, family, bender)
        if candidates := cascade.search():
            best, verdict = candidates[0], cascade.verdict(candidates)
            if bender:
                best, verdict = bender.finish(best, verdict)
        else:
            verdict = no_answer("No pose gives the images enough overlap; check the masks, limits and start.")
    frames = {"reference": reference.image.frame, "moving": moving.image.frame}
    rivals = tuple(
        attrs.evolve(rival, transform=rival.transform.between(**frames)) for rival in verdict.rivals
    )
    verdict = attrs.evolve(verdict, rivals=rivals)
    return Outcome(best.transform.between(**frames), best.model, best.score, verdict, tuple(runner.records))


def _flaw(picture: Picture, role: str) -> str | None:
    if picture.area == 0:
        return f"The {role} image has no valid pixels; check its mask and its missing values."
    if picture.blank:
        return f"The {role} image is all one value, so there is nothing to align; check the file or channel."
    if min(picture.shape) < _SMALLEST or picture.area < _SMALLEST**2:
        return f"The {role} image is too small to align; it needs about 32 valid pixels a side."
    return None


def _family(stages: Sequence[Stage], request: Request) -> tuple[Model, ...]:
    """The models that the result may have."""
    if request.model is not None:
        return (request.model,)
    return [stage.models for stage in stages if stage.models and stage.when == "always"][-1]


def _check_limits(limits: Limits, model: Model) -> None:
    """A limit on a parameter that the model lacks holds trivially, or cannot be met at all."""
    moved = {name.partition("_")[0] for name in model.parameters}
    for name in NAMES:
        if (
            name in limits
            and name.partition("_")[0] not in moved
            and not limits[name][0] <= is_scale(name) <= limits[name][1]
        ):
            raise SpecError(f"limits.{name}: the model keeps it at {is_scale(name):d}; choose a looser model")


def _start_first(stages: Sequence[Stage], request: Request) -> Sequence[Stage]:
    """Given a start, a cascade that widens its search in doubt keeps its first search for doubt too."""
    sure = list(itertools.takewhile(lambda stage: stage.when == "always", stages))
    if (request.initial or request.placement) is None or not 1 < len(sure) < len(stages):
        return stages
    refiners = [attrs.evolve(stage, name=stage.name or f"stage {i}") for i, stage in enumerate(sure[1:], 1)]
    search = attrs.evolve(stages[0], when="doubt", then=tuple(stage.name for stage in refiners))
    return [*refiners, search, *stages[len(sure) :]]


class _Cascade:
    def __init__(
        self, stages: Sequence[Stage], runner: Runner, family: tuple[Model, ...], bender: Bender | None
    ) -> None:
        self._bender = bender
        self._stages, self._runner, self._family, self._panel = stages, runner, family, Panel(runner)
        self._last = [stage for stage in stages if stage.when == "always"][-1]
        self._deciding = [s for s in stages if s.models and s.when == "always"][-1:]
        self._limits = runner.request.limits & self._last.limits
        self._passed_over: list[Candidate] = []

    def verdict(self, candidates: Sequence[Candidate]) -> Verdict:
        return self._panel.verdict(candidates[0], [*candidates[1:], *self._passed_over], self._limits)

    def search(self) -> list[Candidate]:
        """Run the stages, and return the last candidates, best first."""
        candidates: list[Candidate] = []
        judged = False  # once the evidence has chosen an answer, later stages may not spoil it
        for in_doubt, group in itertools.groupby(self._stages, lambda stage: stage.when != "always"):
            if in_doubt:
                candidates = self._widen(list(group), self._panel.ranked(candidates))
                judged = True
                continue
            for stage in group:
                self._passed_over = candidates[1:] if stage is self._last else []
                before, candidates = candidates, self._run(stage, candidates) or candidates
                if judged and before and self._panel.harmed(before[0], candidates[0]):
                    candidates = [attrs.evolve(before[0], model=candidates[0].model), *candidates[1:]]
                if not candidates and any(
                    later.when in ("doubt", "failure") for later in self._stages[self._stages.index(stage) :]
                ):
                    break  # there is nothing to refine, and a fresh attempt is to come
        return candidates

    def _widen(self, stages: Sequence[Stage], candidates: list[Candidate]) -> list[Candidate]:
        """Make fresh attempts until the answer is sure."""
        panel, named = self._panel, {stage.name: stage for stage in self._stages}
        for stage in stages:
            if candidates and (verdict := self.verdict(candidates)).ok:
                broad = np.count_nonzero(verdict.tiles.agree) >= max(
                    _MOST_TILES * len(verdict.tiles.agree), _MANY_TILES
                )
                if broad and verdict.confidence >= _SURE:
                    break
                if stage.when == "failure":
                    continue
            reworks = stage.when == "rework"
            if self._bender and candidates and not reworks and self._bender.explains(candidates[0]):
                break
            fresh = candidates and self._run(stage, candidates[:2]) if reworks else self._run(stage, [])
            for name in stage.then:
                fresh = fresh and self._run(named[name], fresh)
            candidates = panel.ranked([*candidates, *fresh])
        return candidates

    def _run(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """Run one stage, with the model that it, the caller, or its candidates call for."""
        runner, asked = self._runner, self._runner.request.model
        if not stage.models:
            if stage is self._last and starts:
                return runner.run(stage, asked or starts[0].model, starts)
            models = list(dict.fromkeys(start.model for start in starts)) or [self._model_of_start()]
            found = [
                candidate
                for model in models
                for candidate in runner.run(
                    stage, model, [s for s in starts if s.model == model], own=self._owns(model)
                )
            ]
            return runner.distinct(sorted(found, key=lambda c: -c.score), stage.keep)
        if asked is None and len(stage.models) > 1:
            return self._choose(stage, starts)
        model, deciding = stage.models[0], stage in self._deciding or len(stage.models) > 1
        if asked is not None and (deciding or len(asked.parameters) < len(model.parameters)):
            model = asked
        return runner.run(stage, model, starts, own=deciding or self._owns(model))

    def _owns(self, model: Model) -> bool:
        """Whether a stage with this model may give the result. A stiffer search leaves the start as it is."""
        return model in self._family

    def _model_of_start(self) -> Model:
        """The simplest of the result's models that can express the start."""
        start = Planar(self._runner.start)
        return next(
            (m for m in self._family if self._runner.space(m, Limits()).allows(start)), self._family[-1]
        )

    def _choose(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """Fit the stage's models in turn, and keep the simplest that the images support."""
        runner, panel, models = self._runner, self._panel, stage.models
        limits, waiting = stage.limits & runner.request.limits, starts
        fits: dict[Model, list[Candidate]] = {}
        found: list[Candidate] = []
        for index, model in enumerate(models):
            fitting = [
                s for s in waiting if model is models[-1] or len(s.model.parameters) <= len(model.parameters)
            ]
            waiting = [start for start in waiting if start not in fitting]
            if starts and not fitting and not found:
                continue
            fits[model] = found = runner.run(stage, model, [*found[:2], *fitting])
            if found and not waiting and model is not models[-1]:
                survey = panel.survey(found[0].transform)
                fitted = survey.significance >= SIGNIFICANT and survey.matches.agree.mean() >= 0.8
                if fitted and panel.simplest(found[0].transform, models[index:], limits) is model:
                    break
        leaders = [found[0] for found in fits.values() if found]
        if not leaders:
            return []
        winner = max(leaders, key=panel.standing)
        supported = panel.survey(winner.transform).significance >= SIGNIFICANT
        model = panel.simplest(winner.transform, models, limits) if supported else leaders[0].model
        if model is winner.model:
            return fits[model]
        refitted = runner.run(stage, model, [winner])
        return runner.distinct(sorted([*refitted, *fits.get(model, [])], key=lambda c: -c.score), stage.keep)
