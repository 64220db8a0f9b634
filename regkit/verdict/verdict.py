"""What a verdict holds."""

from typing import Literal, TypeAlias

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Matrix, Points, Shape
from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.geometry.transform import Transform
from regkit.verdict.consistency import CoarseMap

Status: TypeAlias = Literal["aligned", "ambiguous", "failed"]


@attrs.frozen(eq=False)
class Rival:
    """Another answer that the search found.

    Attributes:
        transform: Where it puts the moving image.
        strength: Its evidence as a share of the answer's. Near 1, the images fit it as well.
    """

    transform: Transform
    strength: float


@attrs.frozen(eq=False)
class Tiles:
    """Where each small part of the overlap would go on its own, in the reference's pixels.

    Attributes:
        centres: (n, 2).
        offsets: (n, 2), from where the answer puts each tile to where it matches best.
        agree: (n,), True where a tile matches best where the answer puts it.
        side: The length of a tile's side.
    """

    centres: Points = attrs.field(factory=lambda: np.empty((0, 2)))
    offsets: Points = attrs.field(factory=lambda: np.empty((0, 2)))
    agree: Array = attrs.field(factory=lambda: np.empty(0, bool))
    side: float = 0.0


@attrs.frozen(eq=False, kw_only=True)
class Verdict:
    """Whether an answer can be trusted.

    Attributes:
        status: "aligned"; "ambiguous" if other answers fit as well; or "failed".
        reason: One sentence: why, and what to try.
        confidence: From 0 to 1. It is 0.5 or more exactly when the status is "aligned".
        overlap: The shared area, as a share of the smaller image's valid area.
        error: An estimate, erring high, of the mean error over the overlap, in the reference's pixels.
            For volumes it is in millimetres. It is infinite if there is nothing to base one on.
        tolerance: What `error` is within if the status is "aligned", in the same unit.
        covariance: The error as a covariance of the overlap's shift, whose trace is its square.
        rivals: The next best answers, strongest first.
        tiles: The local evidence.
        spread: For a dense bend, the error at each place, as a multiple of `error`.
    """

    status: Status
    reason: str
    confidence: float = 0.0
    overlap: float = 0.0
    error: float = float("inf")
    tolerance: float = attrs.field(default=float("inf"), repr=False)
    covariance: Array | None = attrs.field(default=None, repr=False)
    rivals: tuple[Rival, ...] = ()
    tiles: Tiles = attrs.field(factory=Tiles, repr=False)
    spread: CoarseMap | None = attrs.field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        """True only if the alignment can be trusted."""
        return self.status == "aligned"

    def spread_on(self, shape: Shape, to_reference: Matrix) -> Grey:
        """`spread` on a grid of this shape, which a matrix places on the reference."""
        if self.spread is None:
            raise InputError(
                f"only a match found with {option('model', 'deformable')} has a map of its error"
            )
        return self.spread.on(shape, to_reference)

    def __bool__(self) -> bool:
        return self.ok
