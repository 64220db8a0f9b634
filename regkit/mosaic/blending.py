"""Drawing any window of a mosaic from the few tiles that reach into it."""

from collections.abc import Sequence
from functools import lru_cache, partial

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Grey, Shape, Window
from regkit.base.errors import InputError
from regkit.base.notices import collecting
from regkit.base.wording import option
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted, translation
from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.images.windows import relative, shape_of, whole
from regkit.kernels.plane import interpolate
from regkit.mosaic.overlaps import corners
from regkit.mosaic.shading import Glance, Shading
from regkit.mosaic.sources import Source
from regkit.warping import Canvas, Interpolation, Resampler
from regkit.warping.drawing import Drawing
from regkit.warping.sampling import restore, working_type
from regkit.warping.values import resampler_for

_HELD = 2**29  # bytes of tiles, at most. With less than two rows of them, each is read several times.
_GLANCED = 100  # tiles that the shading is taken from
_DOUBTED = 1e-10  # the weight of a tile that is not trusted: it fills gaps, and ghosts no other


def _shadings(sources: Sequence[Source], sizes: Array, sample: Image) -> list[Shading]:
    """Each channel's."""
    if np.ptp(sizes, axis=0).any():
        raise InputError(f"{option('shading')}: the tiles differ in size, so they share none")
    glances, shape = [], sample.frame.shape
    for at in np.unique(np.linspace(0, len(sources) - 1, _GLANCED).astype(int)).tolist():
        with collecting():
            tile = sources[at].read()
        planes = np.moveaxis(np.atleast_3d(tile.pixels), 2, 0)[: tile.channels]
        glances.append([Glance.at(np.abs(plane).astype(np.float32), tile.mask) for plane in planes])
    return [Shading.of(channel, shape) for channel in zip(*glances, strict=True)]


class Blend:
    """Called with a window of the mosaic, it gives the image there.

    A tile's weight falls linearly to its edges. Without `feather`, the tile with the most weight is taken.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        transforms: Sequence[Transform],
        trusted: Sequence[bool],
        sample: Image,
        *,
        feather: bool,
        shading: bool,
        interpolation: Interpolation | None,
        labels: bool,
        fill: ArrayLike | None,
    ) -> None:
        self._transforms, self._trusted = transforms, trusted
        self._sizes = np.array([(each.moving or sample.frame).shape[::-1] for each in transforms])
        outlines = corners(np.array([each.matrix for each in transforms]), self._sizes)
        self._lows, self._highs = (
            np.floor(outlines.min(1)).astype(int),
            np.ceil(outlines.max(1)).astype(int) + 1,
        )
        canvas = Canvas(transforms[0].reference or sample.frame)
        self._model = resampler_for(
            sample, transforms[0], canvas, interpolation, labels, fill, antialias=True
        )
        if shading and self._model.labels:
            raise InputError(f"{option('shading')}: labels have none to correct")
        self._feather = feather and not (self._model.labels or self._model.flags)
        shadings = _shadings(sources, self._sizes, sample) if shading else []
        kind = "labels" if self._model.labels else sample.quantity.kind
        self._sample = attrs.evolve(sample, quantity=attrs.evolve(sample.quantity, kind=kind), companions=())
        in_a_row = np.count_nonzero(
            (self._lows[:, 1] <= (y := np.median(outlines[..., 1]))) & (y < self._highs[:, 1])
        )
        room = _HELD // (sample.pixels.nbytes + sample.mask.nbytes)
        read = partial(_drawing, sources, transforms, self._model, sample.corner.dtype, shadings)
        self._drawing = lru_cache(max(min(room, 3 * int(in_a_row) + 8), 1))(read)

    def __call__(self, window: Window) -> Image:
        fill, shape = self._model.fill, shape_of(window)
        first, last = (window[1].start, window[0].start), (window[1].stop, window[0].stop)
        total = np.zeros(shape + fill.shape, working_type(fill.dtype) if self._feather else fill.dtype)
        weights, each = (
            np.zeros(shape, total.real.dtype if self._feather else np.float32),
            (..., *[None] * fill.ndim),
        )
        for at in np.flatnonzero(((self._lows < last) & (self._highs > first)).all(1)).tolist():
            (left, top), (right, bottom) = (
                np.maximum(self._lows[at], first),
                np.minimum(self._highs[at], last),
            )
            own = slice(int(top), int(bottom)), slice(int(left), int(right))
            part, place = self._drawing(at)(own), relative(own, window)
            weight = self._weight(at, own) * part.mask
            if self._feather:
                total[place] += np.where(part.mask[each], part.pixels, 0) * weight[each]
                weights[place] += weight
            else:
                np.copyto(total[place], part.pixels, where=(weight > weights[place])[each])
                np.maximum(weights[place], weight, out=weights[place])
        covered = weights > 0
        if self._feather:
            total = restore(np.divide(total, weights[each], out=total, where=covered[each]), fill.dtype)
        np.copyto(total, fill, where=~covered[each])
        return attrs.evolve(self._sample, pixels=total, mask=covered, frame=Frame(shape))

    def _weight(self, at: int, window: Window) -> Grey:
        back = inverted(self._transforms[at].matrix) @ translation(window[1].start, window[0].start)
        weight = interpolate(_tent(tuple(self._sizes[at].tolist()[::-1])), back, shape_of(window))
        return weight if self._trusted[at] else weight * np.float32(_DOUBTED)


def _drawing(
    sources: Sequence[Source],
    transforms: Sequence[Transform],
    model: Resampler,
    dtype: np.dtype,
    shadings: Sequence[Shading],
    at: int,
) -> Drawing:
    """Read a tile, and make it ready to be drawn as the `model` draws the first."""
    with collecting():
        tile, transform = sources[at].read(), transforms[at]
    if (tile.frame.shape, tile.corner.dtype) != ((transform.moving or tile.frame).shape, dtype):
        raise InputError(f"{sources[at].name} has changed since it was registered")
    if shadings:
        tile = attrs.evolve(tile, pixels=tile.pixels.copy())
        for plane, shading in zip(np.moveaxis(np.atleast_3d(tile.pixels), 2, 0), shadings, strict=False):
            even = shading.evened(plane.astype(working_type(dtype)), whole(plane.shape))
            np.copyto(plane, restore(even, dtype), where=tile.mask)
    resampler = attrs.evolve(model, transform=transform, shape=tile.frame.shape)
    return Drawing(attrs.evolve(tile, companions=()), resampler)


@lru_cache(4)
def _tent(shape: Shape) -> Grey:
    down, across = (np.minimum(np.arange(side) + 0.5, side - 0.5 - np.arange(side)) / side for side in shape)
    return np.outer(down, across).astype(np.float32)
