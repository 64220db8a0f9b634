"""What the optics and the camera add to every tile alike: smooth shading, and stripes."""

from collections.abc import Sequence
from functools import cache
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
_FAINT, _STRONGEST = 0.2, 2.0  # of the usual stripes: the least and the most that are taken off
_CHANCE = 0.6  # credit that stripes need: the scene alone can earn nearly this
_BLACK = 0.02  # share of a window that may be exactly 0
_DIM = 0.5  # of the bright tiles' level
_FEWEST = 4  # tiles; with fewer, what they share cannot be told from what they show


class Glance(NamedTuple):
    """What one tile says of the shading.

    Attributes:
        level: Its usual brightness.
        slopes: Those of its thumbnail's logarithm, along x and then y. NaN where that has none.
        stripes: The fine part of its columns' means and the broad part; then the same of its rows'.
    """

    level: float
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
        level = float(np.sort(np.nan_to_num(small), axis=None)[small.size // 2])
        return cls(level, np.append(np.diff(logs, axis=1), np.diff(logs, axis=0)), np.hstack(stripes)[0])


@attrs.frozen(eq=False)
class Shading:
    """The shading of tiles of one shape.

    Attributes:
        down: (height, terms), and
        across: (terms, width), whose product is the logarithm of the flat field.
        columns: (width,), what is added to each.
        rows: (height,), likewise.
        offset: What the camera adds to every pixel, as far as dim tiles show it.
    """

    down: Array
    across: Array
    columns: Array
    rows: Array
    offset: float = attrs.field(kw_only=True)

    @classmethod
    def of(cls, glances: Sequence[Glance], shape: Shape) -> Self:
        """Go by medians over the tiles. A median of slopes ignores both exposure and the scene's edges."""
        levels, slopes, stripes = (np.array(part) for part in zip(*glances, strict=True))
        # A dim tile shows mostly the camera's offset, which is not shaded.
        dim = levels < min(_DIM * np.percentile(levels, 85), np.sort(levels)[-_FEWEST:][0])
        design, fit, values = _polynomials()
        *halves, whole = (fit @ median for median in _medians(slopes[~dim]))
        weights = whole * _credit(*(values @ half for half in halves))
        pattern = design @ weights
        shaded = np.nan_to_num(slopes[dim]) @ pattern / (pattern @ pattern + 1e-30)
        offset = float(np.median(levels[dim] * (1 - shaded.clip(0, 1)))) if dim.any() else 0.0
        bands = np.split(np.array(_medians(stripes)), np.cumsum([shape[1], shape[1], shape[0]]), axis=1)
        credits = (_credit(*band[:2]) for band in bands)
        believed = [
            band[2] * credit * (credit > _CHANCE) for band, credit in zip(bands, credits, strict=True)
        ]
        down, across = (legvander(_centres(side), _DEGREE) for side in shape)
        parts = down @ weights.reshape(_DEGREE + 1, -1), across.T, sum(believed[:2]), sum(believed[2:])
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts), offset=offset)

    @property
    def shape(self) -> Shape:
        return len(self.rows), len(self.columns)

    def evened(self, values: Array, window: Window) -> Array:
        """Floating values in a window of a tile, as even light would give them. Black padding stays black."""
        flat = np.exp(self.down[window[0]] @ self.across[:, window[1]]).clip(_DARKEST, 1 / _DARKEST)
        offset = np.float32(self.offset) * (values != 0) if self.offset else 0
        return np.asarray((values - offset) / flat + offset)

    def removed(self, grey: Grey, window: Window) -> Grey:
        """The same, and without the stripes. Those grow with the light, so a window has its own strength."""
        if cv2.countNonZero(grey) < (1 - _BLACK) * grey.size:
            return grey  # It is padding or a mask's background, which only the true values can tell.
        columns, rows = self.columns[window[1]], self.rows[window[0]]
        if not (columns.any() or rows.any()):
            return self.evened(grey, window)
        means = (cv2.reduce(grey, axis, cv2.REDUCE_AVG).ravel() for axis in (0, 1))
        seen, due = (
            np.concatenate([each[1:] - each[:-1] for each in pair]) for pair in (means, (columns, rows))
        )
        if (strength := float(np.nan_to_num(seen) @ due) / (float(due @ due) + 1e-30)) > _FAINT:
            grey = grey - (rows[:, None] + columns) * np.float32(min(strength, _STRONGEST))
        return self.evened(grey, window)


@cache
def _polynomials() -> tuple[Array, Array, Array]:
    """From a polynomial's terms to a thumbnail's slopes; back again; and to the thumbnail itself."""
    basis = legvander(_centres(_CELLS), _DEGREE)
    steps, degrees = np.diff(basis, axis=0), np.add.outer(*[np.arange(_DEGREE + 1)] * 2).ravel()
    design = np.vstack([np.kron(basis, steps), np.kron(steps, basis)]) * (degrees <= _DEGREE)
    return design, np.linalg.pinv(design, 1e-9), np.kron(basis, basis)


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
