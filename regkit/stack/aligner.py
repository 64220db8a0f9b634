"""Aligning one frame to another: quickly first, and widely only in doubt."""

import math
from collections.abc import Callable
from functools import cached_property

import attrs

from regkit.files.start import carried_over
from regkit.geometry.bspline import linear_part
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import Image
from regkit.pipeline import Method
from regkit.prepared import Prepared
from regkit.result import Result
from regkit.spec import parts
from regkit.spec.options import Options
from regkit.verdict.verdict import Verdict


def as_planar(transform: Transform) -> Planar:
    """The transform or, if it is curved, its planar part."""
    if isinstance(transform, Planar):
        return transform
    matrix = linear_part(transform, transform.moving.shape if transform.moving else (2, 2))
    return Planar(matrix, reference=transform.reference, moving=transform.moving)


def is_matched(result: Result) -> bool:
    """Whether the frame was found at all. It may have been, and still not be trusted."""
    return result.status != "failed" or math.isfinite(result.error)


@attrs.frozen
class Recipe:
    """How a stack's frames are read and aligned.

    Attributes:
        read: Gives what of a frame the fit uses.
        pipeline: It starts from a neighbour's answer.
        fallback: It is tried on frames that `pipeline` leaves in doubt.
        options: For each registration.
    """

    read: Callable[[int], Image]
    pipeline: Method
    fallback: Method | None
    options: Options

    def unreadable(self, error: Exception, start: Transform) -> Result:
        """The result for a frame that cannot be read."""
        model = self.options.model or self.pipeline.stages[0].models[0]
        return Result(
            transform=start,
            verdict=Verdict(status="failed", reason=f"The frame cannot be read: {error}."),
            model=parts.name_of("model", model),
            score=0.0,
            channel_axis=self.options.channel_axis,
        )


class Aligner:
    """Aligns frames to one image, which is prepared once. Its results hold no images."""

    def __init__(self, recipe: Recipe, reference: Image) -> None:
        self.recipe, self.reference = recipe, reference
        self._quick = recipe.pipeline.prepare(reference)

    @cached_property
    def _wide(self) -> Prepared | None:
        return None if self.recipe.fallback is None else self.recipe.fallback.prepare(self.reference)

    def quickly(self, frame: Image, start: Transform) -> Result:
        """Refine from `start`. Several threads may call this at once."""
        return self._register(self._quick, frame, start)

    def surely(self, frame: Image, start: Transform, attempt: Result | None = None) -> Result:
        """Refine from `start`, unless that `attempt` has been made, and then search widely if in doubt."""
        quick = self.quickly(frame, start) if attempt is None else attempt
        if quick.ok or self._wide is None:
            return quick
        wide = self._register(self._wide, frame, start)
        return wide if is_matched(wide) or not is_matched(quick) else quick

    def _register(self, prepared: Prepared, frame: Image, start: Transform) -> Result:
        known = start if start.moving else start.between(reference=None, moving=self.reference.frame)
        initial = carried_over(as_planar(known), frame.frame)
        result = prepared.run(frame, attrs.evolve(self.recipe.options, initial=initial))
        return attrs.evolve(result, reference=None, moving=None)
