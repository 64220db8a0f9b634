"""Aligning one frame to another: quickly first, and widely only in doubt."""

import math
from collections.abc import Callable
from functools import cached_property

import attrs

from regkit.base.wording import option
from regkit.files.start import carried_over
from regkit.geometry.bspline import linear_part
from regkit.geometry.transform import Linear, Transform, linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.images.windows import is_huge
from regkit.pipeline import Method
from regkit.prepared import Prepared
from regkit.result import Result
from regkit.spec import parts
from regkit.spec.options import Options
from regkit.stack.noise import is_featureless
from regkit.stack.planes import Levels
from regkit.verdict.verdict import Verdict

_SEARCHES = 4  # wide ones that may fail in a row


def as_linear(transform: Transform) -> Linear:
    """The transform or, if it is curved, its linear part."""
    if isinstance(transform, Linear):
        return transform
    matrix = linear_part(transform, transform.moving.shape if transform.moving else (2,) * transform.ndim)
    return linear(matrix, reference=transform.reference, moving=transform.moving)


def is_matched(result: Result) -> bool:
    """Whether the frame was found at all. It may have been, and still not be trusted."""
    return result.status != "failed" or math.isfinite(result.error)


@attrs.define
class Budget:
    """How many more wide searches may fail. Each costs as much as a hundred frames that need none.

    Attributes:
        pace: The frames after which one more may.
    """

    pace: int
    left: float = _SEARCHES

    def earn(self) -> None:
        """Count one more frame."""
        self.left = min(self.left + 1 / self.pace, _SEARCHES)

    def spend(self, result: Result) -> None:
        """Count a search. One that succeeds shows that they are worth making."""
        self.left = _SEARCHES if result.ok else self.left - 1


@attrs.frozen
class Recipe:
    """How a stack's frames are read and aligned.

    Attributes:
        read: Gives what of a frame the fit uses.
        pipeline: It starts from a neighbour's answer.
        fallback: It is tried on frames that `pipeline` leaves in doubt.
        options: For each registration.
        budget: For the `fallback`, over the whole stack.
    """

    read: Callable[[int], Image | Volume]
    pipeline: Method
    fallback: Method | None
    options: Options
    budget: Budget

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

    def __init__(self, recipe: Recipe, reference: Image | Volume) -> None:
        self.recipe, self.reference = recipe, reference

    @cached_property
    def _quick(self) -> Prepared:
        return self.recipe.pipeline.prepare(self.reference)

    @cached_property
    def _wide(self) -> Prepared | None:
        return None if self.recipe.fallback is None else self.recipe.fallback.prepare(self.reference)

    def quickly(self, frame: Image | Volume, start: Transform) -> Result:
        """Refine from `start`. Several threads may call this at once."""
        return self._register(self._quick, frame, start)

    def surely(self, frame: Image | Volume, start: Transform, attempt: Result | None = None) -> Result:
        """Refine from `start`, unless that `attempt` has been made, and then search widely if in doubt."""
        quick = self.quickly(frame, start) if attempt is None else attempt
        if quick.ok or (wide := self.widely(frame, start)) is None:
            return quick
        return wide if is_matched(wide) or not is_matched(quick) else quick

    def widely(self, frame: Image | Volume, start: Transform) -> Result | None:
        """Search, unless the budget is spent or there is nothing to find."""
        if self._wide is None or self.recipe.budget.left < 1 or any(map(is_empty, (frame, self.reference))):
            return None
        self.recipe.budget.spend(result := self._register(self._wide, frame, start))
        return result

    def blindly(self, frame: Image | Volume) -> Result | None:
        """Search from no start, so that the answer owes nothing to any other. Limits would need one."""
        if self._wide is None or self.recipe.options.limits:
            return None
        return self._register(self._wide, frame, None)

    def _register(self, prepared: Prepared, frame: Image | Volume, start: Transform | None) -> Result:
        if start and not start.moving:
            start = start.between(reference=None, moving=self.reference.frame)
        initial = start and carried_over(as_linear(start), frame.frame)
        result = prepared.run(frame, attrs.evolve(self.recipe.options, initial=initial))
        verdict = (
            result.verdict if result.ok else attrs.evolve(result.verdict, reason=_for_a_stack(result.reason))
        )
        return attrs.evolve(result, verdict=verdict, reference=None, moving=None)


def _for_a_stack(reason: str) -> str:
    """A pair's reason, without advice to use an option that a stack lacks."""
    finding, _, advice = reason.partition("; ")
    if any(option(name) in advice for name in ("initial", "mirror", "moving_mask")):
        return f"{finding}."
    return reason.replace(option("reference_mask"), option("mask"))


def is_empty(frame: Image | Volume) -> bool:
    """Whether it is blank or only noise."""
    return not is_huge(frame.frame.shape) and is_featureless(Levels.of(frame).plane(frame))
