"""Running a cascade's stages on a pair of images."""

from collections.abc import Sequence

import attrs

from regkit.engine.candidate import Candidate, distinct
from regkit.engine.picture import Picture
from regkit.engine.request import Request
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage, StageRecord
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model
from regkit.verdict.judge import judge
from regkit.verdict.survey import Survey
from regkit.verdict.verdict import Verdict


@attrs.frozen(eq=False)
class Outcome:
    transform: Transform
    model: Model
    score: float
    verdict: Verdict
    records: tuple[StageRecord, ...]


def run(stages: Sequence[Stage], reference: Picture, moving: Picture, request: Request) -> Outcome:
    runner = Runner(reference, moving, request)
    surveys = {}

    def survey(c):
        if c not in surveys:
            surveys[c] = Survey(reference, moving, c.transform)
        return surveys[c]

    def step(stage, starts):
        model = stage.models[0] if stage.models else starts[0].model if starts else final
        if request.model is not None and (
            len(stage.models) != 1
            or stage is stages[-1]
            or len(request.model.parameters) < len(model.parameters)
        ):
            model = request.model
        return runner.run(stage, model, starts, own=True)

    def ranked(cs):
        return distinct([c for c in (rescored(c) for c in cs)], reference, moving, 4)

    def rescored(c):
        s = survey(c)
        c = attrs.evolve(c, score=s.strength)
        surveys[c] = s
        return c

    final = request.model or [s for s in stages if s.models][-1].models[0]
    named = {s.name: s for s in stages}
    candidates, others, sure = [], [], False
    if not (reference.blank or moving.blank):
        for stage in stages:
            if stage.when == "doubt":
                candidates = ranked(candidates)
                if sure or (
                    sure := bool(candidates)
                    and judge(survey(candidates[0]), [survey(c) for c in candidates[1:]]).ok
                ):
                    continue
                fresh = step(stage, [])
                for name in stage.then:
                    fresh = fresh and step(named[name], fresh)
                candidates = ranked(candidates + fresh)
            else:
                others, candidates = candidates[1:], step(stage, candidates) or candidates
    best = candidates[0] if candidates else Candidate(Planar(), 0.0, final)
    rest = (
        distinct([attrs.evolve(best, score=1e9), *candidates[1:], *others], reference, moving, 4)[1:]
        if candidates
        else []
    )
    verdict = (
        judge(survey(best), [survey(c) for c in rest])
        if candidates
        else Verdict(status="failed", reason="blank")
    )
    transform = best.transform.between(reference=reference.image.frame, moving=moving.image.frame)
    return Outcome(transform, best.model, best.score, verdict, tuple(runner.records))
