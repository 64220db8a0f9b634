"""Analyze 7.5, NIfTI's forerunner, whose header does not say which side is the patient's left."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from regkit.base.errors import InputError
from regkit.files.stores import MARK, container, mark_of

_SIDES = {"radiological": 1, "neurological": -1}  # nibabel takes every such file for radiological
_ALIGNED = 2  # NIfTI's code for a space that need not be the scanner's


def as_nifti(file: Any, path: Path) -> Any:
    """nibabel's Analyze image as a NIfTI one, placed by SPM's .mat or else by the mark after its name."""
    mark, name, placed = mark_of(path), container(path).name, _is_placed(container(path).with_suffix(".mat"))
    if placed and mark:
        raise InputError(f"its .mat file says which side is left, so leave out {MARK}{mark}")
    if not placed and ord(file.header["orient"].item() or b"\0") not in (0, ord("0")):
        raise InputError("Analyze slices that are not plain axial ones cannot be placed; convert it to NIfTI")
    if not placed and mark not in _SIDES:
        raise InputError(
            f"an Analyze header does not say which side is left; name it {name}{MARK}radiological if its "
            f"rows run from the patient's right to left, as is usual, or else {name}{MARK}neurological"
        )
    kind: Any = nibabel.Nifti1Image
    image = kind(file.dataobj, None, file.header)
    affine = np.diag([_SIDES.get(mark, 1), 1, 1, 1]) @ file.affine
    image.set_sform(affine, _ALIGNED)
    image.set_qform(affine, _ALIGNED)
    image.header.set_xyzt_units("mm")
    return image


def _is_placed(sidecar: Path) -> bool:
    """SPM99's matrix `M` leaves the side to the site's settings, and later versions add `mat`."""
    from scipy.io import whosmat

    return (
        sidecar.is_file() and sidecar.stat().st_size > 0 and "mat" in (name for name, *_ in whosmat(sidecar))
    )
