"""An image's bands on a chosen grid."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, Shape
from regkit.base.errors import PluginError
from regkit.engine.picture import Picture
from regkit.engine.pyramid import pull
from regkit.geometry.matrices import (
    centre_of,
    inverted,
    is_affine,
    local_linear,
    resizing,
    scale_of,
    scaling,
    split_turn,
    translation,
)
from regkit.protocols import Decomposition

_OCTAVE = 3  # views per doubling of scale: more fit each pose better, fewer serve more candidates
_SLANT = 0.2  # the same trade for shear and stretch
_ROUGH_SLANT = 0.5  # and for a search, which can bear edges that are a few degrees off
_SIZE = 128  # pixels across one of those views
_FEWEST = 28  # samples across; a smaller image is enlarged, since measures need this many


class View(NamedTuple):
    """Bands, which of their samples are valid, and the matrix from the image's pixels to those samples."""

    bands: Bands
    mask: Mask
    matrix: Matrix


def zoom_for(reference: Picture, moving: Picture, scale: float, resolution: int | None, step: int) -> float:
    """The factor by which the reference is resized before it is decomposed, for a map of this scale."""
    footprint = min(reference.size, moving.size * scale)
    sharpest = min(1.0, 1 / scale)  # neither image is shown finer than the coarser one's pixels
    wanted = math.inf if resolution is None else resolution * step / footprint
    return min(wanted, max(sharpest, _FEWEST * step / footprint))


def decompose(
    picture: Picture,
    decomposition: Decomposition,
    mapping: Matrix | Array,
    shape: Shape,
    stride: float,
    *,
    exact: bool = False,
) -> tuple[Bands, Mask]:
    """Sample the picture and decompose it: the general path. `shape` is in pixels, not in samples."""
    step = decomposition.step
    pixels, weight = picture.sample(mapping, shape, stride, exact=exact)
    mask = weight > 200
    bands = decomposition.decompose(pixels, mask)
    expected = shape[0] // step, shape[1] // step
    if np.shape(bands)[1:] != expected:
        raise PluginError(
            f"{type(decomposition).__name__}.decompose returned shape {np.shape(bands)}, "
            f"not (bands, {expected[0]}, {expected[1]})"
        )
    if step > 1:
        mask = cv2.resize(weight, expected[::-1], interpolation=cv2.INTER_AREA) > 160
    if margin := getattr(decomposition, "margin", 1):
        mask = eroded(mask, margin)
    return np.ascontiguousarray(bands, np.float32), mask


def eroded(mask: Mask, margin: int) -> Mask:
    """The mask without its `margin` outermost samples, at the border too."""
    square = np.ones((2 * margin + 1,) * 2, np.uint8)
    return cv2.erode(mask.view(np.uint8), square, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)).view(
        np.bool_
    )


def view_within(
    picture: Picture,
    decomposition: Decomposition,
    linear: Matrix,
    bounds: tuple[Array, Array],
    *,
    exact: bool = False,
) -> View:
    """The bands of the picture after the map `linear`, within bounds that are given after that map."""
    step = decomposition.step
    origin = np.floor(bounds[0])
    width, height = (np.maximum(np.ceil((bounds[1] - origin + 1) / step), 2) * step).astype(int).tolist()
    matrix = translation(*-origin) @ linear
    mapping = inverted(matrix)
    bands, mask = decompose(picture, decomposition, mapping, (height, width), scale_of(mapping), exact=exact)
    return View(bands, mask, resizing(1 / step) @ matrix)


def whole_view(
    picture: Picture, decomposition: Decomposition, linear: Matrix, *, exact: bool = False
) -> View:
    """The bands of all of the picture after the map `linear`, computed once."""
    linear = linear.round(9) + 0.0  # the same view, however its factor was arrived at
    key = type(decomposition), repr(decomposition), linear.tobytes(), exact
    return picture.remember(
        key, lambda: view_within(picture, decomposition, linear, picture.bounds(linear), exact=exact)
    )


def rounded(factor: float, per_octave: int) -> float:
    """The nearest of a few factors, so that views can be shared."""
    return float(2 ** (round(per_octave * math.log2(factor)) / per_octave))


def nearest_view(
    picture: Picture, decomposition: Decomposition, linear: Array, slant: float = _SLANT
) -> View:
    """A shared view that is within a turn and a small stretch of the picture after the 2x2 map `linear`."""
    _, a, b, d = split_turn(linear)
    stretch = math.exp(round(math.log(a / abs(d)) / slant) * slant / 2)
    shear = round(b / a / slant) * slant
    # Sizes count from the picture's own, which is where a search at a set resolution looks first.
    size = rounded(scale_of(linear) * picture.size / _SIZE, _OCTAVE) * _SIZE / picture.size
    shape = np.array([[stretch, stretch * shear, 0], [0, math.copysign(1 / stretch, d), 0], [0, 0, 1]])
    return whole_view(picture, decomposition, scaling(size) @ shape)


def moved(view: View, mapping: Matrix, shape: Shape, decomposition: Decomposition) -> tuple[Bands, Mask]:
    """Warp a view's bands and not its image: the fast path of a decomposition that can `turn`."""
    linear = mapping if is_affine(mapping) else local_linear(mapping, centre_of(shape))
    radians = math.atan2(linear[0, 1] - linear[1, 0], linear[0, 0] + linear[1, 1])
    bands = np.array([pull(band, mapping, shape, replicate=True) for band in view.bands])
    mask = pull(view.mask.view(np.uint8), mapping, shape).view(np.bool_)
    return decomposition.turn(bands, radians), mask  # type: ignore[attr-defined]


def quick_view(picture: Picture, decomposition: Decomposition, linear: Matrix) -> View:
    """All of the picture after the map `linear`, by the fast path if the decomposition has it."""
    low, high = picture.bounds(linear)
    if not hasattr(decomposition, "turn"):
        return view_within(picture, decomposition, linear, (low, high))
    step, source = decomposition.step, nearest_view(picture, decomposition, linear, _ROUGH_SLANT)
    width, height = np.ceil((high - low + 1) / step).astype(int).tolist()
    matrix = resizing(1 / step) @ translation(*-low) @ linear
    return View(*moved(source, source.matrix @ inverted(matrix), (height, width), decomposition), matrix)


def half_turned(view: View, picture: Picture, decomposition: Decomposition, linear: Matrix) -> View:
    """The `quick_view` for `linear`, upside down."""
    if not hasattr(decomposition, "turn"):
        return quick_view(picture, decomposition, scaling(-1) @ linear)
    height, width = view.mask.shape
    bands = decomposition.turn(np.ascontiguousarray(view.bands[:, ::-1, ::-1]), math.pi)
    matrix = translation(width - 1, height - 1) @ scaling(-1) @ view.matrix
    return View(bands, np.ascontiguousarray(view.mask[::-1, ::-1]), matrix)
