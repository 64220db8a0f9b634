"""Exports to ITK, ANTs and elastix, which map the reference's physical points to the moving image's."""

import numpy as np

from regkit.base.arrays import Array
from regkit.exports.needs import converted, frames_for
from regkit.files.foreign import ITK
from regkit.files.tfm import format_mat, format_tfm, parameters_of, spell, to_physical
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform


def spacing_and_direction(frame: Frame) -> tuple[Array, Array]:
    """A grid's pixel size in ITK's space, and its axes as columns."""
    linear = to_physical(frame)[:-1, :-1]
    spacing = np.linalg.norm(linear, axis=0)
    return spacing, linear / spacing


def to_itk(transform: Transform) -> str:
    """The text of a `.tfm` file, for the two images as ITK reads them from their files."""
    return format_tfm(converted("ITK", ITK, transform))


def to_ants(transform: Transform) -> bytes:
    """The same as the content of a `.mat` file, like the one that `antsRegistration` writes."""
    return format_mat(converted("ANTs", ITK, transform))


def to_elastix(transform: Transform, *, fill: float = 0) -> str:
    """The text of a `TransformParameters.txt` file for transformix, which pads with `fill`: -1000 for CT."""
    matrix, (reference, _) = converted("elastix", ITK, transform), frames_for("elastix", transform)
    parameters, zeros = parameters_of(matrix), " ".join("0" * transform.ndim)
    spacing, direction = spacing_and_direction(reference)
    entries = {
        "Transform": '"AffineTransform"',
        "NumberOfParameters": len(parameters),
        "TransformParameters": spell(parameters),
        "CenterOfRotationPoint": zeros,
        "InitialTransformParameterFileName": '"NoInitialTransform"',
        "HowToCombineTransforms": '"Compose"',
        "FixedImageDimension": transform.ndim,
        "MovingImageDimension": transform.ndim,
        "FixedInternalImagePixelType": '"float"',
        "MovingInternalImagePixelType": '"float"',
        "Size": " ".join(map(str, reference.shape[::-1])),
        "Index": zeros,
        "Spacing": spell(spacing),
        "Origin": spell(to_physical(reference)[:-1, -1]),
        # Column by column, unlike the parameters.
        "Direction": spell(direction.ravel(order="F")),
        "UseDirectionCosines": '"true"',
        "ResampleInterpolator": '"FinalBSplineInterpolator"',
        "FinalBSplineInterpolationOrder": 1,
        "Resampler": '"DefaultResampler"',
        "DefaultPixelValue": f"{fill:g}",
        "ResultImageFormat": '"nii"',
        "ResultImagePixelType": '"float"',
    }
    return "".join(f"({name} {value})\n" for name, value in entries.items())
