"""Matching each frame to several before it, and tying the frames that match into groups."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from regkit.base.arrays import Matrix
from regkit.geometry.families import Family
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import homogeneous, inverted, lattice, nearest_rotation, project
from regkit.geometry.transform import Linear, Transform, linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.protocols import is_curved
from regkit.result import Result
from regkit.stack.aligner import Aligner, Recipe, is_matched
from regkit.stack.planes import still

_PATIENCE, _AGAIN = 2, 8  # a try that has failed so often in a row is made only for one frame in so many
_WIDEST = 3  # lost frames in a row, that a bridge may span
_AGREEING = 0.04  # of the frame's size; two searches meet so nearly by chance about once in 10,000
_AT_REST = 0.005  # of that size: what is fixed to the camera would make them agree there


class Match(NamedTuple):
    """A trusted result between two frames, and its linear part."""

    reference: int
    moving: int
    result: Result
    matrix: Matrix


@attrs.define
class Chain:
    """The matches along a stack, and where the first of them put each frame.

    Attributes:
        poses: From each frame that could be read to one grid. Between groups they are only a guess.
        groups: For each of those, the first frame that matches tie it to.
        attempts: For each frame, a result that tells how it fared.
    """

    recipe: Recipe
    links: int
    matches: list[Match] = attrs.Factory(list)
    poses: dict[int, Linear] = attrs.Factory(dict)
    groups: dict[int, int] = attrs.Factory(dict)
    attempts: dict[int, Result] = attrs.Factory(dict)
    _failures: Counter[int] = attrs.Factory(Counter)  # in a row, of quick matches, by how far apart they were

    def add(self, index: int, frame: Image | Volume, neighbours: dict[int, Aligner]) -> None:
        """Match a frame to these, the likeliest first. It is searched for widely once in each other group."""
        guide = self.poses[next(iter(neighbours))] if neighbours else still(frame.frame)
        self.poses[index], self.groups[index] = guide, index
        enough = len(self.matches) + (self.links if family_of(self.recipe, frame.frame.ndim) else 1)
        searched, doubted = set[int](), list[int]()

        def attempt(other: int, align: Callable[[Image | Volume, Transform], Result | None]) -> Result | None:
            if (result := align(frame, self.poses[other].inverse @ self.poses[index])) is not None:
                self._take(other, index, result, neighbours[other].reference.frame, frame.frame)
            return result

        def search(other: int) -> Result | None:
            if self.groups[other] == self.groups[index] or self.groups[other] in searched:
                return None
            searched.add(self.groups[other])
            return attempt(other, neighbours[other].widely)

        for other, aligner in neighbours.items():
            is_tied, apart = self.groups[other] == self.groups[index], index - other
            is_futile = self._failures[apart] >= _PATIENCE and index % _AGAIN
            if is_tied and (is_futile or len(self.matches) >= enough):
                continue
            if (is_futile and search(other) is not None) or (
                result := attempt(other, aligner.quickly)
            ) is None:
                continue
            self._failures[apart] = 0 if result.ok else self._failures[apart] + 1
            if is_matched(result):  # it has been found, so the next neighbour may spare a search
                doubted.append(other)
            else:
                search(other)
        for other in doubted:
            search(other)
        self.poses[index] = self.poses[index].between(reference=guide.reference, moving=frame.frame)

    def _take(self, other: int, index: int, result: Result, reference: Frame, moving: Frame) -> None:
        step, before = _linear_part(result.transform, reference, moving), self.attempts.get(index)
        is_news = before is None or result.ok or (is_matched(result) and not is_matched(before))
        if is_news and self.groups[index] == index:
            self.attempts[index] = result
            if is_matched(result):
                self.poses[index] = after(self.poses[other], step)
        if result.ok:
            self._tie(Match(other, index, result, step.matrix))

    def bridge(self) -> None:
        """Tie the groups on either side of a few lost frames.

        Sections that far apart are found, but share too little to be trusted. So pairs across the gap are
        searched for on their own, and two that place the groups alike confirm each other.
        """
        sizes = Counter(self.groups.values())
        grouped = [index for index, group in self.groups.items() if sizes[group] > 1]
        for at in range(1, len(grouped) - 2):
            before, last, first, beyond = four = grouped[at - 1 : at + 3]
            groups = [self.groups[index] for index in four]
            is_gap = groups[0] == groups[1] != groups[2] == groups[3] and first - last <= _WIDEST + 1
            if is_gap and (match := self._across([(last, first), (before, first), (last, beyond)])):
                self._tie(match)

    def _across(self, pairs: list[tuple[int, int]]) -> Match | None:
        """The match of one of these pairs, if it is trusted or another's confirms it."""
        doubted: list[tuple[Match, Linear]] = []
        for other, index in pairs:
            aligner, frame = Aligner(self.recipe, self.recipe.read(other)), self.recipe.read(index)
            if (result := aligner.blindly(frame)) is None:
                break
            step = _linear_part(result.transform, aligner.reference.frame, grid := frame.frame)
            match = Match(other, index, result, step.matrix)
            if result.ok:
                return match
            if is_matched(result) or _gap(step, still(grid), grid) < _AT_REST:
                continue  # what speaks against it is not chance
            change, pose = self._change(match), self.poses[index]
            for earlier, its in doubted:
                if _gap(after(its, pose), after(change, pose), grid) < _AGREEING:
                    return _confirmed(earlier, grid)
            doubted.append((match, change))
        return None

    def _change(self, match: Match) -> Linear:
        """What a match would do to the poses of its moving frame's group."""
        return after(
            after(self.poses[match.reference], linear(match.matrix)), self.poses[match.moving].inverse
        )

    def _tie(self, match: Match) -> None:
        """Keep a match, and bring the later of its frames' groups into the earlier one."""
        self.matches.append(match)
        earlier, later = sorted((self.groups[match.reference], self.groups[match.moving]))
        if earlier != later:
            change = (
                self._change(match) if later == self.groups[match.moving] else self._change(match).inverse
            )
            for member in range(later, next(reversed(self.groups)) + 1):
                if self.groups.get(member) == later:
                    self.poses[member], self.groups[member] = after(change, self.poses[member]), earlier


