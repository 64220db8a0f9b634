"""Any linear map, in Alam's terms."""

from collections.abc import Mapping

import attrs

from regkit.plugin import Matrix, compose, decompose


@attrs.frozen
class Affine:
    """An angle, two scales, shears and shifts (Alam, eq. 3.20): a slanted view from far away.

    Seven parameters are one too many, so `shear_y` stays at 0 unless a limit frees it.
    """

    @property
    def parameters(self) -> tuple[str, ...]:
        return "angle", "scale_x", "scale_y", "shear_x", "shear_y", "shift_x", "shift_y"

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return compose(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return decompose(matrix)
