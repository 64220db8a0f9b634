"""Pipelines and cascades: what to run, and how to say it as a spec."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias, cast

import attrs

from regkit.base.errors import SpecError
from regkit.engine.problem import Optimizer
from regkit.engine.stage import Only, Stage, When
from regkit.geometry.limits import Limits, LimitsLike
from regkit.prepared import ImageLike, Prepared
from regkit.protocols import Decomposition, Measure, Model
from regkit.result import Result
from regkit.spec import reading
from regkit.spec.parts import Part
from regkit.spec.stages import Spec, bounded, check_first, check_order, evidence_of, stage_of
from regkit.spec.writing import spec_of, toml_of
from regkit.verdict.findings import Evidence

_DEFAULTS: dict[str, Any] = {field.name: field.default for field in attrs.fields(Stage)}


class Method(ABC):
    """What a `Pipeline` and a `Cascade` share."""

    __slots__ = ()

    limits: Limits
    evidence: tuple[Evidence, ...]

    @property
    @abstractmethod
    def stages(self) -> tuple[Stage, ...]:
        """The stages, checked and ready to run."""

    @property
    def spec(self) -> Spec:
        """All that it says, as the cascade takes it."""
        return Spec(self.stages, self.limits, self.evidence)

    def with_limits(self, limits: LimitsLike | None) -> Self:
        """A copy in which these limits replace its own, name by name."""
        changed = copy.copy(self)
        object.__setattr__(changed, "limits", self.limits | Limits.of(limits))
        return changed

    def prepare(
        self,
        reference: ImageLike,
        *,
        reference_mask: ImageLike | None = None,
        channel_axis: int | None = None,
    ) -> Prepared:
        """Do the reference's share of the work once, for many moving images."""
        return Prepared.of(self.spec, reference, reference_mask, channel_axis)

    def register(
        self,
        reference: ImageLike,
        moving: ImageLike,
        *,
        reference_mask: ImageLike | None = None,
        **options: Any,
    ) -> Result:
        """Align `moving` to `reference`. The options are those of `regkit.register`."""
        channel_axis = options.get("channel_axis")
        prepared = self.prepare(reference, reference_mask=reference_mask, channel_axis=channel_axis)
        return prepared.register(moving, **options)

    def to_dict(self) -> dict[str, Any]:
        """The spec as plain data, with every option spelled out."""
        return spec_of(self.spec)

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
        unless: The name of an earlier stage that takes such a stage's place, for the images that it suits.
        needs: Such a stage is left out if the result's model is stiffer than this one.
        to_scale: Whether it keeps the scale that the images' pixel sizes give, if both state theirs.
        only: In a cascade, "images" or "volumes", if the stage is not for both.
        stiffness: Makes a "curved" stage one for slight bends, as in a movie: one fit, at least this stiff.
        name: What `then` and the result's record call this stage.
        evidence: What judges the answer, whatever found it. None is the built-in kinds.
    """

    stage: Stage
    limits: Limits
    evidence: tuple[Evidence, ...]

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
        unless: str = "",
        needs: Part[Model] | None = None,
        to_scale: bool = False,
        only: Only | None = None,
        stiffness: float | None = None,
        name: str = "",
        evidence: Sequence[Part[Evidence]] | None = None,
    ) -> None:
        settings: dict[str, Any] = {
            "resolution": resolution,
            "keep": keep,
            "overlap": overlap,
            "when": when,
            "then": then,
            "unless": unless,
            "needs": needs,
            "to_scale": to_scale,
            "only": only,
            "stiffness": stiffness,
        }
        stage = stage_of(decomposition, measure, optimizer, model, name=name, **settings)
        self.__attrs_init__(stage, Limits.of(limits), evidence_of(evidence))

    @property
    def stages(self) -> tuple[Stage, ...]:
        check_first(self.stage, "")
        return (self.stage,)


@attrs.frozen(init=False)
class Cascade(Method):
    """Pipelines in sequence, each handing its best candidates to the next.

    Args:
        stages: Pipelines, or cascades, whose stages are taken in order. Their limits bound only them.
        limits: Ranges that the answer must keep to.
        evidence: What judges the answer. None is all that the pipelines name.
    """

    _stages: tuple[Stage, ...]
    limits: Limits
    evidence: tuple[Evidence, ...]

    def __init__(
        self,
        stages: Iterable[Method],
        *,
        limits: LimitsLike | None = None,
        evidence: Sequence[Part[Evidence]] | None = None,
    ) -> None:
        if not isinstance(stages, Iterable) or isinstance(stages, str):
            raise SpecError("a cascade takes a list of pipelines, as in Cascade([coarse, fine])")
        methods = list(stages)
        flat = tuple(stage for index, method in enumerate(methods) for stage in _as_stages(method, index))
        check_order(flat)
        named = [each for method in methods for each in method.evidence]
        named = [each for index, each in enumerate(named) if each not in named[:index]]
        self.__attrs_init__(flat, Limits.of(limits), evidence_of(named if evidence is None else evidence))

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._stages


PipelineLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Method
"""A preset's name, a spec file's path, a spec as data, or a pipeline."""


def load_pipeline(source: PipelineLike) -> Method:
    """The pipeline that a preset's name, a spec file's path, or a spec as a dict stands for.

    Text is a path if it has a dot or a folder in it. A spec's `[run]` table is left to `regkit run`.
    """
    if isinstance(source, Method):
        return source
    spec = reading.load(source)
    kind, content = (Pipeline, spec.stages[0]) if spec.is_one_stage else (Cascade, spec.stages)
    method: Any = object.__new__(kind)  # the stages are built and checked already
    method.__attrs_init__(content, spec.limits, spec.evidence)
    return cast(Method, method)


def _as_stages(method: object, index: int) -> list[Stage]:
    if not isinstance(method, Method):
        raise SpecError(f"stage[{index}]: expected a Pipeline or a Cascade, not {type(method).__name__}")
    stages = (method.stage,) if isinstance(method, Pipeline) else method.stages
    return bounded(stages, method.limits, f"stage[{index}]")
