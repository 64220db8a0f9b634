"""The library's call for a stack."""

from typing import Literal, TypeAlias

import attrs

from regkit.base.checking import NONE, checked
from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.base.threads import limited
from regkit.files.read import as_image
from regkit.geometry.limits import LimitsLike
from regkit.geometry.transform import Planar
from regkit.images.image import Channel, Image
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.prepared import ImageLike
from regkit.protocols import Model
from regkit.result import Result
from regkit.spec.options import Options
from regkit.spec.parts import Part
from regkit.spec.reading import DEFAULT
from regkit.stack import template, tracking
from regkit.stack.aligner import Aligner, Recipe, is_matched
from regkit.stack.frames import fitted
from regkit.stack.result import StackResult
from regkit.stack.sources import StackLike, frame_channel_axis, open_stack

Reference: TypeAlias = Literal["first", "previous", "template"] | int

PIPELINE = "drift"


def register_stack(
    frames: StackLike,
    *,
    reference: Reference = "first",
    model: Part[Model] | None = None,
    channel: Channel | None = None,
    mask: ImageLike | None = None,
    pipeline: PipelineLike = PIPELINE,
    fallback: PipelineLike | None = DEFAULT,
    limits: LimitsLike | None = None,
    axis: str | None = None,
    channel_axis: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> StackResult:
    """Align the frames of a time-lapse or a volume. Only a few are in memory at once.

    Args:
        frames: A file, a folder or a pattern; an array with its frames first, which may be mapped or lazy;
            or any iterable of images.
        reference: What each frame is compared with: the "first" good frame; a frame's number, from 0; the
            "previous" good frame, for a scene that changes; or a "template", the mean of many frames, for
            a noisy one. Unless it is a number, the transforms lead to the first good frame.
        model: The answers' family. None leaves it to `pipeline`, and the default one's is "rigid".
        channel: The one channel to fit on, by its name or its number from 0. By default it is their mean.
        mask: Nonzero where every frame is to be used.
        pipeline: What refines a neighbour's answer: a preset's name, a spec's path or a pipeline.
        fallback: What searches widely for a frame that is left in doubt. None flags such a frame at once.
        limits: Ranges as in `regkit.register`, counted from the neighbour's answer.
        axis: The letter of the axis that holds the frames: by default T, or else the first. "file" makes
            each of several files one frame, whose pages are its planes.
        channel_axis: Whether an array's channels come first (0) or last (-1), where its shape does not tell.
        seed: For optimizers that draw random numbers.
        tolerance: The misfit, in pixels, past which the model counts as too stiff.

    Returns:
        A sequence of results, one for each frame. A bad frame's is not `ok`, and has a neighbour's transform.

    Raises:
        RegkitError: The stack or an option cannot be used.
    """
    options = Options(model=model, limits=limits, seed=seed, tolerance=tolerance, channel_axis=channel_axis)
    return align_stack(
        frames,
        options,
        reference=reference,
        channel=channel,
        mask=mask,
        pipeline=pipeline,
        fallback=fallback,
        axis=axis,
    )


def align_stack(
    frames: StackLike,
    options: Options,
    *,
    reference: Reference,
    channel: Channel | None,
    mask: ImageLike | None,
    pipeline: PipelineLike,
    fallback: PipelineLike | None,
    axis: str | None,
) -> StackResult:
    """`register_stack`, for options that have been checked."""
    reference, method = checked(reference, Reference, "reference"), load_pipeline(pipeline)
    wider = None if fallback is None or fallback == NONE else load_pipeline(fallback)
    # The fallback must answer in the same family as the pipeline.
    model = options.model or next(
        stage.models[-1] for stage in reversed(method.stages) if stage.models and stage.takes(2)
    )
    channel_axis = options.channel_axis
    options = attrs.evolve(options, model=model, channel_axis=frame_channel_axis(channel_axis))
    chosen = None if mask is None else as_image(mask, role="mask")
    # BLAS's threads spin while they wait, on the cores that other frames need.
    with open_stack(frames, axis=axis, channel_axis=channel_axis) as stack, limited(1, blas_only=True):
        # Met now, a wrong channel or mask is an error. Met later, it would flag every frame.
        sample = attrs.evolve(stack.sample, metadata=stack.metadata)
        number = None if channel is None else sample.channel_number(channel)
        as_image(sample, mask=chosen, role="the")

        def read(index: int) -> Image:
            return as_image(fitted(stack, index, number), mask=chosen, role="the")

        recipe = Recipe(read, method, wider, options)
        anchor = _anchor(recipe, reference, len(stack))
        results = tuple(_align(recipe, reference, anchor, len(stack)))
    return StackResult(results, anchor, axis=axis, channel_axis=channel_axis)


def _anchor(recipe: Recipe, reference: Reference, count: int) -> int:
    """The frame that all transforms lead to."""
    if isinstance(reference, str):
        return tracking.first_good(recipe, count)
    if not -count <= reference < count:
        raise InputError(f"reference: there is no frame {reference}; choose from 0 to {count - 1}")
    return reference % count


def _align(recipe: Recipe, reference: Reference, anchor: int, count: int) -> list[Result]:
    image = recipe.read(anchor)
    aligner, later, earlier = Aligner(recipe, image), range(anchor + 1, count), range(anchor - 1, -1, -1)
    if reference == "template":
        aligner = template.refined(aligner, later)
    own = aligner.quickly(image, Planar())
    walk = tracking.chain if reference == "previous" else tracking.follow
    results: dict[int, Result] = {}
    for indices in (later, earlier):
        results |= zip(track("frames", indices), walk(aligner, indices), strict=True)
    if reference == "template" and is_matched(own):
        back = own.transform.inverse
        results = {index: tracking.rebased(result, back, own.error) for index, result in results.items()}
    results[anchor] = attrs.evolve(own, transform=Planar(reference=image.frame, moving=image.frame))
    return [results[index] for index in range(count)]
