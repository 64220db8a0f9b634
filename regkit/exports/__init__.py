"""A transform in other tools' conventions."""

from regkit.exports.arrays import to_napari, to_opencv, to_scipy, to_skimage
from regkit.exports.field import jacobian_determinant, to_field, write_field
from regkit.exports.gdal import correct_georeferencing, to_gdal
from regkit.exports.ground import TiePoints, correction, tie_points
from regkit.exports.itk import to_ants, to_elastix, to_itk
from regkit.exports.lens import to_lens
from regkit.exports.matrices import to_fsl, to_ras

__all__ = [
    "TiePoints",
    "correct_georeferencing",
    "correction",
    "jacobian_determinant",
    "tie_points",
    "to_ants",
    "to_elastix",
    "to_field",
    "to_fsl",
    "to_gdal",
    "to_itk",
    "to_lens",
    "to_napari",
    "to_opencv",
    "to_ras",
    "to_scipy",
    "to_skimage",
    "write_field",
]
