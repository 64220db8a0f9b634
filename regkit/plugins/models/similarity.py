"""A turn, one scale and shifts."""

from collections.abc import Mapping

import attrs

from regkit.plugin import Matrix, compose, nearest_similarity


@attrs.frozen
class Similarity:
    """A turn, a scale and a shift: two sensors that face the scene squarely."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return "angle", "scale", "shift_x", "shift_y"

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return compose(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return nearest_similarity(matrix)
