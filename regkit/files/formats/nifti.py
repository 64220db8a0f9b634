"""NIfTI, through nibabel. x is the first voxel axis and y the second, as in ITK."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from regkit.files.formats.header import ReadOptions, slice_of_patient
from regkit.geometry.frame import Frame, Physical, PixelSize
from regkit.images.image import Image

_IN_MM = {"meter": 1e3, "mm": 1.0, "micron": 1e-3, "unknown": 1.0}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read(path: Path, request: ReadOptions) -> Image:
    volume: Any = nibabel.load(path, mmap=False)
    width, height, *rest = volume.shape
    request.check_size(height, width)
    index = request.choose(rest[::-1], "slice")[::-1]
    pixels = np.array(volume.dataobj[:, :, *index].T, order="C")
    unit = volume.header.get_xyzt_units()[0]
    x, y = (float(zoom) * _IN_MM[unit] for zoom in volume.header.get_zooms()[:2])
    size = None if unit == "unknown" and x == y == 1 else PixelSize.stated(x, y)
    physical = Physical.spaced(x, y)
    if volume.header["sform_code"] or volume.header["qform_code"]:
        lps = (_RAS_TO_LPS @ volume.affine)[:3] * _IN_MM[unit]
        physical = slice_of_patient(lps[:, :2], lps @ (0, 0, index[0] if index else 0, 1))
    frame = Frame((height, width), pixel_size=size, physical=physical)
    if names := pixels.dtype.names:
        return Image.of(structured_to_unstructured(pixels), frame, colour=True, alpha=len(names) == 4)
    return Image.of(pixels, frame)


def write(path: Path, image: Image) -> None:
    size = image.frame.pixel_size if image.frame.pixel_size and image.frame.pixel_size.unit == "mm" else None
    lps = np.eye(4)
    if size:
        lps[:2, [0, 1, 3]] = (image.frame.physical or Physical()).matrix[:2]
        lps[:2, :2] *= (size.x, size.y) / np.linalg.norm(lps[:2, :2], axis=0)
    pixels = image.pixels.reshape(image.frame.shape).T
    library: Any = nibabel
    volume = library.Nifti1Image(pixels, _RAS_TO_LPS @ lps, dtype=pixels.dtype)
    volume.header.set_xyzt_units("mm" if size else "unknown")
    volume.to_filename(path)
