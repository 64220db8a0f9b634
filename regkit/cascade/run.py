"""Registering one pair of images with a list of stages."""

import itertools
from collections.abc import Sequence
from typing import cast

import attrs

from regkit.base.errors import SpecError
from regkit.cascade.attempts import Attempts
from regkit.cascade.bending import Bender
from regkit.engine.candidate import Candidate
from regkit.engine.nonrigid.plan import plan
from regkit.engine.picture import Picture
from regkit.engine.request import Request
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage, StageRecord
from regkit.files.start import start_from
from regkit.geometry.limits import NAMES, Limits, is_scale
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Model
from regkit.spec.options import Options
from regkit.verdict.judge import no_answer
from regkit.verdict.verdict import Verdict

_SMALLEST = 12  # pixels across; the search is made for 32 and more


@attrs.frozen(eq=False)
class Outcome:
    """The answer, its model and score, the verdict on it, and what each stage did."""

    transform: Transform
    model: Model
    score: float
    verdict: Verdict
    records: tuple[StageRecord, ...]


def run(stages: Sequence[Stage], reference: Picture, moving: Picture, options: Options) -> Outcome:
    """Register one pair. A start in `options` must be a transform."""
    initial = cast(Transform | None, options.initial)
    request = Request(
        limits=options.limits,
        model=options.model,
        initial=initial,
        mirror=options.mirror,
        seed=options.seed,
        tolerance=options.tolerance,
        placement=start_from(reference.image.frame, moving.image.frame) if initial is None else None,
    )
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
        attempts = Attempts(_start_first(stages, request), runner, family, bender)
        if candidates := attempts.search():
            best, verdict = candidates[0], attempts.verdict(candidates)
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
