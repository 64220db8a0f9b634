"""What a decision needs besides the findings: how the answer was searched for, and where the bars are."""

import math
from collections.abc import Callable, Mapping, Sequence

import attrs

from regkit.base.arrays import Array, Points, Vector
from regkit.base.wording import Ruler
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Transform
from regkit.protocols import Bending
from regkit.verdict.consistency import Consistency
from regkit.verdict.findings import Findings
from regkit.verdict.verdict import Verdict


@attrs.frozen(kw_only=True)
class Thresholds:
    """Where the verdict draws its lines.

    Attributes:
        significant: The significance past which evidence decides. Between unrelated images, the best that a
            search finds is near 6.
        trusted: What trust needs after a blind search, with up to four parameters and with more, which fit
            more by chance.
        blind: The count of poses, as `SearchFacts` has it, from which that bar holds.
        relief: What each tenfold fewer takes off the bar, and the most that is taken off.
        certain: Where confidence is about 0.9.
        overwhelming: What a bent match needs to stand alone. Unrelated images are bent to about 11.
        conclusive: The same for a free bend, with no detail held out. Smooth noise is bent to about 27.
        alike: The correlation past which a pattern is taken as matched, even if it matches elsewhere too.
        wholly: The correlation at which nothing is left for another answer or model to explain.
        tie: A rival with this share of the answer's significance makes it ambiguous.
        repeat: So does one with this share of its correlation, after Fisher's transform, however little of
            the images that rival has to go by.
        mirrored: A mirror image whose correlation, so transformed, is this many times the answer's shows
            that it is one.
        flipped: The significance that it needs for that, if the answer itself is no match. Any head's outline
            fits a mirrored head's up to about 8.
        free: A motion that is held less firmly than this share of the firmest is free.
        agreeing: The least share of the tiles that must agree on their own.
        patchy: If the best tiles correlate like the first, the second share of all must agree.
        narrow: So must they if those that do have less `breadth` than this.
        hollow: Under a model that stretches, the inner tiles must agree this often beside the outer ones.
        bent_agreeing: The share that an overwhelming match needs: an outline alone can be bent to fit.
        misfit: How many tolerances a smooth motion of the tiles may be, before the model is too stiff.
        pressed: Pixels that the tiles must ask for, before an answer at a limit counts as held back.
        crumpled: A dense bend may change areas by this factor in no more than this share of the overlap.
    """

    significant: float = 7.0
    trusted: tuple[float, float] = (7.6, 8.0)
    blind: float = 3e5
    relief: tuple[float, float] = (0.5, 1.5)
    certain: float = 11.0
    overwhelming: float = 15.4
    conclusive: float = 32.0
    alike: float = 0.55
    wholly: float = 0.9
    tie: float = 0.87
    repeat: float = 0.75
    mirrored: float = 1.2
    flipped: float = 7.0
    free: float = 0.012
    agreeing: float = 0.12
    patchy: tuple[float, float] = (0.62, 0.35)
    narrow: float = 0.3
    hollow: float = 0.4
    bent_agreeing: float = 0.75
    misfit: float = 1.0
    pressed: float = 0.5
    crumpled: tuple[float, float] = (4.0, 0.1)

    def bar(self, poses: float, parameters: int) -> float:
        """The significance that trust needs, for an answer among so many poses, with so many parameters."""
        fewer = math.log10(self.blind / min(max(poses, 1), self.blind))
        return self.trusted[parameters > 4] - min(self.relief[0] * fewer, self.relief[1])


THRESHOLDS = Thresholds()

FOR_VOLUMES = Thresholds(patchy=(0.9, 0.35), narrow=0, hollow=0, misfit=1.5, flipped=9.0)
"""Most of a volume's tiles hold one surface. It matches well between any two sensors, and slides freely."""


@attrs.frozen(kw_only=True)
class Bend:
    """What more there is to know of a curved answer.

    Attributes:
        bending: How its model may bend.
        least_area: The least factor by which it changes an area.
        beneath: The verdict on the linear answer that was bent.
        held: Whether any doubt of that stands, however strong the bent match: it was at one of its limits,
            past which a bend can go, or the bend has not explained what the evidence objected to.
        ripple: The misfit that is too fine for it to follow, and for the tiles to see.
        consistency: If it is free, how it agrees with the way back.
        held_out: If it is free and neither it nor the linear answer is beyond doubt, the findings on a
            bend that was fitted without the detail that they rest on.
        sketched: If rivals were bent too, those on a bend of the answer that is as rough as theirs. Fitted in
            full, a free one would beat any rival, even for a body that it had laid on its mirror image.
    """

    bending: Bending
    least_area: float
    beneath: Verdict
    held: bool = False
    ripple: float = 0.0
    consistency: Consistency | None = None
    held_out: Sequence[Findings] | None = None
    sketched: Sequence[Findings] | None = None


@attrs.frozen(kw_only=True)
class SearchFacts:
    """How an answer was searched for.

    Attributes:
        transform: The answer.
        centre: The middle of the moving image.
        poses: How many distinct ones lie as near to the start as the answer does. Chance has that many tries.
        free: The linear parameters that could move, by name.
        freedom: How many of them the model has of its own, whatever the limits.
        motions: Given places in the reference, how each free one moves what lands there: (n, ndim, free).
        tolerance: The mean error, in reference pixels, that the answer must be under.
        ruler: What puts lengths into words.
        limited: Whether any limit bore on the model.
        pressed: The parameters that are at the end of their limit's range.
        mirror: Whether mirror images were tried.
        bend: None unless the answer is curved.
    """

    transform: Transform
    centre: Vector
    poses: float = math.inf
    free: Mapping[str, Parameter]
    freedom: int
    motions: Callable[[Points], Array]
    tolerance: float
    ruler: Ruler = attrs.Factory(Ruler)
    limited: bool = False
    pressed: tuple[str, ...] = ()
    mirror: bool = False
    bend: Bend | None = None
