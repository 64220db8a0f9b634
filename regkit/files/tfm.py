"""ITK's text transform files. They map the reference's physical points to the moving image's."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame, Physical
from regkit.geometry.matrices import rotation, translation
from regkit.geometry.transform import Planar

SIGNATURE = "#Insight Transform File"


def _turn(radians: float) -> Array:
    return rotation(radians)[:2, :2]


# From a transform's parameters to its 2x2 part and its translation.
_KINDS: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "AffineTransform": lambda p: (p[:4].reshape(2, 2), p[4:]),
    "MatrixOffsetTransformBase": lambda p: (p[:4].reshape(2, 2), p[4:]),
    "Similarity2DTransform": lambda p: (p[0] * _turn(p[1]), p[2:]),
    "Euler2DTransform": lambda p: (_turn(p[0]), p[1:]),
    "Rigid2DTransform": lambda p: (_turn(p[0]), p[1:]),
    "TranslationTransform": lambda p: (np.eye(2), p),
    "ScaleTransform": lambda p: (np.diag(p), np.zeros(2)),
    "IdentityTransform": lambda p: (np.eye(2), np.zeros(2)),
    "CompositeTransform": lambda p: (np.eye(2), np.zeros(2)),
}


def to_physical(frame: Frame) -> Matrix:
    """From pixels to ITK's physical space."""
    return (frame.physical or Physical()).matrix


def spell(numbers: Iterable[float]) -> str:
    """Numbers with spaces between, in as many digits as give them back."""
    return " ".join(repr(float(number) + 0.0) for number in numbers)


def format_tfm(matrix: Matrix) -> str:
    """The text of an affine between physical spaces."""
    return (
        f"{SIGNATURE} V1.0\n#Transform 0\nTransform: AffineTransform_double_2_2\n"
        f"Parameters: {spell([*matrix[:2, :2].ravel(), *matrix[:2, 2]])}\nFixedParameters: 0 0\n"
    )


def parse_tfm(text: str, *, reference: Frame, moving: Frame) -> Planar:
    """The transform between two images' pixels that a linear 2-D `.tfm` stands for."""
    entries: list[dict[str, str]] = []
    for key, _, value in (line.strip().partition(":") for line in text.splitlines()):
        if key == "Transform":
            entries.append({})
        if entries:
            entries[-1][key] = value.strip()
    if not entries or (len(entries) > 1 and not entries[0]["Transform"].startswith("Composite")):
        raise InputError("an ITK file must hold one transform, or one composite of them")
    # ITK applies a composite's last transform first, as a product of matrices does.
    physical = reduce(np.matmul, map(_matrix, entries))
    back = np.linalg.inv(to_physical(moving)) @ physical @ to_physical(reference)
    return Planar(back, reference=moving, moving=reference).inverse


def _matrix(entry: dict[str, str]) -> Matrix:
    name = entry["Transform"]
    kind = name.partition("_")[0]
    if kind not in _KINDS or not name.endswith("_2_2"):
        raise InputError(f"{name} is not a linear 2-D transform; regkit reads 2-D {', '.join(_KINDS)}")
    parameters, centre = (
        np.array(entry.get(key, "").split(), float) for key in ("Parameters", "FixedParameters")
    )
    centre = centre if centre.size else np.zeros(2)
    matrix = np.eye(3)
    try:
        matrix[:2, :2], shift = _KINDS[kind](parameters)
        return translation(*(centre + shift.reshape(2))) @ matrix @ translation(*-centre)
    except (IndexError, ValueError) as error:
        raise InputError(f"its {name} has the wrong number of parameters") from error
