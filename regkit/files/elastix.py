"""Reading elastix's TransformParameters files. Its transforms are ITK's, under other names."""

import re
from pathlib import Path, PureWindowsPath

import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.errors import InputError
from regkit.files.tfm import matrix_of

_ENTRY = re.compile(r"^[ \t]*\((\w+)[ \t]+([^\n]*?)\)[ \t\r]*(?://.*)?$", re.MULTILINE)
_LONGEST_CHAIN = 32


def is_elastix(text: str) -> bool:
    return "Transform" in _entries(text)


def parse_elastix(path: Path, ndim: int, depth: int = 0) -> Matrix:
    """The matrix from the reference's physical points to the moving image's, through any earlier files."""
    entries = _entries(path.read_text(encoding="utf-8-sig"))
    if entries.get("FixedImageDimension", str(ndim)) != str(ndim):
        raise InputError(f"this transform is between {'volumes' if ndim == 2 else 'images'}")
    if entries.get("UseDirectionCosines") == "false":
        raise InputError("it was found with UseDirectionCosines false, so it is not in the images' space")
    kind = re.sub("^(Euler|Similarity)(?=Transform)", rf"\g<1>{ndim}D", entries["Transform"])
    parameters = entries.get("TransformParameters", entries.get("ITKTransformParameters", "")).split()
    fixed = entries.get("CenterOfRotationPoint", entries.get("ITKTransformFixedParameters", "")).split()
    fixed += ["1"] * (entries.get("ComputeZYX") == "true")
    matrix = matrix_of(kind, ndim, np.array(parameters, float), np.array(fixed, float))
    earlier = entries.get("InitialTransformParameterFileName") or entries.get(
        "InitialTransformParametersFileName"
    )
    if earlier in (None, "NoInitialTransform"):
        return matrix
    if depth == _LONGEST_CHAIN:
        raise InputError("its initial transforms lead on without end")
    first = parse_elastix(_found(str(earlier), path), ndim, depth + 1)
    return (
        matrix + first - np.eye(ndim + 1)
        if entries.get("HowToCombineTransforms") == "Add"
        else matrix @ first
    )


def _entries(text: str) -> dict[str, str]:
    return {name: value.strip().strip('"') for name, value in _ENTRY.findall(text)}


def _found(name: str, beside: Path) -> Path:
    """elastix writes a path from where it ran, and its results are often moved."""
    places = beside.parent / name, Path(name), beside.parent / PureWindowsPath(name).name
    if found := next((place for place in places if place.is_file() and not place.samefile(beside)), None):
        return found
    raise InputError(f"its initial transform, {name}, is not there")
