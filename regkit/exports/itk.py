"""Exports to ITK and elastix, which map the reference's physical points to the moving image's."""

import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.exports.needs import frames_for, matrix_for
from regkit.files.tfm import format_tfm, spell, to_physical
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform


def _physical(tool: str, transform: Transform) -> Matrix:
    reference, moving = frames_for(tool, transform)
    back = matrix_for(tool, transform.inverse)
    matrix: Matrix = to_physical(moving) @ back @ np.linalg.inv(to_physical(reference))
    return matrix


def spacing_and_direction(frame: Frame) -> tuple[Array, Array]:
    """A grid's pixel size in ITK's space, and its axes as columns."""
    linear = to_physical(frame)[:2, :2]
    spacing = np.linalg.norm(linear, axis=0)
    return spacing, linear / spacing


def to_itk(transform: Transform) -> str:
    """The text of a `.tfm` file, for the two images as ITK reads them from their files."""
    return format_tfm(_physical("ITK", transform))


def to_elastix(transform: Transform) -> str:
    """The text of a `TransformParameters.txt` file for transformix."""
    matrix, (reference, _) = _physical("elastix", transform), frames_for("elastix", transform)
    placement, (height, width) = to_physical(reference), reference.shape
    spacing, direction = spacing_and_direction(reference)
    entries = {
        "Transform": '"AffineTransform"',
        "NumberOfParameters": 6,
        "TransformParameters": spell([*matrix[:2, :2].ravel(), *matrix[:2, 2]]),
        "CenterOfRotationPoint": "0 0",
        "InitialTransformParameterFileName": '"NoInitialTransform"',
        "HowToCombineTransforms": '"Compose"',
        "FixedImageDimension": 2,
        "MovingImageDimension": 2,
        "FixedInternalImagePixelType": '"float"',
        "MovingInternalImagePixelType": '"float"',
        "Size": f"{width} {height}",
        "Index": "0 0",
        "Spacing": spell(spacing),
        "Origin": spell(placement[:2, 2]),
        # Column by column, unlike the parameters.
        "Direction": spell(direction.ravel(order="F")),
        "UseDirectionCosines": '"true"',
        "ResampleInterpolator": '"FinalBSplineInterpolator"',
        "FinalBSplineInterpolationOrder": 1,
        "Resampler": '"DefaultResampler"',
        "DefaultPixelValue": 0,
        "ResultImageFormat": '"nii"',
        "ResultImagePixelType": '"float"',
    }
    return "".join(f"({name} {value})\n" for name, value in entries.items())
