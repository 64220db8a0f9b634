"""A measure applied to a sampling grid, with the fallback for each of the measure's optional methods."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import attrs
import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix
from regkit.engine.regression import CellFit
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for
from regkit.protocols import Measure

_FEWEST = 16  # samples; no measure means anything on fewer
_BLOCK = 4  # samples along the side of a block whose noise is taken as independent of its neighbours'
_QUIETEST = 1e-4  # noise of one sample; identical images have none, and still need a prior


@attrs.define
class Tally:
    """What a stage has done so far."""

    paths: set[str] = attrs.Factory(set)
    evaluations: int = 0


class ScoreDerivatives(NamedTuple):
    """How the score in one window changes if each sample is fetched from (dx, dy) further along.

    Attributes:
        fields: The curvatures for each of the `axis_pairs`, and then the slopes along each axis.
        matrix: From the reference's pixels to the window's samples, or to the cells that they are summed in.
    """

    fields: Array
    matrix: Matrix


def encoder(measure: Measure, bands: Bands, mask: Mask) -> Callable[[Bands], Bands]:
    """The measure's encoding for this image; a measure that does not train has none."""
    fit = getattr(measure, "fit", None)
    return fit(bands, mask) if fit and mask.any() else np.asarray


def chance(measure: Measure, reference: Bands, moving: Bands, mask: Mask) -> float:
    """The score of unrelated bands: the measure's own figure, or else that of the bands out of place."""
    if known := getattr(measure, "chance", None):
        return float(known(reference, moving, mask))
    values, displaced = moving[:, mask], moving.copy()
    # Half the rows and half a row along, so that neither horizontal nor vertical structure still matches.
    rows = np.count_nonzero(mask.reshape(len(mask), -1).any(1))
    displaced[:, mask] = np.roll(values, round(values.shape[1] * (rows // 2 + 0.5) / rows), axis=1)
    return float(measure.score(reference, displaced, mask))


class Objective:
    """Scores poses on one grid. A pose with too little overlap scores minus infinity."""

    def __init__(self, grid: SamplingGrid, measure: Measure, least_overlap: float, tally: Tally) -> None:
        self.grid, self.measure = grid, measure
        self._least_overlap, self._tally = least_overlap, tally
        self.has_terms = hasattr(measure, "terms") or hasattr(measure, "against")
        self._fitters: dict[int, Callable[[Bands, Mask], CellFit]] = {}
        self._known: tuple[Transform, Any, list[ScoreDerivatives]] | None = None
        self._trained: dict[int, tuple[Bands, Callable[[Bands], Bands]]] = {}
        self._last: tuple[list[Pair], list[float], float, float] = [], [], 0.0, -math.inf

    def _pairs(self, pose: Transform) -> tuple[list[Pair], list[float], float]:
        """The encoded windows that hold enough samples, each one's share of them, and the overlap."""
        self._tally.paths.add(self.grid.path)
        self._tally.evaluations += 1
        pairs, counts = [], []
        for index, pair in enumerate(self.grid.at(pose)):
            if (count := int(np.count_nonzero(pair.mask))) < _FEWEST:
                continue
            if index not in self._trained:
                encode = encoder(self.measure, pair.reference, self.grid.windows[index].mask)
                self._trained[index] = encode(pair.reference), encoder(self.measure, pair.moving, pair.mask)
            reference, encode = self._trained[index]
            if (against := getattr(self.measure, "against", None)) and id(reference) not in self._fitters:
                make = partial(against, reference, self.grid.windows[index].mask)
                self._fitters[id(reference)] = self.grid.shared(self.measure, make)
            pairs.append(Pair(reference, encode(pair.moving), pair.mask, pair.matrix))
            counts.append(count)
        overlap = self.grid.overlap(sum(counts), pose)
        if overlap < self._least_overlap:
            return [], [], overlap
        return pairs, [count / sum(counts) for count in counts], overlap

    def _finish(
        self, pairs: list[Pair], shares: list[float], overlap: float, scores: Sequence[float]
    ) -> float:
        score = sum(share * float(score) for share, score in zip(shares, scores, strict=True))
        self._last = pairs, shares, overlap, score if pairs and math.isfinite(score) else -math.inf
        return self._last[-1]

    def score(self, pose: Transform) -> float:
        """The measure's own score."""
        pairs, shares, overlap = self._pairs(pose)
        scores = [self._fit(pair).score if self._fitters else self.measure.score(*pair[:3]) for pair in pairs]
        return self._finish(pairs, shares, overlap, scores)

    def _fit(self, pair: Pair) -> CellFit:
        return self._fitters[id(pair.reference)](pair.moving, pair.mask)

    def derivatives(self, pose: Transform) -> tuple[float, list[ScoreDerivatives]]:
        """The score, and how it changes as samples move. It needs `has_terms`."""
        if self._known and self._known[0] is pose:  # a prior is fitted at the pose where a climb begins
            _, self._last, found = self._known
            return self._last[-1], found
        pairs, shares, overlap = self._pairs(pose)
        self._tally.paths.add("terms")
        windows = list(map(self._differentiated, pairs, map(np.float32, shares)))
        return self._finish(pairs, shares, overlap, [score for score, _ in windows]), [d for _, d in windows]

    def _differentiated(self, pair: Pair, share: np.float32) -> tuple[float, ScoreDerivatives]:
        if self._fitters:
            fit = self._fit(pair)
            return fit.score, ScoreDerivatives(fit.fields * share, fit.matrix @ pair.matrix)
        score, slope, curvature = self.measure.terms(*pair[:3])  # type: ignore[attr-defined]
        fields = _fields(pair.moving, slope, curvature)
        if share != 1:
            fields *= share
        return score, ScoreDerivatives(fields, pair.matrix)

    def remembered(self, pose: Transform) -> list[ScoreDerivatives]:
        """The `derivatives`, which are then kept for the next call with this pose."""
        found = self.derivatives(pose)[1]
        self._known = pose, self._last, found
        return found

    def noise(self, pose: Transform) -> float:
        """The score that is worth one unit of log-likelihood: the slopes' variance, over their curvature."""
        samples, ndim = 1 + sum(window.mask.size for window in self.grid.windows), pose.ndim
        if not self.has_terms:
            self.score(pose)
            return max(self.merit() * _BLOCK**ndim, _QUIETEST) / samples
        squares, curvature, block = 0.0, 1e-30, 1 if hasattr(self.measure, "against") else _BLOCK
        for fields, _ in self.remembered(pose):
            blocks = tuple(max(side // block, 1) for side in fields.shape[1:])
            means = np.array([kernels_for(ndim).pool(slope, blocks) for slope in fields[-ndim:]], float)
            squares += (means**2).sum() * (fields[0].size / means[0].size) ** 2
            curvature += sum(fields[at].sum() for at, (a, b) in enumerate(axis_pairs(ndim)) if a == b)
        return max(float(squares / curvature), _QUIETEST / samples)

    def merit(self) -> float:
        """The last score in the form that compares distant poses: above chance, times sqrt(overlap)."""
        pairs, shares, overlap, score = self._last
        if score == -math.inf:
            return score
        expected = sum(
            share * chance(self.measure, *pair[:3]) for pair, share in zip(pairs, shares, strict=True)
        )
        return (score - expected) * math.sqrt(overlap) * self.grid.detail


@cache
def axis_pairs(ndim: int) -> list[tuple[int, int]]:
    """Each pair of axes once: xx, xy, yy in a plane."""
    return list(itertools.combinations_with_replacement(range(ndim), 2))


def _fields(moving: Bands, slope: Bands, curvature: Array) -> Array:
    ndim = moving.ndim - 1
    along, pairs = kernels_for(ndim).gradients(moving), axis_pairs(ndim)
    fields = np.empty((len(pairs) + ndim, *moving.shape), np.float32)
    for axis in range(ndim):
        own = pairs.index((axis, axis))
        np.multiply(along[axis], curvature, out=fields[own])
        for other in range(ndim - 1, axis - 1, -1):  # its own last, since that holds the common factor
            np.multiply(fields[own], along[other], out=fields[own + other - axis])
        np.multiply(along[axis], slope, out=fields[len(pairs) + axis])
    return np.asarray(reduce(np.add, fields.swapaxes(0, 1)))
