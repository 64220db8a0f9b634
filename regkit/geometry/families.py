"""The nested families of linear maps, which the built-in models and the verdict share."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix, Points
from regkit.base.errors import SpecError
from regkit.geometry import terms
from regkit.geometry.parameters import by_names

NUDGE = 1e-7
"""The step for a parameter's derivative: small even for a tilt, which is per pixel."""

_SHIFTS, _SHIFTS_3D = ("shift_x", "shift_y"), ("shift_x", "shift_y", "shift_z")
_AFFINE = "angle", "scale_x", "scale_y", "shear_x", "shear_y", *_SHIFTS
_TURN = "angle_x", "angle_y", "angle_z"
_TERMS = {
    2: {
        "translation": _SHIFTS,
        "rigid": ("angle", *_SHIFTS),
        "similarity": ("angle", "scale", *_SHIFTS),
        "affine": _AFFINE,
        "homography": (*_AFFINE, "tilt_x", "tilt_y"),
    },
    3: {
        "translation": _SHIFTS_3D,
        "rigid": (*_TURN, *_SHIFTS_3D),
        "similarity": (*_TURN, "scale", *_SHIFTS_3D),
        "affine": (*_TURN, "scale_x", "scale_y", "scale_z", "shear_xy", "shear_xz", "shear_yz", *_SHIFTS_3D),
    },
}


@attrs.frozen
class Family:
    """The maps that some of `compose`'s terms make. It is a model, for images or for volumes.

    Attributes:
        name: "translation", "rigid", "similarity", "affine" or, for images, "homography".
        ndim: 2 or 3.
    """

    name: str
    ndim: int = 2

    def __attrs_post_init__(self) -> None:
        if self.name not in _TERMS[self.ndim]:
            raise SpecError(
                f"there is no {self.name} in {self.ndim}-D; choose from {', '.join(_TERMS[self.ndim])}"
            )

    @classmethod
    def nested(cls, ndim: int) -> "list[Family]":
        """All of them, the stiffest first."""
        return [cls(name, ndim) for name in _TERMS[ndim]]

    @property
    def parameters(self) -> tuple[str, ...]:
        return _TERMS[self.ndim][self.name]

    @property
    def freedom(self) -> int:
        """Its degrees of freedom."""
        return len(_generators(self))

    @property
    def generators(self) -> Array:
        """(freedom, ndim + 1, ndim + 1): the exponential of any sum of these is one of its maps."""
        found = _generators(self)
        return np.asarray(np.round(found / np.abs(found).max((1, 2), keepdims=True), 5))

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return terms.compose(**values) if self.ndim == 2 else terms.compose_3d(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return terms.decompose(matrix) if "scale_x" in self.parameters else terms.nearest_similarity(matrix)

    def motions(self, points: Points) -> Array:
        """(n, ndim, freedom): a basis of its small motions at the points."""
        return jacobian(np.eye(self.ndim + 1), _generators(self), standardized(points))[1].T


@cache
def _generators(family: Family) -> Array:
    declared = by_names(family.parameters)
    rest = np.array([parameter.rest for parameter in declared.values()])
    free = [parameter.free for parameter in declared.values()]
    return slopes(lambda x: family.matrix(dict(zip(declared, x.tolist(), strict=True))), rest, free)


def slopes(matrix: Callable[[Array], Matrix], at: Array, chosen: Sequence[bool] | Array) -> Array:
    """The derivatives of a matrix by the chosen entries of the vector that makes it."""
    here = matrix(at)
    nudged = [matrix(vector) for vector in at + NUDGE * np.eye(len(at))[chosen]]
    return np.asarray((np.reshape(nudged, (-1, *here.shape)) - here) / NUDGE)


def jacobian(matrix: Matrix, derivatives: Array, points: Points) -> tuple[Array, Array]:
    """Where a matrix takes points, (ndim, n), and how its derivatives move them, (parameters, ndim, n)."""
    columns = np.vstack([points.T, np.ones(len(points))])
    mapped, moves = matrix @ columns, derivatives @ columns
    places = mapped[:-1] / mapped[-1]
    return places, (moves[:, :-1] - places * moves[:, -1:]) / mapped[-1]


def standardized(points: Points) -> Points:
    """The points about their mean, in units of their spread."""
    centred = points - points.mean(0)
    return np.asarray(centred / (np.sqrt((centred * centred).mean(0).max()) + 1e-9))
