"""The library's call for a stack."""

import math

import attrs

from regkit.base.checking import NONE, checked
from regkit.base.errors import InputError
from regkit.base.threads import limited
from regkit.geometry.limits import LimitsLike
from regkit.images.image import Channel
from regkit.pipeline import Method, PipelineLike, load_pipeline
from regkit.prepared import ImageLike
from regkit.protocols import Model, is_open
from regkit.spec.options import Options
from regkit.spec.parts import Part
from regkit.spec.reading import DEFAULT
from regkit.stack.aligner import Budget, Recipe
from regkit.stack.frames import reader
from regkit.stack.means import means_of
from regkit.stack.rebasing import held_to
from regkit.stack.references import Reference, align
from regkit.stack.result import StackResult
from regkit.stack.sources import StackLike, frame_channel_axis, open_stack
from regkit.stack.survey import Survey, survey
from regkit.stack.volumes import has_volumes

MOVIES, BENDING, OTHERS = "motion", "sway", "drift"
"""The presets for frames that a survey can lay on each other, for those if they bend, and for any others."""

# Frames for each wide search that fails: in a movie, any other stack, and a run of sections.
_PACES = 50, 8, 1
_SMALL = 100**2  # pixels; the usual tolerance would flag a smaller frame for an error of less than one


def register_stack(
    frames: StackLike,
    *,
    reference: Reference = "auto",
    model: Part[Model] | None = None,
    channel: Channel | None = None,
    mask: ImageLike | None = None,
    pipeline: PipelineLike | None = None,
    fallback: PipelineLike | None = DEFAULT,
    limits: LimitsLike | None = None,
    axis: str | None = None,
    flatten: bool = False,
    channel_axis: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> StackResult:
    """Align the frames of a time-lapse or a volume. Only a few are in memory at once.

    Args:
        frames: A file, a folder or a pattern; an array with its frames first, which may be mapped or lazy;
            or any iterable of images or of volumes.
        reference: What each frame is compared with: the "first" good frame; a frame's number, from 0; a
            "template", the mean of many other frames, for a noisy scene; or the "previous" few, for one that
            changes, as sections do. "auto" chooses among them. Unless it is a number, the transforms lead
            to the first good frame.
        model: The answers' family. None leaves it to `pipeline`, and the default ones' is "rigid".
            "deformable" follows slight bends, such as a brain's.
        channel: The one channel to fit on, by its name or its number from 0. By default it is their mean.
        mask: Nonzero where every frame is to be used.
        pipeline: What refines a neighbour's answer: a preset's name, a spec's path or a pipeline. None is
            "motion" for frames that a shift lays on each other, "sway" if they bend, and else "drift".
        fallback: What searches widely for a frame that is left in doubt, until too many such searches have
            failed. None flags such a frame at once.
        limits: Ranges as in `regkit.register`, counted from the neighbour's answer.
        axis: The letter of the axis that holds the frames: by default T, or else the first. "file" makes
            each of several files one frame, whose pages are its planes.
        flatten: Whether frames that are volumes are fitted by the mean of their planes, and moved in x and
            y only, as thin ones always are.
        channel_axis: Whether an array's channels come first (0) or last (-1), where its shape does not tell.
        seed: For optimizers that draw random numbers.
        tolerance: The mean error, in pixels or a volume's millimetres, that a frame must be under. None is as
            in `regkit.register`, but for a movie at least a pixel, for each match on the way to the
            anchor; those add up as the errors do.

    Returns:
        A sequence of results, one for each frame. A bad frame's is not `ok`, and if no match was found for
        it, has a neighbour's transform.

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
        flatten=flatten,
    )


def align_stack(
    frames: StackLike,
    options: Options,
    *,
    reference: Reference,
    channel: Channel | None,
    mask: ImageLike | None,
    pipeline: PipelineLike | None,
    fallback: PipelineLike | None,
    axis: str | None,
    flatten: bool,
) -> StackResult:
    """`register_stack`, for options that have been checked."""
    reference = checked(reference, Reference, "reference")
    method = None if pipeline is None else load_pipeline(pipeline)
    wider = None if fallback is None or fallback == NONE else load_pipeline(fallback)
    channel_axis = options.channel_axis
    options = attrs.evolve(options, channel_axis=frame_channel_axis(channel_axis))
    # BLAS's threads spin while they wait, on the cores that other frames need.
    with open_stack(frames, axis=axis, channel_axis=channel_axis) as stack, limited(1, blas_only=True):
        if not isinstance(reference, str) and not -len(stack) <= reference < len(stack):
            raise InputError(f"reference: there is no frame {reference}; choose from 0 to {len(stack) - 1}")
        deep = not checked(flatten, bool, "flatten") and has_volumes(stack)
        read = reader(stack, channel, mask, deep=deep)
        seen = survey(read, len(stack))
        recipe, stepwise = (
            _recipe(seen, method, wider, options, 2 + deep, stepwise=each) for each in (False, True)
        )
        anchor, results = align(recipe, stepwise, seen, reference, len(stack))
        results = [held_to(result, options.tolerance, anchor) for result in results]
        results = seen.doubt.cast_on(results, anchor) if seen.doubt else results
        means = means_of(read, results, results[anchor].transform.reference or stack.sample.frame)
    return StackResult(tuple(results), anchor, means=means, axis=axis, channel_axis=channel_axis)


def _recipe(
    seen: Survey, method: Method | None, wider: Method | None, options: Options, ndim: int, *, stepwise: bool
) -> Recipe:
    is_movie = seen.are_alike if stepwise else bool(seen.poses)
    preset = (BENDING if ndim == 2 and is_open(options.model) else MOVIES) if is_movie else OTHERS
    method = method or load_pipeline(preset)
    # The fallback must answer in the same family as the pipeline.
    named = (stage.models[-1] for stage in reversed(method.stages) if stage.models and stage.takes(ndim))
    if is_movie and ndim == 2 and seen.frame and math.prod(seen.frame.shape) < _SMALL:
        options = attrs.evolve(options, tolerance=options.tolerance or 1.0)
    budget = Budget(_PACES[0] if is_movie else _PACES[1 + stepwise])
    return Recipe(
        seen.read, method, wider, attrs.evolve(options, model=options.model or next(named, None)), budget
    )
