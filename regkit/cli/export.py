"""`regkit export`: a saved transform in another tool's convention."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from cyclopts import Parameter

from regkit import exports
from regkit.base.checking import plain
from regkit.base.errors import InputError
from regkit.cli.apply import trusted
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED
from regkit.files.atomic import atomic_write, check_outputs, write_text
from regkit.files.faults import reading
from regkit.files.rasters import write_raster
from regkit.files.saved import load_record
from regkit.geometry.transform import Transform
from regkit.job.transforms import open_transform
from regkit.verdict.verdict import Tiles
from regkit.warping import at_resolution


def export(
    transform: Path,
    /,
    *,
    to: Literal[
        "opencv",
        "skimage",
        "scipy",
        "napari",
        "itk",
        "ants",
        "elastix",
        "fsl",
        "ras",
        "gdal",
        "field",
        "jacobian",
        "lens",
        "tie-points",
        "gcps",
    ],
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    reference: Path | None = None,
    moving: Path | None = None,
    inverse: bool = False,
    scale: float | None = None,
    force: bool = False,
    overwrite: bool = False,
) -> int:
    """Write a saved transform in another tool's convention.

    Args:
        transform: A file written by `regkit register --transform`, or another tool's transform or
            displacement field.
        to: The tool. ITK gets a .tfm, ANTs a .mat, elastix a parameter file, and Python's libraries their
            arguments as JSON. "fsl" is FLIRT's matrix, and "ras" the one that NiftyReg and greedy take.
            "field" is a displacement field for ITK or ANTs, as .mha, .nii.gz or .nrrd, which holds a curved
            transform too. "jacobian" is an image of its determinant, and "lens" a radial model's terms.
            "tie-points" are the matched tiles as GeoJSON, and "gcps" the same for gdal_translate --optfile.
        output: The file to write. Without it, the export is printed.
        reference: For another tool's transform, the image whose grid it maps to.
        moving: Likewise, the image that it moves.
        inverse: Export the way back, from the reference to the moving image.
        scale: Export for copies of the images that are this many times larger.
        force: Export the transform even though its registration was not trusted.
        overwrite: Replace the output if it exists.
    """
    check_outputs([output], inputs=[transform, *filter(None, [reference, moving])], overwrite=overwrite)
    if to == "itk" and output and output.suffix not in (".tfm", ".txt"):
        raise InputError(f"{output}: ITK reads this format only from a name that ends with .tfm or .txt")
    if to == "ants" and not (output and output.suffix == ".mat"):
        raise InputError("ANTs' format is binary, and is known by its name; give one such as -o affine.mat")
    if to in ("field", "jacobian") and not output:
        what = "a displacement field" if to == "field" else "an image"
        raise InputError(f"{what} cannot be printed; name a file, as in -o {to}.mha")
    if to in ("tie-points", "gcps") and (inverse or scale is not None):
        raise InputError(f"{'--inverse' if inverse else '--scale'} does not apply to tie points")
    if not (force or trusted(transform, output)):
        return NOT_TRUSTED
    mapping = open_transform(transform, reference, moving, inverse=inverse)
    mapping = mapping if scale is None else at_resolution(mapping, scale)
    if to == "field" and output:
        exports.write_field(output, mapping, overwrite=overwrite)
        return ALIGNED
    if to == "jacobian" and output:
        write_raster(output, exports.jacobian_determinant(mapping), overwrite=overwrite, labels=False)
        return ALIGNED
    if to == "ants" and output:
        with atomic_write(output, overwrite=overwrite) as draft:
            draft.write_bytes(exports.to_ants(mapping))
        return ALIGNED
    if to in ("tie-points", "gcps"):
        points = _tie_points(transform, mapping)
        exported: object = points.to_gdal_options() if to == "gcps" else points.to_geojson()
    elif to == "elastix":
        fill = load_record(transform).get("background", {}).get("reference" if inverse else "moving", 0)
        exported = exports.to_elastix(mapping, fill=fill)
    else:
        convert: Callable[[Transform], object] = getattr(exports, f"to_{to}")
        exported = convert(mapping)
    text = exported if isinstance(exported, str) else json.dumps(plain(exported)) + "\n"
    if output:
        write_text(output, text, overwrite=overwrite)
    else:
        print(text, end="")
    return ALIGNED


def _tie_points(path: Path, mapping: Transform) -> exports.TiePoints:
    saved = load_record(path).get("tiles")
    with reading(path, "a saved transform"):
        if saved is None and mapping.reference and mapping.reference.geo and mapping.reference.geo.crs:
            raise InputError("it holds no tiles; register the pair again to save them")
        tiles = (
            Tiles()
            if saved is None
            else Tiles(np.array(saved["centres"]), np.array(saved["offsets"]), np.array(saved["agree"]))
        )
        return exports.tie_points(mapping, tiles)
