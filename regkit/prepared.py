"""A pipeline bound to one reference: where a user's images meet the cascade."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeAlias

import attrs
from numpy.typing import ArrayLike

from regkit.cascade.run import run
from regkit.engine.binning import factors_for
from regkit.engine.picture import Picture
from regkit.engine.stage import Stage
from regkit.files.initial import as_initial, landmarks_in
from regkit.files.rasters import as_raster, check_pair
from regkit.geometry.limits import Limits
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.protocols import is_curved, is_open
from regkit.result import Result
from regkit.spec import reading
from regkit.spec.options import Options
from regkit.spec.stages import Spec
from regkit.spec.writing import spec_of

ImageLike: TypeAlias = Image | Volume | str | os.PathLike[str] | ArrayLike
"""An array, a file's path, or what `read_image` or `read_volume` returns."""


@attrs.frozen(eq=False)
class Prepared:
    """A pipeline that keeps its work on one reference. Get one from a pipeline's `prepare`."""

    spec: Spec = attrs.field(repr=False)
    reference: Image | Volume = attrs.field(repr=False)
    channel_axis: int | None = None
    _picture: Picture | None = attrs.field(init=False, repr=False)

    @_picture.default
    def _kept_picture(self) -> Picture | None:
        """A large volume's is not kept, as it would take the memory that the aligned volume needs."""
        large = isinstance(self.reference, Volume) and max(factors_for(self.reference)) > 1
        return None if large else Picture(self.reference)

    @classmethod
    def of(
        cls,
        spec: Spec,
        reference: ImageLike,
        mask: ImageLike | None,
        channel_axis: int | None,
    ) -> Self:
        image = as_raster(reference, mask=mask, channel_axis=channel_axis, role="reference")
        return cls(spec, image, channel_axis)

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The pipeline's stages."""
        return self.spec.stages

    @property
    def limits(self) -> Limits:
        """The pipeline's limits."""
        return self.spec.limits

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[object, ...]]:
        """The caches stay behind: they are quicker to rebuild than to send."""
        return type(self), (self.spec, self.reference, self.channel_axis)

    def register(self, moving: ImageLike, *, moving_mask: ImageLike | None = None, **options: Any) -> Result:
        """Align `moving` to the reference. The options are those of `regkit.register`."""
        return self.run(moving, Options(**options), moving_mask)

    def run(self, moving: ImageLike, options: Options, mask: ImageLike | None = None) -> Result:
        """`register`, for options that have been checked."""
        axis = self.channel_axis if options.channel_axis is None else options.channel_axis
        image = as_raster(moving, mask=mask, channel_axis=axis, role="moving")
        check_pair(self.reference.frame, image.frame)
        frames = {"reference": self.reference.frame, "moving": image.frame}
        initial = None if options.initial is None else as_initial(options.initial, **frames)
        landmarks = landmarks_in(options.initial)
        options = attrs.evolve(options, limits=self.spec.limits | options.limits, initial=initial)
        stages = (
            _able_to_bend(self.stages, options.model, image.frame.ndim)
            if is_curved(options.model)
            else self.stages
        )
        spec = Spec(stages, options.limits, self.spec.evidence)
        outcome = run(
            spec,
            self._picture or Picture(self.reference),
            Picture(image, self.reference.frame),
            options,
            landmarks,
        )
        return Result(
            transform=outcome.transform,
            verdict=outcome.verdict,
            model=outcome.model,
            score=float(outcome.score),
            stages=tuple(outcome.records),
            describe=partial(_spec_as_run, spec, options),
            reference=self.reference,
            moving=image,
            channel_axis=axis,
        )


def _able_to_bend(stages: tuple[Stage, ...], model: object, ndim: int) -> tuple[Stage, ...]:
    """The stages, and then the default's curved ones if they have none of their own."""
    if any((stage.when == "curved" and not stage.stiffness) or stage.has_curved_model for stage in stages):
        return stages
    if is_open(model) and any(stage.stiffness and stage.takes(ndim) for stage in stages):
        return stages
    return *stages, *(stage for stage in reading.load(reading.DEFAULT).stages if stage.when == "curved")


def _spec_as_run(spec: Spec, options: Options) -> dict[str, Any]:
    return {**spec_of(spec), "run": options.run_table()}
