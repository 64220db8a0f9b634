"""A measure applied to an overlay, with the fallback for each of the measure's optional methods."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix
from regkit.base.threads import in_parallel
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.geometry.transform import Transform
from regkit.protocols import Measure

_FEWEST = 16  # samples; no measure means anything on fewer
_DIFFERENCE = np.array([[-0.5, 0, 0.5]], np.float32)


@attrs.define
class Tally:
    """What a stage has done so far."""

    paths: set[str] = attrs.Factory(set)
    evaluations: int = 0


class ScoreDerivatives(NamedTuple):
    """How the score in one window changes if each sample is fetched from (dx, dy) further along.

    Attributes:
        fields: (5, height, width): the curvatures xx, xy and yy, and then the slopes x and y.
        matrix: From the reference's pixels to the window's samples.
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
    rows = np.count_nonzero(mask.any(1))
    displaced[:, mask] = np.roll(values, round(values.shape[1] * (rows // 2 + 0.5) / rows), axis=1)
    return float(measure.score(reference, displaced, mask))


class Objective:
    """Scores poses on one overlay. A pose with too little overlap scores minus infinity."""

    def __init__(self, overlay: SamplingGrid, measure: Measure, least_overlap: float, tally: Tally) -> None:
        self.overlay, self.measure = overlay, measure
        self._least_overlap, self._tally = least_overlap, tally
        self._trained: dict[int, tuple[Bands, Callable[[Bands], Bands]]] = {}
        self._last: tuple[list[Pair], list[float], float, float] = [], [], 0.0, -math.inf

    def _pairs(self, pose: Transform) -> tuple[list[Pair], list[float], float]:
        """The encoded windows that hold enough samples, each one's share of them, and the overlap."""
        self._tally.paths.add(self.overlay.path)
        self._tally.evaluations += 1
        pairs, counts = [], []
        for index, pair in enumerate(self.overlay.at(pose)):
            if (count := int(np.count_nonzero(pair.mask))) < _FEWEST:
                continue
            if index not in self._trained:
                encode = encoder(self.measure, pair.reference, self.overlay.windows[index].mask)
                self._trained[index] = encode(pair.reference), encoder(self.measure, pair.moving, pair.mask)
            reference, encode = self._trained[index]
            pairs.append(Pair(reference, encode(pair.moving), pair.mask, pair.matrix))
            counts.append(count)
        overlap = self.overlay.overlap(sum(counts), pose)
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
        return self._finish(pairs, shares, overlap, [self.measure.score(*pair[:3]) for pair in pairs])

    def forces(self, pose: Transform) -> tuple[float, list[ScoreDerivatives]]:
        """The score, and how it changes as samples move. The measure must have `terms`."""
        pairs, shares, overlap = self._pairs(pose)
        self._tally.paths.add("terms")

        def pull(index: int) -> tuple[float, ScoreDerivatives]:
            pair, share = pairs[index], np.float32(shares[index])
            score, slope, curvature = self.measure.terms(*pair[:3])  # type: ignore[attr-defined]
            fields = _fields(pair.moving, slope, curvature)
            return score, ScoreDerivatives(
                fields if share == 1 else np.multiply(fields, share, out=fields), pair.matrix
            )

        pulls = list(in_parallel(pull, range(len(pairs))))
        return self._finish(pairs, shares, overlap, [score for score, _ in pulls]), [
            forces for _, forces in pulls
        ]

    def merit(self) -> float:
        """The last score in the form that compares distant poses: above chance, times sqrt(overlap)."""
        pairs, shares, overlap, score = self._last
        if score == -math.inf:
            return score
        expected = sum(
            share * chance(self.measure, *pair[:3]) for pair, share in zip(pairs, shares, strict=True)
        )
        return (score - expected) * math.sqrt(overlap) * self.overlay.detail


def gradients(bands: Bands) -> tuple[Bands, Bands]:
    """Central differences along x and y. Those in the first and last row and column are not to be used."""
    stacked = np.ascontiguousarray(bands, np.float32).reshape(-1, bands.shape[2])
    along_x, along_y = cv2.filter2D(stacked, -1, _DIFFERENCE), cv2.filter2D(stacked, -1, _DIFFERENCE.T)
    along_x, along_y = along_x.reshape(bands.shape), along_y.reshape(bands.shape)
    along_y[:, 0] = along_y[:, -1] = 0  # they straddle two bands
    return along_x, along_y


def _fields(moving: Bands, slope: Bands, curvature: Array) -> Array:
    along_x, along_y = gradients(moving)
    fields = np.empty((5, *moving.shape), np.float32)
    np.multiply(along_x, curvature, out=fields[0])
    np.multiply(fields[0], along_y, out=fields[1])
    fields[0] *= along_x
    np.multiply(along_y, curvature, out=fields[2])
    fields[2] *= along_y
    np.multiply(along_x, slope, out=fields[3])
    np.multiply(along_y, slope, out=fields[4])
    return fields[:, 0] if len(moving) == 1 else fields.sum(1)
