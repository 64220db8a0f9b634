"""A turn and shifts."""

from collections.abc import Mapping

import attrs

from regkit.plugin import Matrix, compose, nearest_similarity


@attrs.frozen
class Rigid:
    """A turn and a shift, with the scale exactly 1: one instrument, with the sample moved."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return "angle", "shift_x", "shift_y"

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return compose(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return nearest_similarity(matrix)
