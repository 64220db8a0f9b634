"""An image's bands on a chosen grid."""

import math
import pickle
from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple

import attrs
import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, Shape
from regkit.base.errors import PluginError
from regkit.engine.picture import Picture
from regkit.geometry.matrices import (
    centre_of,
    identity,
    inverted,
    is_affine,
    local_linear,
    nearest_rotation,
    resizing,
    scale_of,
    scaling,
    split_turn,
    translation,
)
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition

_OCTAVE = 3  # views per doubling of scale: more fit each pose better, fewer serve more candidates
_SLANT = 0.2  # the same trade for shear and stretch
_ROUGH_SLANT = 0.5  # and for a search, which can bear edges that are a few degrees off
_SIZE = 128  # pixels across one of those views
_FEWEST = {2: 28, 3: 12}  # samples across; a smaller image is enlarged, since measures need this many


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
    return min(wanted, max(sharpest, _FEWEST[reference.ndim] * step / footprint))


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
    step, kernels = decomposition.step, kernels_for(picture.ndim)
    pixels, weight = picture.sample(mapping, shape, stride, exact=exact)
    mask = weight > 200
    bands = decomposition.decompose(pixels, mask)
    expected = tuple(side // step for side in shape)
    if np.shape(bands)[1:] != expected:
        raise PluginError(
            f"{type(decomposition).__name__}.decompose returned shape {np.shape(bands)}, "
            f"not (bands, {', '.join(map(str, expected))})"
        )
    if step > 1:
        mask = kernels.pool(weight, expected) > 160
    if margin := getattr(decomposition, "margin", 1):
        mask = kernels.inner(mask, margin)
    return np.ascontiguousarray(bands, np.float32), mask


def can_turn(decomposition: Decomposition, ndim: int) -> bool:
    """Whether its bands may be warped, so that the image need not be decomposed at each pose."""
    return hasattr(decomposition, "turn" if ndim == 2 else "rotate")


def shape_over(extent: Array) -> Shape:
    """The shape of a grid that is at least this long along x, y and z."""
    return tuple(np.ceil(extent).astype(int).tolist()[::-1])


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
    shape = shape_over(np.maximum(np.ceil((bounds[1] - origin + 1) / step), 2) * step)
    matrix = translation(*-origin) @ linear
    mapping = inverted(matrix)
    bands, mask = decompose(picture, decomposition, mapping, shape, scale_of(mapping[:-1, :-1]), exact=exact)
    return View(bands, mask, resizing(1 / step, ndim=picture.ndim) @ matrix)


def whole_view(
    picture: Picture, decomposition: Decomposition, linear: Matrix, *, exact: bool = False
) -> View:
    """The bands of all of the picture after the map `linear`, computed once."""
    linear = linear.round(9) + 0.0  # the same view, however its factor was arrived at
    key = fingerprint(decomposition), linear.tobytes(), exact
    return picture.remember(
        key, lambda: view_within(picture, decomposition, linear, picture.bounds(linear), exact=exact)
    )


def fingerprint(plugin: Any) -> Hashable:
    """What tells a plugin's work from any other's: the values of all its fields, even those that it hides."""
    kind: type = type(plugin)
    values = [getattr(plugin, name) for name in _field_names(kind)] if attrs.has(kind) else [plugin]
    return kind, *map(_as_key, values)


@cache
def _field_names(kind: type) -> list[str]:
    return list(attrs.fields_dict(kind))


def _as_key(value: object) -> Hashable:
    try:
        hash(value)
    except TypeError:  # such as an array
        return pickle.dumps(value)
    return value


def rounded(factor: float, per_octave: int) -> float:
    """The nearest of a few factors, so that views can be shared."""
    return float(2 ** (round(per_octave * math.log2(factor)) / per_octave))


def nearest_view(
    picture: Picture, decomposition: Decomposition, linear: Array, slant: float = _SLANT
) -> View:
    """A shared view that is within a turn and a small stretch of the picture after this linear part."""
    upper = split_turn(linear)[1]
    rows, ndim, shape = upper.tolist(), len(upper), identity(len(upper))
    # Each axis is stretched against the last, and sheared, by whole multiples of `slant`.
    logs = [round(math.log(abs(row[axis] / rows[-1][-1])) / slant) * slant for axis, row in enumerate(rows)]
    # Sizes count from the picture's own, which is where a search at a set resolution looks first.
    size = rounded(scale_of(upper) * picture.size / _SIZE, _OCTAVE) * _SIZE / picture.size
    for axis, row in enumerate(rows):
        factor = math.copysign(size * math.exp(logs[axis] - sum(logs) / ndim), row[axis])
        shears = [round(value / row[axis] / slant) * slant for value in row[axis + 1 :]]
        shape[axis, axis:ndim] = [factor * value for value in (1, *shears)]
    return whole_view(picture, decomposition, shape)


def moved(view: View, mapping: Matrix, shape: Shape, decomposition: Any) -> tuple[Bands, Mask]:
    """Warp a view's bands and not its image: the fast path of a decomposition that `can_turn`."""
    linear = mapping[:-1, :-1] if is_affine(mapping) else local_linear(mapping, centre_of(shape))
    *bands, valid = kernels_for(len(shape)).resample([*view.bands, view.mask.view(np.uint8)], mapping, shape)
    if len(shape) == 3:
        return decomposition.rotate(np.array(bands), nearest_rotation(linear).T), valid.view(np.bool_)
    (a, b), (c, d) = linear.tolist()
    return decomposition.turn(np.array(bands), math.atan2(b - c, a + d)), valid.view(np.bool_)


def quick_view(picture: Picture, decomposition: Decomposition, linear: Matrix) -> View:
    """All of the picture after the map `linear`, by the fast path if the decomposition has it."""
    low, high = picture.bounds(linear)
    if not can_turn(decomposition, picture.ndim):
        return view_within(picture, decomposition, linear, (low, high))
    step, source = decomposition.step, nearest_view(picture, decomposition, linear[:-1, :-1], _ROUGH_SLANT)
    matrix = resizing(1 / step, ndim=picture.ndim) @ translation(*-low) @ linear
    shape = shape_over((high - low + 1) / step)
    return View(*moved(source, source.matrix @ inverted(matrix), shape, decomposition), matrix)


def half_turned(view: View, picture: Picture, decomposition: Decomposition, linear: Matrix) -> View:
    """An image's `quick_view` for `linear`, upside down."""
    if not hasattr(decomposition, "turn"):
        return quick_view(picture, decomposition, scaling(-1) @ linear)
    height, width = view.mask.shape
    bands = decomposition.turn(np.ascontiguousarray(view.bands[:, ::-1, ::-1]), math.pi)
    matrix = translation(width - 1, height - 1) @ scaling(-1) @ view.matrix
    return View(bands, np.ascontiguousarray(view.mask[::-1, ::-1]), matrix)
