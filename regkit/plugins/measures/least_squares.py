"""Least squares, weighted by each place's own noise."""

from collections.abc import Callable
from typing import Self

import attrs

from regkit.plugin import Bands, CellFit, CellRegression, Mask

_SIDES = {2: 32, 3: 6}  # samples along a cell's side, in an image and in a volume
_ACROSS = 6  # cells at least, in a small image, so that they still show a turn
_SMALLEST = 4


@attrs.frozen
class LeastSquares:
    """How much of the moving image the reference explains, cell by cell: for frames from one camera.

    Each cell has its own brightness and, if it is bright enough to tell, its own contrast. It counts
    inversely to what is left unexplained there, so photon noise is weighed as it should be, and things that
    move or flash have little say. The reference should be the cleaner image, such as a movie's template.

    Attributes:
        cell: Samples along a cell's side. Larger cells suit smoother scenes, and smaller ones more local
            change. None is 32, or 6 in a volume, and fewer in a small image.
        robust: Whether faint cells count as much as bright ones that fit no better. False suits a bend, in
            which empty places would otherwise follow their noise.
    """

    cell: int | None = attrs.field(default=None, validator=attrs.validators.optional(attrs.validators.ge(3)))
    robust: bool = True

    def for_dimension(self, ndim: int) -> Self:
        return self

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return self.against(reference, mask)(moving, mask).score

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return 0.0

    def against(self, reference: Bands, mask: Mask) -> Callable[[Bands, Mask], CellFit]:
        ndim = reference.ndim - 1
        fitting = max(round(reference[0].size ** (1 / ndim) / _ACROSS), _SMALLEST)
        return CellRegression(reference, mask, self.cell or min(_SIDES[ndim], fitting), robust=self.robust)
