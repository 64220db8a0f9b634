"""Shifts alone."""

from collections.abc import Mapping

import attrs

from regkit.plugin import Matrix, compose, nearest_similarity


@attrs.frozen
class Translation:
    """A shift along each axis: a drifting stage, or tiles of one scan."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return "shift_x", "shift_y"

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return compose(**values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return nearest_similarity(matrix)
