"""Registering two tiles where they overlap."""

import math
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix, Window
from regkit.cascade.run import run
from regkit.engine.picture import Picture
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, inverted, project, translation
from regkit.geometry.pose_graph import Link
from regkit.geometry.transform import linear
from regkit.images.image import Image
from regkit.mosaic.survey import Viewer
from regkit.spec.options import Options
from regkit.spec.stages import Spec
from regkit.verdict.verdict import Tiles, Verdict

Trust: TypeAlias = Literal["none", "likely", "sure"]
TRUSTS: tuple[Trust, ...] = get_args(Trust)

_LIKELY = 0.11  # confidence; unrelated strips seldom reach it, and a loop that closes makes up the rest
_PRECISE = 0.3  # of the tolerance: on faint blurs, the error can be three times its estimate
_LIKELY_ERROR = 0.4  # of the tolerance
_THINNEST = 12  # pixels across a strip that the engine takes
_SAME_PLACE = 0.03  # of a side: tiles that match so near to where they lie in the camera show its own pattern
_RIVAL = 0.7  # of a match's score, that one elsewhere needs to cast doubt on it
_RADIUS = 0.38  # of a square's side: the mean distance from its middle
_FEWEST = 5  # cells that can show a turn
_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


@attrs.frozen(eq=False)
class Match:
    """What a pair of tiles gave.

    Attributes:
        tiles: The reference's number and the moving tile's.
        trust: "likely" is too little to go by alone, but enough if a loop confirms it.
        confidence: The pair's own, from 0 to 1.
        link: None if the trust is "none".
        misfit: The mean error over a tile, from a turn or a change of scale that the model lacks. None if
            the overlap has too little to show one.
        is_ambiguous: Whether it failed as it fits in several places.
        score: The measure's, at the best place.
    """

    tiles: tuple[int, int]
    trust: Trust = "none"
    confidence: float = 0.0
    link: Link | None = None
    misfit: float | None = None
    is_ambiguous: bool = False
    score: float = 0.0


@attrs.frozen(eq=False)
class Matcher:
    """How pairs are registered.

    Attributes:
        options: They hold the model and the tolerance.
        patterned: The tiles that repeat themselves. A match with one counts only if it has no rival.
        max_shift: The user's bound on the stage's error. Rivals are sought within twice that.
    """

    spec: Spec
    options: Options
    viewer: Viewer
    patterned: frozenset[int]
    max_shift: float | None

    @property
    def tolerance(self) -> float:
        return self.options.tolerance or math.inf


