"""Refining a dense bend window by window, where an image is too large to be scored whole.

Only the control points are held for all of it. A few windows are fitted first, and the rest follow only if
those show that there is something to gain.
"""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, cast

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.progress import track
from regkit.engine.candidate import Candidate
from regkit.engine.deforming import deform
from regkit.engine.nonrigid.dense import settled
from regkit.engine.problem import Optimizer, Problem
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import lattice
from regkit.geometry.spline import ControlGrid, Knots
from regkit.protocols import Bending

_MOST = 8192**2  # samples on the finest level; the control points grow with them
_SIDE, _APRON = 560, 24  # samples along a window's side, and how far it reaches into each neighbour
_CELL = 8.0  # samples from one control point to the next, at least
_LOOSEST = 16.0  # the stiffness that such a grid can follow
_PROBES = 3  # windows
_WORTHWHILE = 0.03  # samples that the probes must move by
_MATCHING = 0.3  # of the score so far: finer detail that matches less well is not the same in both images


class _Window(NamedTuple):
    """A box in the reference's pixels, with its apron."""

    low: Array
    high: Array


def refined(problem: Problem, reached: float, optimizer: Optimizer, start: Candidate) -> Candidate:
    """A bend that was fitted whole at the resolution `reached`, taken on towards the problem's own."""
    low, high = problem.reference.bounds()
    least, most = problem.moving.bounds(cast(BSplineTransform, start.transform).planar.matrix)
    overlap = _Window(np.maximum(low, least), np.minimum(high, most))
    across, finest = math.sqrt(abs(np.prod(overlap.high - overlap.low))) + 1, problem.finest(start)
    top = min(finest, math.sqrt(_MOST) / across / problem.rate(start) * finest)
    count = math.ceil(math.log2(top / reached) - 0.5)
    for done in range(1, count + 1):
        resolution = reached * (top / reached) ** (done / count)
        level = problem if (done, top) == (count, finest) else problem.at(round(resolution))
        if (finer := _refined(level, overlap, optimizer, start)) is None:
            break
        start = finer
    return start


def _refined(level: Problem, overlap: _Window, optimizer: Optimizer, start: Candidate) -> Candidate | None:
    """One level, or None if it has nothing to add."""
    bend, rate = cast(BSplineTransform, start.transform), level.rate(start)
    windows = [window for window in _tiling(overlap, rate) if level.reference.covers(_points(window)).any()]
    chosen = dict.fromkeys(
        np.linspace(0, len(windows), _PROBES + 2)[1:-1].astype(int).tolist() if windows else ()
    )
    half = level.at(round(level.finest(start) / 2))
    probes = [
        (deform([half.within(*windows[at]), level.within(*windows[at])], optimizer, start), windows[at])
        for at in chosen
    ]
    probes = [(fit, window) for fit, window in probes if fit.score > _MATCHING * start.score]
    moves = [(fit.transform.inverse(_points(w)) - bend.inverse(_points(w))) for fit, w in probes]
    if not probes or np.linalg.norm(moves @ bend.planar.matrix[:2, :2].T, axis=2).mean() * rate < _WORTHWHILE:
        return None
    used = [cast(Bending, fit.bending).fixed or 0 for fit, _ in probes]
    stiff = level.stiffened(max(float(np.median(used)), _LOOSEST))
    grid = _finer(bend.grid, max(_CELL / rate, cast(Bending, level.bending).spacing or 0))
    before = grid.refitted(bend.grid, bend.shifts)
    after = before.copy()
    for window in track("windows", windows):
        for fit in optimizer.optimize(stiff.within(*window), [start])[:1]:
            if fit.score > _MATCHING * start.score and isinstance(fit.transform, BSplineTransform):
                part, span, weights = _share(grid, window, overlap, rate)
                change = part.refitted(fit.transform.grid, fit.transform.shifts) - before[:, *span]
                after[:, *span] += weights * change
    level.note("windows")
    finer = settled(BSplineTransform(bend.planar, grid, after))
    score = float(np.median([fit.score for fit, _ in probes]))
    # The way back is fitted to the whole image, so the stiffness that is handed on stays the whole one's.
    return attrs.evolve(start, transform=finer, score=score)


def _tiling(overlap: _Window, rate: float) -> list[_Window]:
    ends, apron = [], _APRON / rate
    for low, high in zip(*overlap, strict=True):
        cuts = np.linspace(low, high, max(math.ceil((high - low) * rate / _SIDE), 1) + 1)
        ends.append([(first - apron, last + apron) for first, last in itertools.pairwise(cuts)])
    return [_Window(*np.transpose([x, y])) for y, x in itertools.product(*ends[::-1])]


def _points(window: _Window) -> Array:
    """Some that are spread over its inner part."""
    return np.asarray(window.low + (0.1 + 0.8 * lattice((2, 2), 8)) * (window.high - window.low))


def _finer(grid: ControlGrid, spacing: float) -> ControlGrid:
    """One over the same area, whose control points are no further apart than this."""
    spans = [(knots.places(1)[0], knots.places(1)[-1]) for knots in grid.axes]
    spacing = min(spacing, grid.x.spacing)
    return ControlGrid(*(Knots(a - spacing, spacing, math.ceil((b - a) / spacing) + 3) for a, b in spans))


def _share(
    grid: ControlGrid, window: _Window, overlap: _Window, rate: float
) -> tuple[ControlGrid, Sequence[slice], Array]:
    """A window's control points, their place in the grid, and its say in each, which neighbours share."""
    axes, spans, ramps, apron = [], [], [], _APRON / rate
    for knots, low, high, first, last in zip(grid.axes, *window, *overlap, strict=True):
        places = knots.first + knots.spacing * np.arange(knots.count)
        # The outer half of an apron has too little beyond it to be trusted.
        rise = np.clip((places - low) / apron - 0.5, 0, 1) if low > first else places > low
        fall = np.clip((high - places) / apron - 0.5, 0, 1) if high < last else places < high
        used = np.flatnonzero(rise * fall)
        axes.append(Knots(places[used[0]], knots.spacing, len(used)))
        spans.append(slice(used[0], used[-1] + 1))
        ramps.append((rise * fall)[used].astype(np.float32))
    return ControlGrid(*axes), spans[::-1], reduce(np.multiply.outer, ramps[::-1])
