"""ITK's transform files, as text or as ANTs' .mat. They map the reference's points to the moving image's."""

import io
import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import homogeneous, identity, rotation, translation

SIGNATURE = "#Insight Transform File"


def _turn(radians: float) -> Array:
    return rotation(radians)[:2, :2]


def _euler(angles: Array, flags: Array) -> Array:
    """ITK turns about y, then x, then z, unless a flag says x, then y, then z."""
    x, y, z = (cv2.Rodrigues(vector)[0] for vector in np.diag(angles))
    return np.asarray(z @ y @ x if flags.any() else z @ x @ y)


def _versor(vector: Array) -> Array:
    """The rotation of the unit quaternion that has this vector part."""
    sine = math.hypot(*vector)
    return cv2.Rodrigues(vector * (2 * math.asin(min(sine, 1)) / sine if sine else 0))[0]


# From a transform's parameters, its dimension and the flags after its centre, to its linear part and shift.
_KINDS: dict[str, Callable[[Array, int, Array], tuple[Array, Array]]] = {
    **dict.fromkeys(
        ("AffineTransform", "MatrixOffsetTransformBase", "Rigid3DTransform"),
        lambda p, n, _: (p[:-n].reshape(n, n), p[-n:]),
    ),
    **dict.fromkeys(("Euler2DTransform", "Rigid2DTransform"), lambda p, *_: (_turn(p[0]), p[1:])),
    "Similarity2DTransform": lambda p, *_: (p[0] * _turn(p[1]), p[2:]),
    "Euler3DTransform": lambda p, _, flags: (_euler(p[:3], flags), p[3:]),
    "VersorRigid3DTransform": lambda p, *_: (_versor(p[:3]), p[3:]),
    "Similarity3DTransform": lambda p, *_: (p[6] * _versor(p[:3]), p[3:-1]),
    "TranslationTransform": lambda p, n, _: (np.eye(n), p),
    "ScaleTransform": lambda p, n, _: (np.diag(p), np.zeros(n)),
    **dict.fromkeys(("IdentityTransform", "CompositeTransform"), lambda _, n, __: (np.eye(n), np.zeros(n))),
}


def to_physical(frame: Frame) -> Matrix:
    """From pixels to ITK's physical space."""
    return frame.physical.matrix if frame.physical else identity(frame.ndim)


def spell(numbers: Iterable[float]) -> str:
    """Numbers with spaces between, in as many digits as give them back."""
    return " ".join(repr(float(number) + 0.0) for number in numbers)


def parameters_of(matrix: Matrix) -> Array:
    """Those of ITK's affine transform about the origin."""
    return np.append(matrix[:-1, :-1], matrix[:-1, -1])


def _affine(ndim: int) -> str:
    return f"AffineTransform_double_{ndim}_{ndim}"


def format_tfm(matrix: Matrix) -> str:
    """The text of an affine between physical spaces."""
    ndim = len(matrix) - 1
    return (
        f"{SIGNATURE} V1.0\n#Transform 0\nTransform: {_affine(ndim)}\n"
        f"Parameters: {spell(parameters_of(matrix))}\nFixedParameters:{' 0' * ndim}\n"
    )


def format_mat(matrix: Matrix) -> bytes:
    """The same in MATLAB's format, which ANTs uses."""
    from scipy.io import savemat

    file: Any = io.BytesIO()
    ndim = len(matrix) - 1
    savemat(
        file, {_affine(ndim): parameters_of(matrix), "fixed": np.zeros(ndim)}, format="4", oned_as="column"
    )
    return bytes(file.getvalue())


def is_mat(content: bytes) -> bool:
    """Whether it starts as ITK's MATLAB files do: with five integers, and the name of a transform."""
    return b"\0" in content[:20] and b"Transform" in content[20:84]


def parse_mat(content: bytes, ndim: int) -> Matrix:
    """The matrix between physical spaces that a linear `.mat` stands for."""
    from scipy.io import loadmat

    file: Any = io.BytesIO(content)
    arrays = {name: np.ravel(value).astype(float) for name, value in loadmat(file).items()}
    fixed = arrays.pop("fixed", np.empty(0))
    return _composed([(name, parameters, fixed) for name, parameters in arrays.items()], ndim)


def parse_tfm(text: str, ndim: int) -> Matrix:
    """The same for a `.tfm`."""
    entries: list[dict[str, str]] = []
    for key, _, value in (line.strip().partition(":") for line in text.splitlines()):
        if key == "Transform":
            entries.append({})
        if entries:
            entries[-1][key] = value.strip()

    def numbers(entry: dict[str, str], key: str) -> Array:
        return np.array(entry.get(key, "").split(), float)

    steps = [(e["Transform"], numbers(e, "Parameters"), numbers(e, "FixedParameters")) for e in entries]
    return _composed(steps, ndim)


def _composed(steps: list[tuple[str, Array, Array]], ndim: int) -> Matrix:
    if not steps or (len(steps) > 1 and not steps[0][0].startswith("Composite")):
        raise InputError("an ITK file must hold one transform, or one composite of them")
    if other := next((name for name, *_ in steps if not name.endswith(f"_{ndim}_{ndim}")), None):
        raise InputError(f"{other} is not a linear {ndim}-D transform")
    # ITK applies a composite's last transform first, as a product of matrices does.
    return reduce(np.matmul, (matrix_of(name.partition("_")[0], ndim, *rest) for name, *rest in steps))


def matrix_of(kind: str, ndim: int, parameters: Array, fixed: Array) -> Matrix:
    """That of one of ITK's linear transforms."""
    if kind not in _KINDS:
        known = ", ".join(name for name in _KINDS if f"{5 - ndim}D" not in name)
        raise InputError(f"{kind} is not a linear {ndim}-D transform that regkit reads; those are {known}")
    try:
        centre = fixed[:ndim].reshape(ndim) if fixed.size else np.zeros(ndim)
        linear, shift = _KINDS[kind](parameters, ndim, fixed[ndim:])
        about = homogeneous(linear) @ translation(*-centre)
        return np.asarray(translation(*(centre + shift.reshape(ndim))) @ about)
    except (IndexError, ValueError, cv2.error) as error:
        raise InputError(f"its {kind} has the wrong number of parameters") from error
