"""Building stages from what a user wrote, and checking that they can run in their order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs

from regkit.base.checking import at, checked, mistake
from regkit.base.errors import SpecError, unknown
from regkit.engine.stage import Only, Stage, When
from regkit.geometry.limits import Limits
from regkit.protocols import is_curved
from regkit.spec import parts
from regkit.spec.registry import Kind
from regkit.verdict.findings import Evidence

LEAST_RESOLUTION = 8  # Fewer samples across an image leave nothing to match.

BUILT_IN_EVIDENCE = "edges", "detail", "fixed-pattern", "differences"
PARTS: tuple[Literal["decomposition", "measure", "optimizer"], ...] = "decomposition", "measure", "optimizer"
SETTINGS: dict[str, Any] = {
    "resolution": int | None,
    "keep": int,
    "overlap": float,
    "when": When,
    "then": tuple[str, ...],
    "to_scale": bool,
    "unless": str,
    "only": Only | None,
    "stiffness": float | None,
    "name": str,
}


@attrs.frozen
class Spec:
    """What a spec says: the stages, the limits that the answer must keep to, and its evidence."""

    stages: tuple[Stage, ...]
    limits: Limits
    evidence: tuple[Evidence, ...]

    @property
    def is_one_stage(self) -> bool:
        """Whether it can be written with no [[stage]]."""
        return len(self.stages) == 1 and not self.stages[0].limits

    def for_dimension(self, ndim: int) -> "Spec":
        """Its stages for images or for volumes, with each plugin in its form for them."""
        stages = tuple(_for_dimension(stage, ndim) for stage in self.stages if stage.takes(ndim))
        if not any(stage.when == "always" for stage in stages):
            raise SpecError(f"the pipeline has no stage for {'images' if ndim == 2 else 'volumes'}")
        return Spec(
            stages, self.limits, tuple(parts.for_dimension("evidence", e, ndim) for e in self.evidence)
        )


def _for_dimension(stage: Stage, ndim: int) -> Stage:
    own = {kind: getattr(stage, kind) for kind in PARTS}
    forms = {kind: parts.for_dimension(kind, part, ndim) for kind, part in own.items()}
    models = tuple(parts.for_dimension("model", model, ndim) for model in stage.models)
    return stage if (forms, models) == (own, stage.models) else attrs.evolve(stage, models=models, **forms)


def evidence_of(evidence: object) -> tuple[Evidence, ...]:
    """The evidence that a user named. None is the built-in kinds."""
    found = _several("evidence", BUILT_IN_EVIDENCE if evidence is None else evidence)
    if not found:
        raise mistake(
            "evidence", "the list is empty, so nothing could be trusted; leave it out for the default"
        )
    return found


def stage_of(
    decomposition: object,
    measure: object,
    optimizer: object,
    model: object = None,
    needs: object = None,
    **settings: object,
) -> Stage:
    """The stage with these parts and `SETTINGS`."""
    stage = Stage(
        decomposition=parts.build("decomposition", decomposition),
        measure=parts.build("measure", measure),
        optimizer=parts.build("optimizer", optimizer),
        models=_several("model", model),
        needs=None if needs is None else parts.build("model", needs, "needs"),
        **{name: checked(value, SETTINGS[name], name) for name, value in settings.items()},
    )
    _check_settings(stage)
    return stage


def bounded(stages: Iterable[Stage], limits: Limits, place: str) -> list[Stage]:
    """The stages, each held to these limits as well as its own."""
    held = [attrs.evolve(stage, limits=stage.limits & limits) for stage in stages]
    for stage in held:
        if name := stage.limits.contradiction():
            raise SpecError(f"{place}.limits.{name}: it shares no value with one of its own stages'")
    return held


def _several(kind: Kind, given: object) -> tuple[Any, ...]:
    if isinstance(given, list | tuple):
        return tuple(parts.build(kind, each, f"{kind}[{index}]") for index, each in enumerate(given))
    return () if given is None else (parts.build(kind, given),)


def _check_settings(stage: Stage) -> None:
    if stage.resolution is not None and stage.resolution < LEAST_RESOLUTION:
        raise mistake("resolution", f"expected {LEAST_RESOLUTION} samples or more, not {stage.resolution}")
    if stage.keep < 1:
        raise mistake("keep", f"expected 1 or more, not {stage.keep}")
    if not 0 < stage.overlap <= 1:
        raise mistake("overlap", f"expected a share above 0 and up to 1, not {stage.overlap:g}")
    if stage.then and stage.when not in ("doubt", "failure", "rework"):
        raise mistake(
            "then", 'only a "doubt", "failure" or "rework" stage takes it; any other hands on to the next'
        )
    for name in "unless", "needs":
        if getattr(stage, name) and stage.when in ("always", "curved"):
            raise mistake(name, 'only a "doubt", "failure" or "rework" stage may be left out')
    if is_curved(stage.needs):
        raise mistake("needs", "expected a linear model, as it is the linear answer that attempts look for")
    if stage.stiffness is not None and not (stage.when == "curved" and stage.stiffness > 0):
        raise mistake("stiffness", 'only a "curved" stage takes it, and it must be above 0')
    if stage.when == "curved" and stage.models:
        raise mistake("model", 'a "curved" stage takes the model that is asked for; leave this or `when` out')
    if stage.has_curved_model and (len(stage.models) > 1 or stage.when != "always"):
        raise mistake("model", "a curved model bends the answer that stands, so it needs a stage of its own")


def check_first(stage: Stage, place: str) -> None:
    if stage.when != "always":
        raise mistake(at(place, "when"), f'a first stage cannot be "{stage.when}": there is no answer yet')
    if not stage.models:
        raise mistake(place, "'model' is missing; only a later stage of a cascade may leave it out")


def check_order(stages: Sequence[Stage]) -> None:
    if not stages:
        raise SpecError("a cascade needs at least one stage")
    for ndim in 2, 3:
        own = {index: stage for index, stage in enumerate(stages) if stage.takes(ndim)}
        if any(stage.when != "curved" or not index for index, stage in own.items()):
            _check_order(own)


def _check_order(stages: Mapping[int, Stage]) -> None:
    check_first(stages[min(stages)], f"stage[{min(stages)}]")
    earlier, bent = dict[str, When](), False
    for index, stage in stages.items():
        planar = stage.when not in ("always", "curved") or not all(map(is_curved, stage.models))
        if planar and bent:
            raise SpecError(
                f"stage[{index}]: a planar stage would undo the curved one before it; put it first"
            )
        if stage.name in earlier:
            raise SpecError(f"stage[{index}].name: an earlier stage is already called {stage.name!r}")
        for key, names in ("then", stage.then), ("unless", filter(None, [stage.unless])):
            for name in names:
                if name not in earlier:
                    raise SpecError(f"stage[{index}].{key}: {unknown('earlier stage', name, earlier)}")
        if earlier.get(stage.unless) == "always":
            raise SpecError(f"stage[{index}].unless: {stage.unless!r} always runs, so this stage never would")
        bent |= stage.has_curved_model
        if stage.name:
            earlier[stage.name] = stage.when
