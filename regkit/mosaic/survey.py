"""A first look at every tile: whether they go together, which are blank, and the shading that they share."""

import math
from collections import Counter
from typing import NamedTuple, Self

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Shape, Window
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.images.image import Channel, Image
from regkit.images.windows import whole
from regkit.mosaic.repetition import repeats
from regkit.mosaic.shading import Glance, Shading
from regkit.mosaic.sharing import Crew

SMALLEST = 32  # pixels along a tile's side

_POOLED = 4  # pixels along the side of a cell in which detail is sought
_NOISY = 1.08  # times the variance that noise gives those cells: less is no detail, however many there are
_DEVIATIONS, _SCATTER = 3.0, 8.0  # by which that factor may stray, and its variance for one cell
_HIGHEST = 5.5  # deviations that noise reaches in one cell
_HIGH_PASS = np.array([[1, -2, 1], [-2, 4, -2], [1, -2, 1]], np.float32) / 6


@attrs.frozen(eq=False)
class Viewer:
    """Gives the grey values that tiles are matched by."""

    channel: Channel | None = None
    shading: Shading | None = None

    def __call__(self, tile: Image, window: Window) -> Image:
        part = tile.crop(window)
        part = part if self.channel is None else part.channel(self.channel)
        grey = part.grey().astype(np.float32, order="C")
        if self.shading and self.shading.shape == tile.frame.shape:
            grey = self.shading.removed(grey, window)
        return Image(grey, part.mask, Frame(grey.shape))


class _Seen(NamedTuple):
    shape: Shape
    kind: str
    names: tuple[str, ...]
    blank: bool
    patterned: bool
    glance: Glance


@attrs.frozen
class _Look:
    tiles: tuple[int, ...]
    viewer: Viewer

    def __call__(self, *images: Image) -> _Seen:
        (tile,) = images
        kind = f"{tile.corner.dtype} with {tile.channels} channel{'s' * (tile.channels > 1)}"
        seen = self.viewer(tile, whole(tile.frame.shape))
        small = min(tile.frame.shape) < SMALLEST
        return _Seen(
            tile.frame.shape,
            kind + " and opacity" * tile.alpha,
            tuple(tile.channel_names),
            small or _is_blank(seen.pixels, seen.mask),
            not small and repeats(seen.pixels, seen.mask),
            Glance.at(seen.pixels, seen.mask),
        )


def _is_blank(grey: Grey, mask: Mask) -> bool:
    """Whether its cells differ no more than the noise of single pixels explains."""
    if not mask.all():
        return not mask.any()
    height, width = (side // _POOLED for side in grey.shape)
    cells = cv2.resize(
        grey[: height * _POOLED, : width * _POOLED], (width, height), interpolation=cv2.INTER_AREA
    )
    detail, grain = (
        cv2.filter2D(each, -1, _HIGH_PASS)[1:-1, 1:-1] for each in (cells, grey[::_POOLED].copy())
    )
    noise, squares = float(np.square(grain).mean()) / _POOLED**2, np.square(detail)
    most = max(_NOISY, 1 + _DEVIATIONS * math.sqrt(_SCATTER / squares.size))
    return bool(squares.mean() <= most * noise and squares.max() <= _HIGHEST**2 * noise)


@attrs.frozen(eq=False)
class Survey:
    """What the tiles are like.

    Attributes:
        sizes: (tiles, 2), each one's width and height.
        blank: (tiles,), True where one holds only noise, so that no pair with it is worth a try.
        patterned: The tiles that repeat themselves.
        viewer: Gives a tile without the shading.
    """

    sizes: Array
    blank: Array
    patterned: frozenset[int]
    viewer: Viewer

    @classmethod
    def of(cls, crew: Crew, channel: Channel | None) -> Self:
        sources = crew.sources
        seen = crew.run("tiles", [_Look((at,), Viewer(channel)) for at in range(len(sources))])
        usual = Counter(each.kind for each in seen).most_common(1)[0][0]
        for source, each in zip(sources, seen, strict=True):
            if each.kind != usual:
                other = sources[[one.kind for one in seen].index(usual)]
                raise InputError(f"the tiles differ: {source.name} is {each.kind}, and {other.name} {usual}")
            if each.names != seen[0].names and Counter(each.names) == Counter(seen[0].names):
                raise InputError(
                    f"the tiles' channels are in different orders: {source.name} has {each.names}, and "
                    f"{sources[0].name} {seen[0].names}"
                )
            if min(each.shape) < SMALLEST:
                height, width = each.shape
                raise InputError(
                    f"{source.name} is {width} x {height}, and a tile needs {SMALLEST} px a side"
                )
        shape = Counter(each.shape for each in seen).most_common(1)[0][0]
        shading = Shading.of([each.glance for each in seen if each.shape == shape], shape)
        blank = np.array([each.blank for each in seen])
        # If most tiles look like noise, that may be what the scene looks like.
        blank &= blank.mean() < 0.5
        patterned = frozenset(at for at, each in enumerate(seen) if each.patterned)
        return cls(np.array([each.shape[::-1] for each in seen]), blank, patterned, Viewer(channel, shading))

    @property
    def side(self) -> float:
        """The length of a usual tile's side."""
        return float(np.median(np.sqrt(self.sizes.prod(1))))