@attrs.frozen(eq=False)
class Trial:
    """A pair to register.

    Attributes:
        tiles: The reference's number and the moving tile's.
        expected: The matrix from the moving tile to the reference, roughly.
        reach: How many pixels the moving tile may be from there, along each axis.
    """

    tiles: tuple[int, int]
    expected: Matrix
    reach: float
    matcher: Matcher

    def __call__(self, *images: Image) -> Match:
        match, matcher = self._matched(*images), self.matcher
        if not match.link or matcher.patterned.isdisjoint(self.tiles):
            return match
        # A thin overlap may hold just one period of a pattern. Loops close on it too, if all err by as much.
        # The widest search may prefer a broad chance match to a rival close by, so a near one comes first.
        furthest = matcher.max_shift or max(max(image.frame.shape) for image in images)
        for reach in sorted({min(self.reach, furthest), furthest}):
            wider = attrs.evolve(self, expected=match.link.matrix, reach=2 * reach)._matched(*images)
            elsewhere = not wider.link or _gap(match.link, wider.link) > matcher.tolerance
            if elsewhere and wider.score >= _RIVAL * match.score:
                return Match(self.tiles, is_ambiguous=True)
        return match

    def _matched(self, reference: Image, moving: Image) -> Match:
        matcher = self.matcher
        here = self._window(reference, moving, self.expected)
        there = self._window(moving, reference, inverted(self.expected))
        if here is None or there is None:
            return Match(self.tiles)
        pictures = Picture(matcher.viewer(reference, here)), Picture(matcher.viewer(moving, there))
        into, out_of = (
            translation(here[1].start, here[0].start),
            translation(-there[1].start, -there[0].start),
        )
        options = self._options(inverted(out_of @ inverted(self.expected) @ into), *pictures)
        outcome = run(Spec(matcher.spec.stages, options.limits, matcher.spec.evidence), *pictures, options)
        verdict, matrix = outcome.verdict, into @ outcome.transform.matrix @ out_of
        outline = _CORNERS * moving.frame.shape[::-1]
        moves = np.abs(project(matrix, outline) - outline).max() > _SAME_PLACE * outline.max()
        trust = _trust(verdict, matcher.tolerance) if moves else "none"
        if trust == "none":
            return Match(self.tiles, is_ambiguous=verdict.status == "ambiguous", score=outcome.score)
        # Each of the verdict's cells stands for its area, so that even one holds the angle a little.
        cells = verdict.tiles.centres[verdict.tiles.agree, None] + (_CORNERS - 0.5) * verdict.tiles.side / 2
        points = project(inverted(matrix) @ into, cells.reshape(-1, 2))
        misfit = _misfit(verdict.tiles, math.sqrt(math.prod(moving.frame.shape)))
        link = Link(*self.tiles, matrix, points, self._spread(verdict) + (misfit or 0) ** 2 / 2 * np.eye(2))
        return Match(self.tiles, trust, verdict.confidence, link, misfit, score=outcome.score)

    def _window(self, own: Image, other: Image, matrix: Matrix) -> Window | None:
        """The part of a tile that the other may cover, if there is enough of it."""
        outline = project(matrix, _CORNERS * other.frame.shape[::-1])
        low = np.maximum(np.floor(outline.min(0) - self.reach), 0).astype(int)
        high = np.minimum(np.ceil(outline.max(0) + self.reach), own.frame.shape[::-1]).astype(int)
        (left, top), (right, bottom) = low.tolist(), high.tolist()
        return (slice(top, bottom), slice(left, right)) if (high - low).min() >= _THINNEST else None

    def _options(self, start: Matrix, reference: Picture, moving: Picture) -> Options:
        """An upright start is said by the limits alone, which costs less than `initial`."""
        upright = np.abs(start[:2, :2] - np.eye(2)).max() < 1e-9
        x, y = (
            (project(start, centre_of(moving.shape)) - centre_of(reference.shape)).tolist()
            if upright
            else (0, 0)
        )
        ranges = ("shift_x", (x - self.reach, x + self.reach)), ("shift_y", (y - self.reach, y + self.reach))
        others = tuple(limit for limit in self.matcher.spec.limits.ranges if "shift" not in limit[0])
        limits = Limits(tuple(sorted(others + ranges)))
        return attrs.evolve(self.matcher.options, limits=limits, initial=None if upright else linear(start))

    def _spread(self, verdict: Verdict) -> Array:
        if verdict.covariance is not None:
            return verdict.covariance
        # Of two likely matches that disagree, the solve keeps the one with the lesser error.
        error = _LIKELY_ERROR * self.matcher.tolerance * _LIKELY / verdict.confidence
        return np.asarray(np.eye(2) * error**2 / 2)


def _gap(link: Link, other: Link) -> float:
    return float(np.abs(project(other.matrix, link.points) - project(link.matrix, link.points)).max())


def _trust(verdict: Verdict, tolerance: float) -> Trust:
    """A match that stands out from chance, and is refused all the same, has something against it."""
    if not verdict.tiles.agree.any():
        return "none"
    if verdict.ok:
        return "sure" if verdict.error <= _PRECISE * tolerance else "likely"
    return (
        "likely"
        if verdict.status == "failed" and verdict.confidence >= _LIKELY and math.isinf(verdict.error)
        else "none"
    )


def _misfit(cells: Tiles, side: float) -> float | None:
    """That of a tile, by the turn and scale that the cells ask for beyond three standard errors."""
    if len(cells.centres) < _FEWEST:
        return None
    arms, offsets = ((each - each.mean(0)) @ [1, 1j] for each in (cells.centres, cells.offsets))
    lever = np.vdot(arms, arms).real
    turn = np.vdot(arms, offsets) / lever
    variance = np.square(np.abs(offsets - turn * arms)).sum() / (2 * len(arms) - 4) / lever
    return _RADIUS * side * math.sqrt(max(abs(turn) ** 2 - 9 * variance, 0))
