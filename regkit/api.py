"""The one call that most users need."""

from regkit.base.notices import notice
from regkit.files.initial import InitialLike
from regkit.files.read import heeds_channel_axis
from regkit.geometry.limits import LimitsLike
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.prepared import ImageLike
from regkit.protocols import Model
from regkit.result import Result
from regkit.spec.options import Options
from regkit.spec.parts import Part
from regkit.spec.reading import DEFAULT


def register(
    reference: ImageLike,
    moving: ImageLike,
    *,
    pipeline: PipelineLike = DEFAULT,
    model: Part[Model] | None = None,
    limits: LimitsLike | None = None,
    reference_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    initial: InitialLike | None = None,
    mirror: bool = False,
    channel_axis: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> Result:
    """Find the transform that takes `moving` onto `reference`, and say whether it can be trusted.

    The images may differ in size, scale, angle, contrast and sensor. No starting guess is needed.

    Both may be volumes. Then `tolerance` and shifts are in millimetres, a matrix is 4x4, and a landmark is a
    voxel's (x, y, z).

    Args:
        reference: An array, a `Volume` or a file's path, 32 px a side or more. An array whose three axes are
            all over 16 is a volume.
        moving: The same, for the image that is to be moved.
        pipeline: A preset's name, a spec file's path, or a `Pipeline` or `Cascade`.
        model: The family of the answer, such as "rigid". None leaves it to the pipeline, and the default
            one takes the simplest that fits.
        limits: Ranges for `angle` (degrees), `scale`, `scale_x`, `scale_y`, `shear_x`, `shear_y`, `shift`,
            `shift_x` and `shift_y` (pixels), counted from centres aligned or from `initial`. Equal ends fix
            one; one number means plus or minus. They replace the pipeline's own, name by name.
        reference_mask: Nonzero where the reference is to be used.
        moving_mask: Nonzero where the moving image is to be used.
        initial: Where to start: a transform, a matrix, the path of a saved transform or an ITK .tfm, or
            landmarks as `{"moving": points, "reference": points}`, each (n, 2) with rows (x, y). A pair
            `(moving_points, reference_points)` means the same. They go on guiding a `deformable` model.
        mirror: Whether the moving image may be a mirror image.
        channel_axis: Which axis of an array holds its channels, where its shape does not tell.
        seed: For optimizers that draw random numbers. The same seed gives the same answer.
        tolerance: The mean error, in reference pixels, that a result must be under to be `ok`. None is 1%
            of the image's size.

    Returns:
        The result. A pair that cannot be aligned gives one whose `ok` is False, and whose `reason` says why.

    Raises:
        RegkitError: An image, file, name or option cannot be used.
    """
    if channel_axis is not None and not any(map(heeds_channel_axis, (reference, moving))):
        notice("channel_axis is not used, as both images say themselves where their channels are")
    method = load_pipeline(pipeline)
    options = Options(
        model=model, limits=limits, initial=initial, mirror=mirror, seed=seed, tolerance=tolerance
    )
    prepared = method.prepare(reference, reference_mask=reference_mask, channel_axis=channel_axis)
    return prepared.run(moving, options, moving_mask)
