"""Places in space that one affine in the plane cannot give: on the sky, in a patient, or by control points.

A frame holds them, so that an aligned image can be written where its reference lies.
"""

from collections.abc import Iterable, Mapping
from typing import Self, SupportsFloat

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.geometry.matrices import project, translation


def number(value: SupportsFloat) -> float:
    """`float`, as a converter: attrs takes 4 ms to read the signature of a built-in."""
    return float(value)


def floats(value: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, value))


def _integers(value: Iterable[int]) -> tuple[int, ...]:
    return tuple(map(int, value))


def _rows(value: Iterable[Iterable[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(floats, value))


def _pairs(value: Mapping[str, str] | Iterable[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    return tuple(dict(value).items())


def _is_unturned(matrix: Matrix) -> bool:
    return bool(matrix[0, 1] == matrix[1, 0] == 0)


@attrs.frozen
class Sky:
    """A FITS world coordinate system, or WCS.

    Attributes:
        cards: The header's cards that place its first two axes, as their text.
        origin: Where this grid's first pixel lies among the pixels that the cards count, from 0.
        step: How many of those one of this grid's spans, along x and y.
        tabled: Whether its file has tables of distortion too, which the cards do not hold.
    """

    cards: str = attrs.field(repr=False)
    origin: tuple[float, ...] = attrs.field(default=(0.0, 0.0), converter=floats)
    step: tuple[float, ...] = attrs.field(default=(1.0, 1.0), converter=floats)
    tabled: bool = False

    def regridded(self, to_old: Matrix) -> Self | None:
        """The same sky under a shifted or resized grid. A turned one would need another solution."""
        if not _is_unturned(to_old):
            return None
        origin = self.origin + to_old[:2, 2] * self.step
        return attrs.evolve(self, origin=origin, step=to_old.diagonal()[:2] * self.step)


@attrs.frozen
class Anatomy:
    """Where a slice or a volume lies in a patient or an atlas.

    Attributes:
        affine: Three rows of four, from (x, y, slice, 1) to millimetres, LPS. An image is slice 0.
        qform: The same by a NIfTI's qform, if its sform says otherwise.
        codes: NIfTI's codes for the spaces of the sform and the qform: 1 is the scanner's, and 4 is MNI's.
        unit: The unit in which a NIfTI states it.
        frame_of_reference: DICOM's identifier of the space.
    """

    affine: tuple[float, ...] = attrs.field(converter=floats)
    qform: tuple[float, ...] = attrs.field(default=(), converter=floats)
    codes: tuple[int, ...] = attrs.field(default=(1, 1), converter=_integers)
    unit: str = "mm"
    frame_of_reference: str = ""

    @property
    def matrix(self) -> Array:
        """`affine`, as 4x4."""
        return _square(self.affine)

    @property
    def qform_matrix(self) -> Array:
        return _square(self.qform or self.affine)

    def regridded(self, to_old: Matrix) -> Self:
        within = np.eye(4)
        axes = list(range(len(to_old) - 1))
        within[np.ix_(axes, [*axes, 3])] = to_old[:-1]
        affine, qform = ((matrix @ within)[:3].ravel() for matrix in (self.matrix, self.qform_matrix))
        return attrs.evolve(self, affine=affine, qform=qform if self.qform else ())


def _square(rows: tuple[float, ...]) -> Array:
    return np.vstack([np.reshape(rows, (3, 4)), (0, 0, 0, 1)])


@attrs.frozen
class GroundControl:
    """What places a scene that is still in its sensor's geometry.

    Attributes:
        points: Ground control points, each (pixel, line, x, y, z). Pixels count from the outer corner.
        crs: Their coordinate system, as WKT.
        rpcs: Rational polynomial coefficients, as the names and texts of GDAL's metadata.
    """

    points: tuple[tuple[float, ...], ...] = attrs.field(default=(), converter=_rows, repr=False)
    crs: str | None = attrs.field(default=None, repr=False)
    rpcs: tuple[tuple[str, str], ...] = attrs.field(default=(), converter=_pairs, repr=False)

    def regridded(self, to_old: Matrix) -> Self:
        to_new, points = np.linalg.inv(to_old), np.reshape(self.points, (-1, 5))
        points[:, :2] = project(translation(0.5, 0.5) @ to_new, points[:, :2] - 0.5)
        rpcs = dict(self.rpcs if _is_unturned(to_old) else ())
        for axis, name in enumerate(("SAMP", "LINE") if rpcs else ()):
            # A number may be followed by its unit.
            offset, scale = (float(rpcs[f"{name}_{term}"].split()[0]) for term in ("OFF", "SCALE"))
            rpcs[f"{name}_OFF"] = str(offset * to_new[axis, axis] + to_new[axis, 2])
            rpcs[f"{name}_SCALE"] = str(scale * to_new[axis, axis])
        return attrs.evolve(self, points=points, rpcs=rpcs)
