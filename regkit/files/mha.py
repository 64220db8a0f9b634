"""Writing a MetaImage a part at a time, where ITK would first copy all of it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from regkit.base.arrays import Array, Matrix, Shape
from regkit.files.tfm import spell

_SIGNED = {"i1": "CHAR", "i2": "SHORT", "i4": "INT", "i8": "LONG_LONG"}
_TYPES = {
    **_SIGNED,
    **{f"u{code[1]}": f"U{name}" for code, name in _SIGNED.items()},
    "f4": "FLOAT",
    "f8": "DOUBLE",
}


def write_mha(
    path: Path,
    shape: Shape,
    dtype: np.dtype,
    affine: Matrix,
    parts: Iterable[Array],
    fields: Mapping[str, str],
) -> None:
    """Write an array of this shape, whose channels come last, from its parts along the first axis."""
    ndim, steps = len(affine) - 1, affine[:-1, :-1]
    spacing = np.linalg.norm(steps, axis=0)
    header = {
        "ObjectType": "Image",
        "NDims": ndim,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "TransformMatrix": spell((steps / spacing).ravel(order="F")),
        "Offset": spell(affine[:-1, -1]),
        "ElementSpacing": spell(spacing),
        **fields,
        "DimSize": " ".join(map(str, shape[:ndim][::-1])),
        "ElementNumberOfChannels": (*shape, 1)[ndim],
        "ElementType": f"MET_{_TYPES[dtype.str[1:]]}",
        "ElementDataFile": "LOCAL",
    }
    with path.open("wb") as file:
        text = "".join(f"{name} = {value}\n" for name, value in header.items())
        file.write(text.encode(errors="surrogateescape"))
        for part in parts:
            file.write(part.astype(dtype.newbyteorder("<"), copy=False).tobytes())
