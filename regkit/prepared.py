"""A pipeline bound to one reference: where a user's arguments become the engine's request."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeAlias, TypedDict

import attrs
from numpy.typing import ArrayLike

from regkit import parts
from regkit.cascade.run import run
from regkit.engine.curved.plan import has_curved_model
from regkit.engine.picture import Picture
from regkit.engine.request import Request
from regkit.engine.stage import Stage
from regkit.errors import SpecError
from regkit.files.read import as_image
from regkit.files.start import start_from
from regkit.geometry.limits import Limits, LimitsLike
from regkit.geometry.transform import Planar
from regkit.image import Image
from regkit.initial import InitialLike, as_initial
from regkit.options import checked, plain
from regkit.parts import Part
from regkit.protocols import Model, is_curved
from regkit.result import Result
from regkit.spec_writing import spec_of

ImageLike: TypeAlias = Image | str | os.PathLike[str] | ArrayLike
"""An array, a file's path, or what `read_image` returns."""


class Options(TypedDict, total=False):
    """What one registration can be told besides its images. `regkit.register` explains each."""

    model: Part[Model] | None
    limits: LimitsLike | None
    moving_mask: ImageLike | None
    initial: InitialLike | None
    mirror: bool
    channel_axis: int | None
    seed: int
    tolerance: float | None


def overridden(own: Limits, given: LimitsLike | None) -> Limits:
    """`own`, with the ranges in `given` in place of those of the same name."""
    return own if given is None else Limits.of({**own, **Limits.of(given)})


@attrs.frozen(eq=False)
class Prepared:
    """A pipeline that keeps its work on one reference. Get one from a pipeline's `prepare`."""

    stages: tuple[Stage, ...] = attrs.field(repr=False)
    limits: Limits
    reference: Image = attrs.field(repr=False)
    channel_axis: int | None = None
    _picture: Picture = attrs.field(
        init=False, repr=False, default=attrs.Factory(lambda self: Picture(self.reference), takes_self=True)
    )

    @classmethod
    def of(
        cls,
        stages: tuple[Stage, ...],
        limits: Limits,
        reference: ImageLike,
        mask: ImageLike | None,
        channel_axis: int | None,
    ) -> Self:
        image = as_image(reference, mask=mask, channel_axis=channel_axis, role="reference")
        return cls(stages, limits, image, channel_axis)

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[object, ...]]:
        """The caches stay behind: they are quicker to rebuild than to send."""
        return type(self), (self.stages, self.limits, self.reference, self.channel_axis)

    def register(
        self,
        moving: ImageLike,
        *,
        model: Part[Model] | None = None,
        limits: LimitsLike | None = None,
        moving_mask: ImageLike | None = None,
        initial: InitialLike | None = None,
        mirror: bool = False,
        channel_axis: int | None = None,
        seed: int = 0,
        tolerance: float | None = None,
    ) -> Result:
        """Align `moving` to the reference. The options are those of `regkit.register`."""
        channel_axis = self.channel_axis if channel_axis is None else channel_axis
        image = as_image(moving, mask=moving_mask, channel_axis=channel_axis, role="moving")
        frames = {"reference": self.reference.frame, "moving": image.frame}
        request = Request(
            limits=overridden(self.limits, limits),
            model=None if model is None else parts.build("model", model),
            initial=None if initial is None else as_initial(initial, **frames),
            placement=start_from(self.reference.frame, image.frame) if initial is None else None,
            mirror=checked(mirror, bool, "mirror"),
            seed=_seed(seed),
            tolerance=_tolerance(tolerance),
        )
        stages = _able_to_bend(self.stages) if is_curved(request.model) else self.stages
        outcome = run(stages, self._picture, Picture(image), request)
        return Result(
            transform=outcome.transform,
            verdict=outcome.verdict,
            model=parts.name_of("model", outcome.model),
            score=float(outcome.score),
            stages=tuple(outcome.records),
            describe=partial(_spec_as_run, stages, request),
            reference=self.reference,
            moving=image,
            channel_axis=channel_axis,
        )


def _able_to_bend(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    """The stages, and then the default's curved ones if they have none of their own."""
    from regkit.spec import DEFAULT, load_pipeline  # it builds on this module

    if any(stage.when == "curved" or has_curved_model(stage) for stage in stages):
        return stages
    return *stages, *(stage for stage in load_pipeline(DEFAULT).stages if stage.when == "curved")


def _seed(value: object) -> int:
    seed: int = checked(value, int, "seed")
    if seed < 0:
        raise SpecError(f"seed: expected 0 or more, not {seed}")
    return seed


def _tolerance(value: object) -> float | None:
    tolerance: float | None = None if value is None else checked(value, float, "tolerance")
    if tolerance is not None and tolerance <= 0:
        raise SpecError(f"tolerance: expected a distance in pixels above 0, not {tolerance:g}")
    return tolerance


def _spec_as_run(stages: tuple[Stage, ...], request: Request) -> dict[str, Any]:
    """The pipeline's spec, with the call's own choices in its [run] table."""
    choices = {
        "model": None if request.model is None else parts.describe("model", request.model),
        "initial": request.initial.matrix if isinstance(request.initial, Planar) else None,
        "mirror": request.mirror,
        "seed": request.seed,
        "tolerance": request.tolerance,
    }
    given = {name: plain(value) for name, value in choices.items() if value is not None}
    return {**spec_of(stages, request.limits), "run": given}
