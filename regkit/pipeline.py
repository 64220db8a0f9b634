"""Pipelines and cascades: what to run, and how to say it as a spec."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self, Unpack

import attrs

from regkit import parts
from regkit.engine.curved.plan import has_curved_model
from regkit.engine.stage import Stage, When
from regkit.errors import SpecError, unknown
from regkit.geometry.limits import Limits, LimitsLike
from regkit.options import at, checked, mistake
from regkit.parts import Part
from regkit.prepared import ImageLike, Options, Prepared, overridden
from regkit.protocols import Decomposition, Measure, Model, Optimizer, is_curved
from regkit.result import Result
from regkit.spec_writing import spec_of, toml_of

LEAST_RESOLUTION = 8  # Fewer samples across an image leave nothing to match.

_DEFAULTS: dict[str, Any] = {field.name: field.default for field in attrs.fields(Stage)}


class Method(ABC):
    """What a `Pipeline` and a `Cascade` share."""

    __slots__ = ()

    limits: Limits

    @property
    @abstractmethod
    def stages(self) -> tuple[Stage, ...]:
        """The stages, checked and ready to run."""

    def with_limits(self, limits: LimitsLike | None) -> Self:
        """A copy in which these limits replace its own, name by name."""
        changed = copy.copy(self)
        object.__setattr__(changed, "limits", overridden(self.limits, limits))
        return changed

    def prepare(
        self,
        reference: ImageLike,
        *,
        reference_mask: ImageLike | None = None,
        channel_axis: int | None = None,
    ) -> Prepared:
        """Do the reference's share of the work once, for many moving images."""
        return Prepared.of(self.stages, self.limits, reference, reference_mask, channel_axis)

    def register(
        self,
        reference: ImageLike,
        moving: ImageLike,
        *,
        reference_mask: ImageLike | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Align `moving` to `reference`. The options are those of `regkit.register`."""
        channel_axis = options.get("channel_axis")
        prepared = self.prepare(reference, reference_mask=reference_mask, channel_axis=channel_axis)
        return prepared.register(moving, **options)

    def to_dict(self) -> dict[str, Any]:
        """The spec as plain data, with every option spelled out."""
        return spec_of(self.stages, self.limits)

    def to_toml(self) -> str:
        """The text of a spec file, which `regkit.load_pipeline` reads back."""
        return toml_of(self.to_dict())


@attrs.frozen(init=False)
class Pipeline(Method):
    """One decomposition, measure, optimizer and model.

    Each part is a registered name, a mapping such as `{"name": "mi", "bins": 16}`, or a configured instance.

    Args:
        model: One model, or several, simplest first, of which the simplest that fits is taken. A later
            stage of a cascade may leave it out, and keeps the model that it is handed.
        limits: Ranges for the transform's parameters. In a cascade, they bound this stage only.
        resolution: Samples across the smaller image. None is as fine as the images allow.
        keep: How many distinct candidates are handed on.
        overlap: The least shared area, as a share of the smaller image's.
        when: In a cascade, a "doubt" stage runs only while the answer is in doubt, and starts afresh.
            A "failure" stage does so only while it is not even trusted. A "rework" stage runs in doubt, and
            starts from the best candidates so far. A "curved" stage runs only if the result's model is
            curved, after all the planar ones.
        then: Names of earlier stages that refine a "doubt", "failure" or "rework" stage's candidates.
        name: What `then` and the result's record call this stage.
    """

    stage: Stage
    limits: Limits

    def __init__(
        self,
        decomposition: Part[Decomposition],
        measure: Part[Measure],
        optimizer: Part[Optimizer],
        model: Part[Model] | Sequence[Part[Model]] | None = None,
        *,
        limits: LimitsLike | None = None,
        resolution: int | None = None,
        keep: int = _DEFAULTS["keep"],
        overlap: float = _DEFAULTS["overlap"],
        when: When = "always",
        then: str | Sequence[str] = (),
        name: str = "",
    ) -> None:
        stage = Stage(
            decomposition=parts.build("decomposition", decomposition),
            measure=parts.build("measure", measure),
            optimizer=parts.build("optimizer", optimizer),
            models=_models(model),
            resolution=checked(resolution, int | None, "resolution"),
            keep=checked(keep, int, "keep"),
            overlap=checked(overlap, float, "overlap"),
            when=checked(when, When, "when"),
            then=checked(then, tuple[str, ...], "then"),
            name=checked(name, str, "name"),
        )
        _check_settings(stage)
        self.__attrs_init__(stage, Limits.of(limits))

    @property
    def stages(self) -> tuple[Stage, ...]:
        _check_first(self.stage, "")
        return (self.stage,)


@attrs.frozen(init=False)
class Cascade(Method):
    """Pipelines in sequence, each handing its best candidates to the next.

    Args:
        stages: Pipelines, or cascades, whose stages are taken in order. Their limits bound only them.
        limits: Ranges that the answer must keep to.
    """

    _stages: tuple[Stage, ...]
    limits: Limits

    def __init__(self, stages: Iterable[Method], *, limits: LimitsLike | None = None) -> None:
        if not isinstance(stages, Iterable) or isinstance(stages, str):
            raise SpecError("a cascade takes a list of pipelines, as in Cascade([coarse, fine])")
        flat = tuple(stage for index, method in enumerate(stages) for stage in _as_stages(method, index))
        _check_order(flat)
        self.__attrs_init__(flat, Limits.of(limits))

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._stages


def _models(model: object) -> tuple[Model, ...]:
    if isinstance(model, list | tuple):
        return tuple(parts.build("model", each, f"model[{index}]") for index, each in enumerate(model))
    return () if model is None else (parts.build("model", model),)


def _as_stages(method: object, index: int) -> list[Stage]:
    if not isinstance(method, Method):
        raise SpecError(f"stage[{index}]: expected a Pipeline or a Cascade, not {type(method).__name__}")
    stages = (method.stage,) if isinstance(method, Pipeline) else method.stages
    bounded = [attrs.evolve(stage, limits=stage.limits & method.limits) for stage in stages]
    for stage in bounded:
        if name := stage.limits.contradiction():
            raise SpecError(f"stage[{index}].limits.{name}: it shares no value with one of its own stages'")
    return bounded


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
    if stage.when == "curved" and stage.models:
        raise mistake("model", 'a "curved" stage takes the model that is asked for; leave this or `when` out')
    if has_curved_model(stage) and (len(stage.models) > 1 or stage.when != "always"):
        raise mistake("model", "a curved model bends the answer that stands, so it needs a stage of its own")


def _check_first(stage: Stage, place: str) -> None:
    if stage.when != "always":
        raise mistake(at(place, "when"), f'a first stage cannot be "{stage.when}": there is no answer yet')
    if not stage.models:
        raise mistake(place, "'model' is missing; only a later stage of a cascade may leave it out")


def _check_order(stages: Sequence[Stage]) -> None:
    if not stages:
        raise SpecError("a cascade needs at least one stage")
    _check_first(stages[0], "stage[0]")
    earlier: set[str] = set()
    for index, stage in enumerate(stages):
        planar = stage.when not in ("always", "curved") or not all(map(is_curved, stage.models))
        if planar and any(map(has_curved_model, stages[:index])):
            raise SpecError(
                f"stage[{index}]: a planar stage would undo the curved one before it; put it first"
            )
        if stage.name in earlier:
            raise SpecError(f"stage[{index}].name: an earlier stage is already called {stage.name!r}")
        for name in stage.then:
            if name not in earlier:
                raise SpecError(f"stage[{index}].then: {unknown('earlier stage', name, earlier)}")
        if stage.name:
            earlier.add(stage.name)