def _confirmed(match: Match, grid: Frame) -> Match:
    lengths = np.multiply(grid.shape, grid.spacing[::-1] if grid.ndim == 3 else 1)
    error = _AGREEING * float(lengths.prod()) ** (1 / grid.ndim)
    verdict = attrs.evolve(
        match.result.verdict,
        status="aligned",
        reason="It matches weakly across a gap, and a second pair of frames puts it in the same place.",
        confidence=0.5,
        error=error,
        tolerance=error,
    )
    return match._replace(result=attrs.evolve(match.result, verdict=verdict))


def _gap(first: Linear, second: Linear, grid: Frame) -> float:
    """How far apart they put a frame, as a share of its size."""
    points, size = lattice(grid.shape, 5), math.prod(grid.shape) ** (1 / grid.ndim)
    return float(np.linalg.norm(first(points) - second(points), axis=1).mean() / size)


def family_of(recipe: Recipe, ndim: int) -> Family | None:
    """That in which matches are solved together. Under any other model they are only added up."""
    if is_curved(recipe.options.model):
        return Family("rigid", ndim)
    name = getattr(getattr(recipe.options.model, "family", None), "name", "homography")
    return None if name == "homography" else Family(name, ndim)


def _linear_part(transform: Transform, reference: Frame, moving: Frame) -> Linear:
    """A curved transform's is the nearest rigid one: any stretch would add up along the stack."""
    if isinstance(transform, Linear):
        return transform
    square, points = squaring(reference), lattice(reference.shape, 7)
    source, target = project(square, transform.inverse(points)), project(square, points)
    matrix = homogeneous(nearest_rotation(fit_landmarks(source, target)[:-1, :-1]))
    matrix[:-1, -1] = target.mean(0) - project(matrix, source.mean(0))
    return linear(inverted(square) @ matrix @ square, reference=reference, moving=moving)


def squaring(frame: Frame) -> Matrix:
    """From a frame's pixels to square ones."""
    return homogeneous(np.eye(frame.ndim) if frame.squaring is None else frame.squaring)


def after(second: Linear, first: Linear) -> Linear:
    """One after the other, whether or not their frames meet."""
    return linear(second.matrix @ first.matrix, reference=second.reference, moving=first.moving)
