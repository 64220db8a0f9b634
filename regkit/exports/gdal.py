"""Exports to GDAL: where the moving raster really lies."""

from pathlib import Path

from regkit.base.errors import InputError
from regkit.exports.needs import frames_for, matrix_for
from regkit.files.atomic import atomic_write, check_outputs
from regkit.files.faults import PathLike, reading
from regkit.files.formats import geotiff, identify, named_by
from regkit.geometry.frame import Georeference
from regkit.geometry.transform import Transform


def _corrected(transform: Transform) -> Georeference:
    reference, _ = frames_for("GDAL", transform)
    if reference.geo is None:
        raise InputError("the reference has no georeferencing, so there is none to give the moving image")
    return reference.geo.with_matrix(reference.geo.matrix @ matrix_for("GDAL", transform))


def to_gdal(transform: Transform) -> dict[str, object]:
    """The moving raster's true "geotransform", in the reference's "crs"."""
    geo = _corrected(transform)
    return {"geotransform": geo.geotransform, "crs": geo.crs}


def correct_georeferencing(
    source: PathLike, output: PathLike, transform: Transform, *, overwrite: bool = False
) -> None:
    """Copy the moving TIFF with only its georeferencing changed. Pixels, compression and tags stay."""
    check_outputs([output], inputs=[source], overwrite=overwrite)
    geo, (_, moving) = _corrected(transform), frames_for("GDAL", transform)
    if named_by(Path(output)).name != "TIFF":
        raise InputError(f"{output}: a copy of a TIFF needs a name that ends with .tif")
    with reading(source, "TIFF"):
        if identify(Path(source)).name != "TIFF":
            raise InputError("only a TIFF can have its georeferencing corrected")
        if (shape := geotiff.shape_of(Path(source))) != moving.shape:
            raise InputError(f"its shape is {shape}, but the transform is for one of shape {moving.shape}")
    with atomic_write(output, overwrite=overwrite) as draft:
        geotiff.copy_placed(Path(source), draft, geo)
