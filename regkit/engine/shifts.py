"""Every shift of many poses at once, by FFT.

One image is turned through the angles, and the other is scaled or stretched. Forward transforms then
number angles plus scales, and only the inverse ones number their product.
"""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Shape, Vector
from regkit.base.progress import track
from regkit.base.threads import in_parallel
from regkit.engine.picture import Picture
from regkit.engine.spectra import RotatedSpectra, features
from regkit.engine.turns import Turns
from regkit.engine.views import View, half_turned, quick_view, rounded, zoom_for
from regkit.geometry.matrices import (
    homogeneous,
    inverted,
    project,
    scale_of,
    scaling,
    split_turn,
    squeeze_of,
    translation,
)
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition, Measure

_SMALLEST = 20  # pixels across; a smaller footprint matches anything
_THINNEST = 3.6  # a pose that squeezes one direction more than this leaves too little to match
_LONG = 4  # times the square of its size: a picture with such an area is a strip
_STRIPS_REACH = 2.5  # ratio of two strips' widths; a search of wider ratios would take minutes
# Few, so that spectra are shared.
_FFT_SIZES = {
    2: (16, 32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512),
    3: (12, 16, 18, 20, 24, 28, 32, 40, 48, 64),
}
_FEWEST_TURNS = 24  # with fewer, the runner-up among them says little of what chance can reach
_HEAVY = 200_000  # samples in a pose's transforms; with fewer, threads only wait on each other


class ShiftBox(NamedTuple):
    """A point of the moving image, and where it may land: a box in the space that `physical` leads to."""

    point: Vector
    physical: Matrix
    low: Vector
    high: Vector


class _Pairing(NamedTuple):
    """Turned copies of one image, and the linear map of the other, the still one."""

    turned: RotatedSpectra
    linear: Matrix
    turns_moving: bool


class _Peak(NamedTuple):
    """A flat place in the correlation, of this shape, between a turned copy and a view of the still image."""

    score: float
    place: int
    shape: Shape
    pairing: _Pairing
    turned: Matrix
    still: Matrix
    sides: Shape

    def matrix(self) -> Matrix:
        along = _shifts(self.shape, self.sides, self.pairing.turned.mask.shape)
        shift = [
            values[at] for values, at in zip(along, np.unravel_index(self.place, self.shape), strict=True)
        ]
        matrix: Matrix = inverted(self.still) @ translation(*shift[::-1]) @ self.turned
        return matrix if self.pairing.turns_moving else inverted(matrix)


