"""What an evidence plugin must do, and what it reports."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import attrs

from regkit.base.arrays import Array, Points
from regkit.engine.picture import Picture
from regkit.geometry.transform import Transform
from regkit.verdict.block_matching import BlockMatches


class Firmness(NamedTuple):
    """How firmly the detail that both images show holds each direction.

    Attributes:
        places: (n, ndim), in the reference.
        tensors: (n, ndim, ndim), the structure tensor that the two share there.
    """

    places: Points
    tensors: Array


@attrs.frozen
class Objection:
    """A reason not to trust an answer.

    Attributes:
        reason: One sentence: what was seen, and what to try.
        status: "ambiguous" if another answer fits as well, and otherwise "failed".
    """

    reason: str
    status: Literal["ambiguous", "failed"] = attrs.field(
        default="failed", validator=attrs.validators.in_(("ambiguous", "failed"))
    )


def _listed(items: Iterable[Any]) -> tuple[Any, ...]:
    """`tuple`, as a converter: attrs takes 4 ms to read the signature of a built-in."""
    return tuple(items)


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    """What one kind of evidence says about one transform. A plugin fills in only what it knows.

    Attributes:
        significance: How far the match stands out from chance, in standard deviations. Between unrelated
            images, at a pose that no search chose, it should be about 1.
        correlation: How alike the images are there, up to 1.
        overlap: The shared area, as a share of the smaller image's.
        spacing: Reference pixels between the samples that were looked at.
        subject: What was compared, in the plural, for the verdict's reason.
        tiles: Where each part of the overlap would go on its own.
        error: The least and the most that the mean error may be, in the reference's pixels. Between them,
            the tiles decide.
        firmness: How firmly the images hold each direction.
        rivals: Other transforms that may fit as well, and should be examined too.
        objections: Any one of these withholds trust.
        redrawn: Both pictures without something that may have misled the search, which is then run on them.
            Its answer is taken if it is trusted. It starts from the first of `rivals`, if there is one.
        closer: Gives the whole findings, if these leave out what is costly. Many transforms are ranked, by
            the first four numbers, and few are judged.
    """

    significance: float = 0.0
    correlation: float = 0.0
    overlap: float = 0.0
    spacing: float = 1.0
    subject: str = "images"
    tiles: BlockMatches | None = None
    error: tuple[float, float] = 0.0, math.inf
    firmness: Firmness | None = None
    rivals: tuple[Transform, ...] = attrs.field(default=(), converter=_listed)
    objections: tuple[Objection, ...] = attrs.field(default=(), converter=_listed)
    redrawn: tuple[Picture, Picture] | None = None
    closer: "Callable[[], Findings] | None" = None

    @property
    def strength(self) -> float:
        """The correlation times the square root of the overlap: what compares two good answers."""
        return max(self.correlation, 0.0) * math.sqrt(self.overlap)


@runtime_checkable
class Evidence(Protocol):
    """Examines an answer, whatever found it.

    One whose attribute `fallback` is True is asked only while the evidence before it is not certain.
    """

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        """Return what the images say about this transform, or None if this evidence has nothing to say."""
