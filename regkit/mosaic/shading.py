"""What the optics and the camera add to every tile alike: smooth shading, and stripes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import attrs
import cv2
import numpy as np
from numpy.polynomial.legendre import legvander

from regkit.base.arrays import Array, Grey, Mask, Shape, Window

_CELLS = 24  # along each side of the thumbnail that shading is read from
_DEGREE = 6  # of its polynomial: more follow a sharper fall in the corners, and more of the scene
_DARKEST = 0.2  # of the mean: no corner is raised further, lest its noise swamp the rest
_STRIPES = 2.0, 12.0  # pixels of blur that part fine stripes from broad ones, and those from shading
_FEWEST = 4  # tiles; with fewer, what they share cannot be told from what they show


class Glance(NamedTuple):
    """What one tile says of the shading.

    Attributes:
        slopes: Those of its thumbnail's logarithm, along x and then y. NaN where that has none.
        stripes: The fine part of its columns' means and the broad part; then the same of its rows'.
    """

    slopes: Array
    stripes: Array

    @classmethod
    def at(cls, grey: Grey, mask: Mask) -> Self:
        grey = grey if mask.all() else np.where(mask, grey, np.float32(np.nan))
        small = cv2.resize(grey, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        logs = np.log(np.where(small > 0, small, np.nan))
        means = (cv2.reduce(grey, axis, cv2.REDUCE_AVG).reshape(1, -1) for axis in (0, 1))
        blurs = ([row, *(cv2.GaussianBlur(row, (0, 1), sigma) for sigma in _STRIPES)] for row in means)
        stripes = [finer - broader for each in blurs for finer, broader in pairwise(each)]
        return cls(np.append(np.diff(logs, axis=1), np.diff(logs, axis=0)), np.hstack(stripes)[0])


@attrs.frozen(eq=False)
class Shading:
    """The shading of tiles of one shape.

    Attributes:
        down: (height, terms), and
        across: (terms, width), whose product is the logarithm of the flat field.
        columns: (width,), what is added to each.
        rows: (height,), likewise.
    """

    down: Array
    across: Array
    columns: Array
    rows: Array

    @classmethod
    def of(cls, glances: Sequence[Glance], shape: Shape) -> Self:
        """Go by medians over the tiles. A median of slopes ignores both exposure and the scene's edges."""
        slopes, stripes = (np.array(part) for part in zip(*glances, strict=True))
        basis = legvander(_centres(_CELLS), _DEGREE)
        steps = np.diff(basis, axis=0)
        terms = np.add.outer(np.arange(_DEGREE + 1), np.arange(_DEGREE + 1)).ravel()
        used = (terms > 0) & (terms <= _DEGREE)
        design = np.vstack([np.kron(basis, steps), np.kron(steps, basis)])[:, used]
        fit = np.linalg.solve(design.T @ design, design.T)
        *halves, whole = (fit @ median for median in _medians(slopes))
        weights = np.zeros(len(terms))
        weights[used] = whole * _credit(*(np.kron(basis, basis)[:, used] @ half for half in halves))
        down, across = (legvander(_centres(side), _DEGREE) for side in shape)
        bands = np.split(np.array(_medians(stripes)), np.cumsum([shape[1], shape[1], shape[0]]), axis=1)
        believed = [band[2] * _credit(*band[:2]) for band in bands]
        columns, rows = believed[0] + believed[1], believed[2] + believed[3]
        parts = down @ weights.reshape(_DEGREE + 1, -1), across.T, columns, rows
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    @property
    def shape(self) -> Shape:
        return len(self.rows), len(self.columns)

    def flat_field(self, window: Window) -> Grey:
        """The factor by which the light is dimmed in a window. Its geometric mean over a tile is about 1."""
        return np.asarray(
            np.exp(self.down[window[0]] @ self.across[:, window[1]]).clip(_DARKEST, 1 / _DARKEST)
        )

    def removed(self, grey: Grey, window: Window) -> Grey:
        """A window of a tile without its shading and stripes. Black padding stays black."""
        stripes = self.rows[window[0], None] + self.columns[window[1]]
        return np.asarray((grey - stripes * (grey != 0)) / self.flat_field(window))


def _centres(count: int) -> Array:
    return np.asarray((2 * np.arange(count) + 1) / count - 1)


def _medians(rows: Array) -> list[Array]:
    """Those of two halves of the rows, and that of all. They leave out NaN, and are 0 if too few are left."""

    def median(some: Array, fewest: int) -> Array:
        counts, ordered = np.isfinite(some).sum(0), np.sort(some, axis=0)
        middle = (
            np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), 0) if len(some) else some
        )
        return np.where(counts >= fewest, middle.sum(0) / 2, 0)

    # Halves that lie far apart share little of the scene.
    return [*(median(half, _FEWEST // 2) for half in np.array_split(rows, 2)), median(rows, _FEWEST)]


def _credit(first: Array, second: Array) -> float:
    """The share of an estimate that is real, going by how well those from two halves of the tiles agree."""
    alike = max(float(first @ second), 0) / (float(np.linalg.norm(first) * np.linalg.norm(second)) + 1e-30)
    return 2 * alike / (1 + alike)
