"""Both images' bands on one grid."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, trailing
from regkit.engine.candidate import scale_at_centre
from regkit.engine.patches import MOST_SAMPLES, choose_patches
from regkit.engine.picture import Picture
from regkit.engine.views import (
    View,
    can_turn,
    decompose,
    fingerprint,
    moved,
    nearest_view,
    rounded,
    view_within,
    whole_view,
    zoom_for,
)
from regkit.geometry.matrices import (
    inverted,
    is_affine,
    local_linear,
    resizing,
    scale_of,
    scaling,
    squeeze_of,
    translation,
)
from regkit.geometry.transform import Linear, Transform, linear
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition

T = TypeVar("T")

_OCTAVE = 3  # grids per doubling of scale: more fit each pose better, fewer serve more candidates
_MARGIN = 0.12  # of the footprint, left around it for the optimizer to move in
_WHOLE = {
    2: 640**2,
    3: 160**3,
}  # pixels; past this, a whole image is not decomposed for the sake of a small part
_RIM = 2  # samples; pooled bands fade towards a mask's edge, and a bend would follow that fading outwards
_FLAT = 6.0  # a view squeezed more than this would be mostly empty canvas
_SMEARED = 8.0  # times the extent that the scale in the middle gives: such a pose has run away
_NARROW = 0.25  # of the smaller image's size: a thinner overlap gets as many samples across as this would
_MOST_NARROW = 4
_BENT = 0.12  # change of scale across the overlap, past which one turn of the bands no longer holds


class Pair(NamedTuple):
    """Both images' bands in one window, where both are valid, and the window's matrix from the reference."""

    reference: Bands
    moving: Bands
    mask: Mask
    matrix: Matrix


class SamplingGrid:
    """A grid over the overlap at one pose, on to which the moving image is put at any pose nearby.

    The grid stays fixed, so that scores change smoothly with the pose.

    Attributes:
        rate: Samples for each reference pixel.
        detail: The share of the resolution that the images can supply. Fewer samples match more by chance.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        decomposition: Decomposition,
        resolution: int | None,
        pose: Transform,
        *,
        roam: bool = False,
        whole: bool = False,
        bends: bool = False,
        afresh: bool = False,
        within: tuple[Array, Array] | None = None,
    ) -> None:
        """With `roam`, the grid covers the whole reference, and the moving image may go anywhere.

        A large overlap is scored in a few patches, unless `whole` is set. With `bends`, the poses
        will be curved, and the whole overlap is scored. With `afresh`, bands are never warped.
        `within` is a box of the reference that is to stand for all of the overlap.
        """
        self.reference, self.moving, self.decomposition = reference, moving, decomposition
        self._fades = decomposition.step > 1 or not getattr(decomposition, "margin", 1)
        self._exact, self._roam, self._bends = resolution is None, roam, bends
        scale = scale_at_centre(moving, pose)
        even = 1.0 if resolution is None else reference.size / moving.size
        least, most = _footprint(moving, pose)
        if resolution is not None and not roam:
            resolution = round(resolution * _narrowness(reference, moving.size * scale, least, most))
        self._zoom = zoom_for(
            reference, moving, even * rounded(scale / even, _OCTAVE), resolution, decomposition.step
        )
        self._ndim, self._zoomed = reference.ndim, scaling(self._zoom, ndim=reference.ndim)
        self._stride = 1 / (scale * self._zoom)
        self.rate = self._zoom / decomposition.step
        pixels = min(reference.size, moving.size * scale) / max(scale, 1)
        self.detail = (
            1.0 if resolution is None else min(pixels / min(decomposition.step, 2) / resolution, 1.0)
        )
        low, high = everything = reference.bounds(self._zoomed)
        if not roam:
            margin = _MARGIN * min(reference.size, moving.size * scale)
            low, high = (
                np.maximum(low, (least - margin) * self._zoom),
                np.minimum(high, (most + margin) * self._zoom),
            )
        self.within, self._scale, self._sampled = within, scale, 1.0
        if within:
            self._sampled = float(
                np.prod(within[1] - within[0]) / np.prod(np.maximum(high - low, 1) / self._zoom)
            )
            low, high = np.maximum(low, within[0] * self._zoom), np.minimum(high, within[1] * self._zoom)
        boxes = [(low, high)] if (high > low + 2 * decomposition.step).all() else []
        due = math.dist(*moving.bounds()) * scale * self._zoom
        if not roam and np.prod(high - low) > (_SMEARED * due) ** self._ndim:
            boxes = []  # near a horizon, samples that suit the middle would be past counting
        if boxes and not (roam or whole or bends) and np.prod(high - low) > MOST_SAMPLES[self._ndim]:
            boxes, self._sampled = choose_patches(reference, moving, pose, self._zoom, low, high)
        self._is_whole = len(boxes) == 1 and np.array_equal(boxes[0], everything)
        self._boxes, self._pose, self._afresh = boxes, pose, afresh or bends
        self._middle, self._reach = (low + high) / 2 / self._zoom, (high - low) / 2 / self._zoom

    @cached_property
    def windows(self) -> list[View]:
        """The reference's bands."""
        return self.shared(None, lambda: [self._window(*box) for box in self._boxes])

    def shared(self, plugin: object, make: Callable[[], T]) -> T:
        """What a plugin makes of the reference's bands. If they are all of it, that is done only once."""
        if not self._is_whole:
            return make()
        key = fingerprint(plugin), fingerprint(self.decomposition), self._zoom, self._exact
        return self.reference.remember(key, make)

    @cached_property
    def _to_reference(self) -> list[Matrix]:
        return [inverted(window.matrix) for window in self.windows]

    @cached_property
    def _view(self) -> View | None:
        return None if self._afresh else self._turnable_view(self._pose, self._middle, self._reach)

    @property
    def path(self) -> str:
        """How the moving image gets here: "turned-bands" or "warped-image"."""
        return "warped-image" if self._view is None else "turned-bands"

    def _window(self, low: Array, high: Array) -> View:
        area = self.reference.area * self._zoom**self._ndim
        if self._exact or area > max(_WHOLE[self._ndim], 2 * np.prod(high - low)):
            return view_within(
                self.reference, self.decomposition, self._zoomed, (low, high), exact=self._exact
            )
        view = whole_view(self.reference, self.decomposition, self._zoomed)
        to_samples = view.matrix[0, 0] / self._zoom
        first = np.maximum(low * to_samples + view.matrix[:-1, -1], 0).astype(int)
        ends = (high * to_samples + view.matrix[:-1, -1] + 2).astype(int)
        window = tuple(map(slice, first.tolist()[::-1], ends.tolist()[::-1]))
        bands = np.ascontiguousarray(trailing(view.bands, *window))
        return View(bands, view.mask[window], translation(*-first) @ view.matrix)

    def _turnable_view(self, pose: Transform, centre: Array, reach: Array) -> View | None:
        """The moving image's bands, stretched nearly as the pose stretches them, if warping them will do."""
        if self._exact or not can_turn(self.decomposition, self._ndim) or not isinstance(pose, Linear):
            return None
        part = pose.matrix[:-1, :-1]
        if not is_affine(pose.matrix):
            back = inverted(pose.matrix)
            if np.abs(back[-1, :-1]) @ reach > _BENT / 1.5 * abs(back[-1, :-1] @ centre + back[-1, -1]):
                return None
            part = inverted(local_linear(back, centre))
        area = self.moving.area * (scale_of(part) * self._zoom) ** self._ndim
        if area > _WHOLE[self._ndim] or squeeze_of(part) > _FLAT:
            return None
        return nearest_view(self.moving, self.decomposition, part * self._zoom)

    def at(self, pose: Transform) -> Iterator[Pair]:
        """Put the moving image on each window."""
        back = inverted(pose.matrix) if isinstance(pose, Linear) else pose.inverse
        view, stride = self._view, self._stride
        if self._roam:
            stride = 1 / (scale_at_centre(self.moving, pose) * self._zoom)
            if view is not None:
                view = self._turnable_view(
                    pose, self.reference.centre, np.full(self._ndim, self.reference.size / 2)
                )
        for window, to_reference in zip(self.windows, self._to_reference, strict=True):
            if view is not None and isinstance(back, np.ndarray):
                bands, mask = moved(
                    view, view.matrix @ back @ to_reference, window.mask.shape, self.decomposition
                )
            else:
                step = self.decomposition.step
                shape = tuple(side * step for side in window.mask.shape)
                grid = to_reference @ resizing(1 / step, ndim=self._ndim)
                mapping = (
                    back @ grid if isinstance(back, np.ndarray) else (back @ linear(grid)).map_pixels(shape)
                )
                bands, mask = decompose(
                    self.moving, self.decomposition, mapping, shape, stride, exact=self._exact
                )
            mask = mask & window.mask
            yield Pair(
                window.bands,
                bands,
                kernels_for(self._ndim).inner(mask, _RIM) if self._bends and self._fades else mask,
                window.matrix,
            )

    def overlap(self, samples: int, pose: Transform) -> float:
        """What share of the smaller image's valid area this many samples are."""
        scale = scale_at_centre(self.moving, pose) if self._roam else self._scale
        smaller = min(self.reference.area, self.moving.area * scale**self._ndim)
        return min(samples / self._sampled / self.rate**self._ndim / smaller, 1.0) if samples else 0.0


def _narrowness(reference: Picture, size: float, least: Array, most: Array) -> float:
    """The factor by which the resolution must rise, so that a narrow overlap is still some samples across."""
    low, high = reference.bounds()
    sides = (np.minimum(high, most) - np.maximum(low, least)).tolist()
    needed = min(reference.size, size) * _NARROW / max(min(sides), 1)
    return min(rounded(needed, 1), _MOST_NARROW) if needed > 1 else 1


def _footprint(moving: Picture, pose: Transform) -> tuple[Array, Array]:
    if isinstance(pose, Linear):
        return moving.bounds(pose.matrix)
    places = pose(np.concatenate([moving.outline, moving.probes]))
    return places.min(0), places.max(0)
