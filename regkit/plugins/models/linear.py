"""What the built-in linear models share: each is one of the nested families of maps."""

from collections.abc import Mapping
from typing import ClassVar

from regkit.plugin import Family, Matrix, Model, SpecError


class LinearModel:
    """A model whose parameters are a family's terms."""

    __slots__ = ()

    family: ClassVar[Family]

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.family.parameters

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        return self.family.matrix(values)

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        return self.family.values(matrix)

    def for_dimension(self, ndim: int) -> Model:
        if ndim == 2:
            return self
        if hasattr(self, "bending"):
            raise SpecError(f"the model {type(self).__name__.lower()!r} takes images only, not volumes")
        return Family(self.family.name, ndim)
