"""Perspective."""

from collections.abc import Mapping

import attrs

from regkit.plugin import Matrix, compose, decompose


@attrs.frozen
class Homography:
    """An affine map and two tilts: a plane seen from any side, or a camera that only turned."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return "angle", "scale_x", "scale_y", "shear_x", "shear_y", "shift_x", "shift_y", "tilt_x", "tilt_y"

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return compose(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return decompose(matrix)
