"""What a decision needs besides the findings: how the answer was searched for, and where the bars are."""

from collections.abc import Callable, Mapping

import attrs

from regkit.base.arrays import Array, Points
from regkit.geometry.parameters import Parameter
from regkit.protocols import Bending
from regkit.verdict.verdict import Verdict


@attrs.frozen(kw_only=True)
class Thresholds:
    """Where the verdict draws its lines.

    Attributes:
        significant: The significance past which evidence decides. Between unrelated images, the best that a
            search finds is near 6.
        trusted: What trust needs, with up to four parameters and with more, which fit more by chance.
        certain: Where confidence is about 0.9.
        overwhelming: What a bent match needs to stand alone. Unrelated images are bent to about 11.
        alike: The correlation past which a pattern is taken as matched, even if it matches elsewhere too.
        rival: A rival with these shares of the answer's strength and significance makes it ambiguous.
        free: A motion that is held less firmly than this share of the firmest is free.
        agreeing: The least share of the tiles that must agree on their own.
        patchy: If the best tiles correlate like the first, the second share of all must agree.
        bent_agreeing: The share that an overwhelming match needs: an outline alone can be bent to fit.
        pressed: Pixels that the tiles must ask for, before an answer at a limit counts as held back.
    """

    significant: float = 7.0
    trusted: tuple[float, float] = (7.6, 8.0)
    certain: float = 11.0
    overwhelming: float = 15.4
    alike: float = 0.55
    rival: tuple[float, float] = (0.8, 0.87)
    free: float = 0.012
    agreeing: float = 0.12
    patchy: tuple[float, float] = (0.62, 0.35)
    bent_agreeing: float = 0.75
    pressed: float = 0.5


THRESHOLDS = Thresholds()


@attrs.frozen(kw_only=True)
class Bend:
    """What more there is to know of a curved answer.

    Attributes:
        bending: How its model may bend.
        least_area: The least factor by which it changes an area.
        beneath: The verdict on the linear answer that was bent.
        held: Whether that was at one of its limits, past which a bend can go.
    """

    bending: Bending
    least_area: float
    beneath: Verdict
    held: bool = False


@attrs.frozen(kw_only=True)
class SearchFacts:
    """How an answer was searched for.

    Attributes:
        free: The linear parameters that could move, by name.
        freedom: How many of them the model has of its own, whatever the limits.
        motions: Given places in the reference, how each free one moves what lands there: (n, ndim, free).
        tolerance: The misfit, in reference pixels, past which the model is too stiff.
        limited: Whether any limit bore on the model.
        pressed: The parameters that are at the end of their limit's range.
        mirror: Whether mirror images were tried.
        moved: Pixels between the answer and the transform that the findings are about.
        bend: None unless the answer is curved.
    """

    free: Mapping[str, Parameter]
    freedom: int
    motions: Callable[[Points], Array]
    tolerance: float
    limited: bool = False
    pressed: tuple[str, ...] = ()
    mirror: bool = False
    moved: float = 0.0
    bend: Bend | None = None
