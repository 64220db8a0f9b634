"""Both images' bands on one grid."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix
from regkit.engine.candidate import scale_at_centre
from regkit.engine.patches import MOST_SAMPLES, choose_patches
from regkit.engine.picture import Picture
from regkit.engine.views import (
    View,
    decompose,
    eroded,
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
)
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Decomposition

_OCTAVE = 3  # grids per doubling of scale: more fit each pose better, fewer serve more candidates
_MARGIN = 0.12  # of the footprint, left around it for the optimizer to move in
_WHOLE = 640**2  # pixels; past this, a whole image is not decomposed for the sake of a small part
_RIM = 2  # samples; bands fade towards a mask's edge, and a bend would follow that fading outwards
_FLAT = 6.0  # a view squeezed more than this would be mostly empty canvas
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
        windows: The reference's bands.
        path: "turned-bands" or "warped-image".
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
    ) -> None:
        """With `roam`, the grid covers the whole reference, and the moving image may go anywhere.

        A large overlap is scored in a few patches, unless `whole` is set. With `bends`, the poses
        will be curved, and the whole overlap is scored.
        """
        self.reference, self.moving, self.decomposition = reference, moving, decomposition
        self._exact, self._roam, self._bends = resolution is None, roam, bends
        scale = scale_at_centre(moving, pose)
        even = 1.0 if resolution is None else reference.size / moving.size
        self._zoom = zoom_for(
            reference, moving, even * rounded(scale / even, _OCTAVE), resolution, decomposition.step
        )
        self._stride = 1 / (scale * self._zoom)
        self.rate = self._zoom / decomposition.step
        pixels = min(reference.size, moving.size * scale) / max(scale, 1)
        self.detail = (
            1.0 if resolution is None else min(pixels / min(decomposition.step, 2) / resolution, 1.0)
        )
        low, high = reference.bounds(scaling(self._zoom))
        if not roam:
            least, most = _footprint(moving, pose)
            margin = _MARGIN * min(reference.size, moving.size * scale)
            low, high = (
                np.maximum(low, (least - margin) * self._zoom),
                np.minimum(high, (most + margin) * self._zoom),
            )
        boxes = [(low, high)] if (high > low + 2 * decomposition.step).all() else []
        self._scale, self._sampled = scale, 1.0
        if boxes and not (roam or whole or bends) and np.prod(high - low) > MOST_SAMPLES:
            boxes, area = choose_patches(reference, moving, pose, self._zoom, low, high)
            self._sampled = sum(float(np.prod(end - start)) for start, end in boxes) / max(area, 1)
        self.windows = [self._window(*box) for box in boxes]
        self._to_reference = [inverted(window.matrix) for window in self.windows]
        centre, reach = (low + high) / 2 / self._zoom, (high - low) / 2 / self._zoom
        self._view = None if bends else self._turnable_view(pose, centre, reach)
        self.path = "warped-image" if self._view is None else "turned-bands"

    def _window(self, low: Array, high: Array) -> View:
        linear = scaling(self._zoom)
        if self._exact or self.reference.area * self._zoom**2 > max(_WHOLE, 2 * np.prod(high - low)):
            return view_within(self.reference, self.decomposition, linear, (low, high), exact=self._exact)
        view = whole_view(self.reference, self.decomposition, linear)
        to_samples = view.matrix[0, 0] / self._zoom
        left, top = np.maximum(low * to_samples + view.matrix[:2, 2], 0).astype(int).tolist()
        right, bottom = (high * to_samples + view.matrix[:2, 2] + 2).astype(int).tolist()
        matrix = view.matrix.copy()
        matrix[:2, 2] -= left, top
        bands = np.ascontiguousarray(view.bands[:, top:bottom, left:right])
        return View(bands, view.mask[top:bottom, left:right], matrix)

    def _turnable_view(self, pose: Transform, centre: Array, reach: Array) -> View | None:
        """The moving image's bands, stretched nearly as the pose stretches them, if warping them will do."""
        if self._exact or not hasattr(self.decomposition, "turn") or not isinstance(pose, Planar):
            return None
        linear = pose.matrix
        if not is_affine(linear):
            back = inverted(linear)
            if np.abs(back[2, :2]) @ reach > _BENT / 1.5 * abs(back[2, :2] @ centre + back[2, 2]):
                return None
            linear = inverted(local_linear(back, centre))
        if self.moving.area * (scale_of(linear) * self._zoom) ** 2 > _WHOLE:
            return None
        if squeeze_of(linear) > _FLAT:
            return None
        return nearest_view(self.moving, self.decomposition, linear[:2, :2] * self._zoom)

    def at(self, pose: Transform) -> Iterator[Pair]:
        """Put the moving image on each window."""
        back = inverted(pose.matrix) if isinstance(pose, Planar) else pose.inverse
        view, stride = self._view, self._stride
        if self._roam:
            stride = 1 / (scale_at_centre(self.moving, pose) * self._zoom)
            if view is not None:
                view = self._turnable_view(pose, self.reference.centre, np.full(2, self.reference.size / 2))
        for window, to_reference in zip(self.windows, self._to_reference, strict=True):
            height, width = window.mask.shape
            if view is not None and isinstance(back, np.ndarray):
                bands, mask = moved(
                    view, view.matrix @ back @ to_reference, (height, width), self.decomposition
                )
            else:
                step = self.decomposition.step
                shape, grid = (height * step, width * step), to_reference @ resizing(1 / step)
                mapping = (
                    back @ grid if isinstance(back, np.ndarray) else (back @ Planar(grid)).map_pixels(shape)
                )
                bands, mask = decompose(
                    self.moving, self.decomposition, mapping, shape, stride, exact=self._exact
                )
            mask = mask & window.mask
            yield Pair(window.bands, bands, eroded(mask, _RIM) if self._bends else mask, window.matrix)

    def overlap(self, samples: int, pose: Transform) -> float:
        """What share of the smaller image's valid area this many samples are."""
        scale = scale_at_centre(self.moving, pose) if self._roam else self._scale
        smaller = min(self.reference.area, self.moving.area * scale**2)
        return min(samples / self._sampled / self.rate**2 / smaller, 1.0) if samples else 0.0


def _footprint(moving: Picture, pose: Transform) -> tuple[Array, Array]:
    if isinstance(pose, Planar):
        return moving.bounds(pose.matrix)
    places = pose(np.concatenate([moving.outline, moving.probes]))
    return places.min(0), places.max(0)