@attrs.define
class ShiftSearch:
    """Finds the best shifts for poses that differ in their other parameters. It counts those `scored`."""

    reference: Picture
    moving: Picture
    decomposition: Decomposition
    measure: Measure
    resolution: int | None
    overlap: float
    box: ShiftBox | None
    scored: int = 0
    _turned: dict[tuple[object, ...], RotatedSpectra] = attrs.Factory(dict)
    _lock: threading.Lock = attrs.Factory(threading.Lock)

    def best(
        self,
        poses: Sequence[Matrix],
        turns: Turns,
        count: int,
        reach: tuple[float, float],
        enough: float,
        standout: float,
    ) -> list[tuple[float, Matrix]]:
        """The `count` highest peaks among the poses, each followed by each of the turns.

        It stops at a peak that is `enough`, or `standout` times as high as any pose's runner-up.
        """
        pictures, angles = (self.reference, self.moving), len(turns.copies) * len(turns.spins)
        if strips := all(each.area > _LONG * each.size**each.ndim for each in pictures):
            reach = reach[0], min(reach[1], _STRIPS_REACH)
        poses = sorted((pose for pose in poses if self._reaches(pose, reach)), key=self._unlikeliness)
        thinnest = max(_THINNEST, min((squeeze_of(pose[:-1, :-1]) for pose in poses), default=0))
        poses = [pose for pose in poses if squeeze_of(pose[:-1, :-1]) <= thinnest]
        if poses and strips and not (crossing := self._crossing(poses, turns.copies)).all():
            turns = turns._replace(copies=turns.copies[~crossing])
        each, peaks = math.ceil(count / max(len(poses) * angles, 1)), []
        heavy = angles * (self.resolution or 0) ** self.moving.ndim * reach[1] > _HEAVY
        found = (in_parallel if heavy else map)(
            lambda pose: self._search(self._pair(pose, turns), turns.spins, each, count), poses
        )
        runner_up = 0.0 if angles >= _FEWEST_TURNS else math.inf
        for _, some in zip(track("searching", poses), found, strict=True):
            peaks += some
            self.scored += angles
            runner_up = max(runner_up, some[min(len(some) - 1, 1)].score) if some else runner_up
            if some and some[0].score >= min(enough, standout * runner_up):
                break
        peaks.sort(key=lambda peak: -peak.score)
        return [(peak.score, peak.matrix()) for peak in peaks[:count]]

    def _reaches(self, pose: Matrix, reach: tuple[float, float]) -> bool:
        scale = scale_of(pose[:-1, :-1])
        ratio = self.moving.size * scale / self.reference.size
        pixels = min(self.reference.size, self.moving.size * scale) / max(scale, 1)
        return reach[0] <= max(ratio, 1 / ratio) <= reach[1] and pixels >= _SMALLEST

    def _crossing(self, poses: Sequence[Matrix], turns: Array) -> Array:
        """The turns at which two long strips only cross, going by the ellipses that they spread as."""
        own, other = (np.cov(picture.probes.T) for picture in (self.reference, self.moving))
        maps = turns[:, None] @ np.array(poses)[:, :-1, :-1]
        other = maps @ other @ maps.swapaxes(2, 3)
        larger = np.maximum(np.linalg.det(own), np.linalg.det(other))
        shares = np.sqrt(2 ** len(own) * larger / np.linalg.det(own + other))
        return np.asarray(shares.max(1) < self.overlap / 3)

    def _unlikeliness(self, pose: Matrix) -> float:
        """Footprints of one size, and no stretch, are likeliest, and cheapest too."""
        ratio = self.moving.size * scale_of(pose[:-1, :-1]) / self.reference.size
        return abs(math.log(ratio)) + math.log(squeeze_of(pose[:-1, :-1]))

    def _pair(self, pose: Matrix, turns: Turns) -> _Pairing:
        reference, moving, step = self.reference, self.moving, self.decomposition.step
        turn, upper = split_turn(pose[:-1, :-1])
        scale, signs, ndim = scale_of(upper), np.sign(upper.diagonal()), moving.ndim
        ratio = moving.size * scale / reference.size
        turns_moving = bool(ratio < 0.99 and np.abs(upper - np.diag(signs * scale)).sum() < 1e-6)
        if turns_moving:
            zoom = round(zoom_for(reference, moving, scale, self.resolution, step) * scale, 9)
            own, other = scaling(*zoom * signs), scaling(zoom / scale, ndim=ndim)
        else:
            # Stretched poses share the turned copies of a few sizes.
            shared = reference.size / moving.size * rounded(min(ratio, 1), 3)
            zoom = zoom_for(reference, moving, shared, self.resolution, step)
            own, other = scaling(zoom, ndim=ndim), homogeneous(zoom * upper)
        key = turns_moving, own.tobytes(), (turn.round(9) + 0.0).tobytes()
        with self._lock:
            if key not in self._turned:
                picture, copies = moving if turns_moving else reference, turns.copies
                if not turns.whole:
                    copies = copies @ turn if turns_moving else (copies @ turn).swapaxes(1, 2)
                self._turned[key] = RotatedSpectra(picture, self.decomposition, self.measure, own, copies)
        return _Pairing(self._turned[key], other, turns_moving)

    def _search(self, pairing: _Pairing, spins: Array, each: int, count: int) -> list[_Peak]:
        """One pose's `count` highest peaks, `each` to a turn at most, highest first."""
        picture = self.reference if pairing.turns_moving else self.moving
        views = [quick_view(picture, self.decomposition, pairing.linear)]
        if min(pairing.turned.area, int(np.count_nonzero(views[0].mask))) < 16:
            return []
        for spin in spins[1:]:
            if picture.ndim == 2:
                views.append(half_turned(views[0], picture, self.decomposition, pairing.linear))
            else:
                views.append(quick_view(picture, self.decomposition, homogeneous(spin) @ pairing.linear))
        shape = self._fft_shape([view.mask.shape for view in views], pairing.turned)
        results = [self._correlate(pairing, view, shape, each) for view in views]
        scores, places = (np.concatenate(parts) for parts in zip(*results, strict=True))
        wanted, matrices = scores > 0, pairing.turned.matrices
        if each == 1 and len(scores) > 2 and (picture.ndim == 2 or len(spins) > 1):
            # A peak shows at its neighbouring angles too, a little lower.
            apart = 1 if picture.ndim == 2 else len(matrices)
            around = np.concatenate([scores[-apart:], scores, scores[:apart]])
            wanted &= scores >= np.maximum(around[: len(scores)], around[2 * apart :])
        order = np.argsort(-scores, axis=None, kind="stable")
        peaks = []
        for at in order[wanted.flat[order]][:count].tolist():
            spin, copy = divmod(at // scores.shape[1], len(matrices))
            peaks.append(
                _Peak(
                    scores.item(at),
                    places.item(at),
                    shape,
                    pairing,
                    matrices[copy],
                    views[spin].matrix,
                    views[spin].mask.shape,
                )
            )
        return peaks

    def _correlate(self, pairing: _Pairing, view: View, shape: Shape, each: int) -> tuple[Array, Array]:
        """For each turned copy, the `each` best scores, and their flat places in its correlation."""
        turned, kernels = pairing.turned, kernels_for(view.mask.ndim)
        copies, masks = turned.banks(shape)
        # Dividing by the root of the shared area gives correlation x sqrt(overlap), as for any candidate.
        ((shared,),) = kernels.correlations(view.mask[None], masks)
        smaller = min(turned.area, float(np.count_nonzero(view.mask)))
        weight = (shared >= 0.9 * self.overlap * smaller) / np.sqrt(smaller * np.maximum(shared, 1))
        found, matrices = [], iter(turned.matrices)
        for maps in kernels.correlations(features(self.measure, *view[:2]), copies):
            maps *= weight
            if self.box is not None:
                shifts = _shifts(shape, view.mask.shape, turned.mask.shape)
                for values, matrix in zip(maps, matrices, strict=False):
                    values *= allowed(self.box, matrix, view.matrix, pairing.turns_moving, shifts)
            found.append(_peaks(maps, each))
        scores, places = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return scores, places

    def _fft_shape(self, stills: Sequence[Shape], turned: RotatedSpectra) -> Shape:
        """Shifts wrap around, which is harmless while no two that fall together both have enough overlap."""
        ndim, lengths = turned.mask.ndim, []
        filled = (turned.area / turned.mask.size) ** (1 / ndim)
        for sides, canvas in zip(zip(*stills, strict=True), turned.mask.shape, strict=True):
            side, other = min(sides), canvas * filled  # a spun copy is longer only by its empty corners
            needed = max(*sides, canvas, side + other - 2 * self.overlap * min(side, other))
            lengths.append(
                next((n for n in _FFT_SIZES[ndim] if n >= needed), cv2.getOptimalDFTSize(int(needed)))
            )
        return tuple(lengths)


def allowed(box: ShiftBox, turned: Matrix, still: Matrix, turns_moving: bool, shifts: list[Array]) -> Array:
    """Which shifts between the two grids keep the moving image within the limits, give or take a sample."""
    on_grid, off_grid = (turned, inverted(still)) if turns_moving else (still, inverted(turned))
    off_grid = box.physical @ off_grid
    along = off_grid[:-1, :-1] * (1 if turns_moving else -1)
    slack, steps = 0.75 * np.linalg.norm(along[0]), np.ix_(*shifts)[::-1]
    within: Array = np.array(True)
    for landed, row, low, high in zip(
        project(off_grid @ on_grid, box.point), along, box.low, box.high, strict=True
    ):
        places = sum(map(np.multiply, row, steps), landed)
        within = within & (places >= low - slack) & (places <= high + slack)
    return within


def _shifts(shape: Shape, still: Shape, turned: Shape) -> list[Array]:
    """The shifts that a correlation's places stand for, by axis. They lie about that between the centres."""
    firsts = (
        (side - canvas - length) // 2 for length, side, canvas in zip(shape, still, turned, strict=True)
    )
    return [(np.arange(length) - first) % length + first for length, first in zip(shape, firsts, strict=True)]


def _peaks(maps: Array, count: int) -> tuple[Array, Array]:
    """The heights and flat places of each map's `count` highest peaks."""
    if count > 1:
        maps = maps * (maps == np.array([kernels_for(values.ndim).dilate(values, 2) for values in maps]))
    flat = maps.reshape(len(maps), -1)
    places = flat.argmax(1)[:, None] if count == 1 else np.argsort(-flat, axis=1, kind="stable")[:, :count]
    return flat[np.arange(len(flat))[:, None], places], places
