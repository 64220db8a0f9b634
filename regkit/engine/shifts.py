"""Every shift of many poses at once, by FFT.

One image is turned through the angles, and the other is scaled or stretched. Forward transforms then
number angles plus scales, and only the inverse ones number their product.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from regkit.arrays import Array, Bands, Mask, Matrix, Shape
from regkit.engine.objective import encoder
from regkit.engine.picture import Picture
from regkit.engine.views import View, moved, view_within, whole_view, zoom_for
from regkit.geometry.matrices import project, rotation, scaling, split_turn, translation
from regkit.parallel import in_parallel
from regkit.progress import track
from regkit.protocols import Decomposition, Measure

_WIDEST = 1.45  # times the image's size: a turned copy's corners past this cost more than they tell
_SMALLEST = 20  # pixels across; a smaller footprint matches anything
_FFT_SIZES = (
    16,
    32,
    48,
    64,
    80,
    96,
    128,
    160,
    192,
    256,
    320,
    384,
    512,
    640,
    768,
    1024,
)  # few, to share spectra
_CHUNK = 2**18  # values in one batch of inverse transforms: what stays in the processor's cache


def _features(measure: Measure, bands: Bands, mask: Mask) -> Bands:
    if not mask.any():
        return np.zeros((1, *mask.shape), np.float32)
    return np.asarray(measure.features(encoder(measure, bands, mask)(bands), mask), np.float32)  # type: ignore[attr-defined]


class _Turned:
    """Copies of one image at several angles, each centred on the same canvas."""

    def __init__(
        self, picture: Picture, decomposition: Decomposition, measure: Measure, linear: Matrix, angles: Array
    ) -> None:
        step = decomposition.step
        centre = np.mean(picture.bounds(np.eye(3)), axis=0)
        turns = np.array([rotation(angle) for angle in angles]) @ linear @ translation(*-centre)
        half = np.abs(turns[:, :2, :2] @ (picture.outline - centre).T).max((0, 2))
        if len(angles) > 1:
            half = np.minimum(half, _WIDEST / 2 * math.sqrt(picture.area) * abs(linear[0, 0]))
            half = np.minimum(half, _WIDEST * picture.size * abs(linear[0, 0]))
        if hasattr(decomposition, "turn"):
            source = whole_view(picture, decomposition, linear)
            width, height = np.ceil(2 * half / step).astype(int).tolist()
            matrices = translation((width - 1) / 2, (height - 1) / 2) @ scaling(1 / step) @ turns
            mappings = source.matrix @ np.linalg.inv(matrices)
            views = [
                View(*moved(source, mapping, (height, width), decomposition, angle), matrix)
                for mapping, angle, matrix in zip(mappings, angles, matrices, strict=True)
            ]
        else:
            views = [view_within(picture, decomposition, turn, (-half, half)) for turn in turns]
        self.matrices = np.array([view.matrix for view in views])
        self.mask = np.mean([view.mask for view in views], axis=0, dtype=np.float32)
        self._features = np.array(np.broadcast_arrays(*(_features(measure, *view[:2]) for view in views)))
        self._spectra: dict[Shape, tuple[Array, Array]] = {}

    def spectra(self, shape: Shape) -> tuple[Array, Array]:
        """Conjugate spectra of the features, (bands, angles, ...), and of the mean mask."""
        if shape not in self._spectra:
            features = np.fft.rfft2(self._features.swapaxes(0, 1), shape, norm="ortho")
            self._spectra[shape] = np.conj(features, out=features), np.conj(np.fft.rfft2(self.mask, shape))
        return self._spectra[shape]


class ShiftSearch:
    """Finds the best shifts for poses that differ in their other parameters."""

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        decomposition: Decomposition,
        measure: Measure,
        resolution: int | None,
        overlap: float,
        shift_box: tuple[Array, Array, Array] | None,
    ) -> None:
        """`shift_box` is a point of the moving image, and the least and greatest (x, y) where it may land."""
        self._reference, self._moving, self._decomposition, self._measure = (
            reference,
            moving,
            decomposition,
            measure,
        )
        self._resolution, self._overlap, self._shift_box = resolution, overlap, shift_box
        self._turned: dict[tuple[object, ...], _Turned] = {}

    def best(
        self, poses: Sequence[Matrix], count: int, reach: tuple[float, float]
    ) -> list[tuple[float, Matrix]]:
        """The `count` highest peaks. Poses whose ratio of footprints is outside `reach` are left out."""
        groups: dict[tuple[float, ...], list[float]] = defaultdict(list)
        for pose in poses:
            radians, a, b, d = split_turn(pose)
            groups[round(a, 9), round(b, 9), round(d, 9)].append(round(radians, 9))
        jobs = [job for (a, b, d), angles in groups.items() if (job := self._plan(a, b, d, angles, reach))]
        each = math.ceil(count / max(sum(len(turned.matrices) for turned, _, _ in jobs), 1))
        found = in_parallel(lambda job: self._correlate(*job, each), jobs)
        peaks = [peak for _, some in zip(track("searching", jobs), found, strict=True) for peak in some]
        peaks.sort(key=lambda peak: -peak[0])
        return peaks[:count]

    def _plan(
        self, a: float, b: float, d: float, angles: list[float], reach: tuple[float, float]
    ) -> tuple[_Turned, Matrix, bool] | None:
        """The turned copies, the map of the other image, and whether the moving one is turned."""
        reference, moving, scale = self._reference, self._moving, math.sqrt(abs(a * d))
        ratio = moving.size * scale / reference.size
        pixels = min(reference.size, moving.size * scale) / max(scale, 1)
        if not reach[0] <= max(ratio, 1 / ratio) <= reach[1] or pixels < _SMALLEST:
            return None
        step = self._decomposition.step
        turn_moving = ratio < 1 and abs(b) + abs(a - abs(d)) < 1e-6
        if turn_moving:
            zoom = round(zoom_for(reference, moving, scale, self._resolution, step) * scale, 9)
            linear, other = np.diag([zoom, math.copysign(zoom, d), 1]), scaling(zoom / scale)
        else:
            # Stretched poses share the turned copies of a few sizes.
            shared = reference.size / moving.size * 2 ** (round(2 * math.log2(min(ratio, 1))) / 2)
            zoom = zoom_for(reference, moving, shared, self._resolution, step)
            linear, other = scaling(zoom), scaling(zoom) @ np.array([[a, b, 0], [0, d, 0], [0, 0, 1]])
        key = turn_moving, linear.tobytes(), *angles
        if key not in self._turned:
            picture, turns = (moving, np.array(angles)) if turn_moving else (reference, -np.array(angles))
            self._turned[key] = _Turned(picture, self._decomposition, self._measure, linear, turns)
        return self._turned[key], other, turn_moving

    def _correlate(
        self, turned: _Turned, linear: Matrix, turn_moving: bool, each: int
    ) -> list[tuple[float, Matrix]]:
        picture = self._reference if turn_moving else self._moving
        view = view_within(picture, self._decomposition, linear, picture.bounds(linear))
        sides, canvas = np.array(view.mask.shape), np.array(turned.mask.shape)
        smaller = min(float(turned.mask.sum()), float(np.count_nonzero(view.mask)))
        if smaller < 16:
            return []
        # Shifts wrap around, which is harmless while no two that fall together both have enough overlap.
        inner = np.minimum(np.minimum(sides, canvas), canvas * math.sqrt(turned.mask.mean()))
        needed = np.maximum(
            np.maximum(sides, canvas),
            sides + canvas * math.sqrt(turned.mask.mean()) - 2 * self._overlap * inner,
        )
        height, width = (
            next((n for n in _FFT_SIZES if n >= side), 0) or cv2.getOptimalDFTSize(math.ceil(side))
            for side in needed
        )
        shape = height, width
        spectra, mask_spectrum = turned.spectra(shape)
        spectrum = np.fft.rfft2(_features(self._measure, view.bands, view.mask), shape, norm="ortho")
        shared = np.fft.irfft2(mask_spectrum * np.fft.rfft2(view.mask.astype(np.float32), shape), shape)
        enough = shared >= 0.9 * self._overlap * smaller
        weight = enough * np.sqrt(height * width / (np.maximum(shared, 1) * smaller), dtype=np.float32)
        middle = (sides - canvas) // 2
        dy, dx = ((np.arange(n) - m + n // 2) % n + m - n // 2 for n, m in zip(shape, middle, strict=True))
        from_view = np.linalg.inv(view.matrix)
        scores, places = np.empty((len(turned.matrices), each)), np.empty((len(turned.matrices), each), int)
        chunk = max(_CHUNK // (height * width), 1)
        for first in range(0, len(scores), chunk):
            some = slice(first, first + chunk)
            product = spectra[0, some] * spectrum[0]
            for band in range(1, min(len(spectrum), len(spectra))):
                product += spectra[band, some] * spectrum[band]
            maps = np.fft.irfft2(product, shape, norm="ortho")
            maps *= weight
            if self._shift_box is not None:
                for values, matrix in zip(maps, turned.matrices[some], strict=True):
                    values[~self._allowed(matrix, view.matrix, turn_moving, dx, dy)] = -np.inf
            scores[some], places[some] = _peaks(maps, each)
        best = scores[:, 0]
        # A peak shows at its neighbouring angles too, a little lower.
        stands_out = (
            (best >= np.roll(best, 1)) & (best >= np.roll(best, -1)) if each == 1 else np.isfinite(best)
        )
        found = []
        for index in np.flatnonzero(stands_out):
            for score, place in zip(scores[index], places[index], strict=True):
                if score > 0:
                    matrix = (
                        from_view
                        @ translation(dx[place % width], dy[place // width])
                        @ turned.matrices[index]
                    )
                    found.append((float(score), matrix if turn_moving else np.linalg.inv(matrix)))
        return found

    def _allowed(self, turned: Matrix, still: Matrix, turn_moving: bool, dx: Array, dy: Array) -> Array:
        """Which shifts between the two grids keep the moving image within the limits, give or take a sample."""
        assert self._shift_box is not None
        point, low, high = self._shift_box
        to_moving, from_reference = (
            (turned, np.linalg.inv(still)) if turn_moving else (still, np.linalg.inv(turned))
        )
        landed = project(from_reference @ to_moving, point)
        along = from_reference[:2, :2] if turn_moving else -from_reference[:2, :2]
        places = landed[:, None, None] + along[:, :1, None] * dx + along[:, 1:, None] * dy[:, None]
        slack = 0.75 * np.hypot(*along[0])
        allowed: Array = (
            (places >= low[:, None, None] - slack) & (places <= high[:, None, None] + slack)
        ).all(0)
        return allowed


def _peaks(maps: Array, count: int) -> tuple[Array, Array]:
    """The heights and flat places of each map's `count` highest peaks."""
    if count > 1:
        summits = np.array([cv2.dilate(values, np.ones((5, 5), np.uint8)) for values in maps])
        maps = np.where(maps == summits, maps, -np.inf)
    flat = maps.reshape(len(maps), -1)
    places = flat.argmax(1)[:, None] if count == 1 else np.argsort(-flat, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(flat, places, 1), places
