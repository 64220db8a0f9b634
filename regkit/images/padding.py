"""Padding: finding it, and painting over whatever is masked so that its edge is not a feature."""

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, quantile
from regkit.kernels import kernels_for

_SQUARE = np.ones((3, 3), np.uint8)
_FLAT = np.ones((5, 5), np.uint8)  # a smaller patch of one value happens by chance in dark noise
_WALK = np.arange(1, 7)
_LEAST_BORDER = 0.03  # of the frame's border; less is a clipped highlight, not padding
_ABRUPT = (
    0.55  # share of the rise that comes in the first pixel: a cut edge has about 1, an object's outline less
)
_APART = 0.2  # of the other values' range: a value this far below all of them is no shade of the picture
_FEWEST_OTHERS = 200
_LINED = 0.6  # share of a boundary that must be cut, and must have texture behind it


def padding_in(grey: Array, valid: Mask) -> Mask | None:
    """The padding among the valid pixels, if there are enough to tell."""
    return (
        find_padding(grey, None if valid.all() else valid) if grey.ndim == 2 and min(grey.shape) > 8 else None
    )


def find_padding(grey: Array, valid: Mask | None) -> Mask | None:
    """Return where `grey` is padding of one constant value, or None if it has none.

    Padding touches the border and cuts a textured picture off abruptly. An empty background does not:
    objects fade into it, or are themselves plain, and then their outline is all there is to align.
    """
    border = _border(grey) if valid is None else _border(grey)[_border(valid)]
    values, counts = np.unique(border, return_counts=True)
    common = [values[i] for i in np.argsort(-counts)[:3] if counts[i] >= _LEAST_BORDER * 2 * sum(grey.shape)]
    found = [padding for value in common if (padding := _padding_of(grey, value, valid)) is not None]
    if (
        len(counts)
        and counts[0] >= _LEAST_BORDER * sum(grey.shape)
        and (gaps := _gaps(grey, values[0], valid)) is not None
    ):
        found.append(gaps)
    return np.logical_or.reduce(found) if found else None


def _padding_of(grey: Array, value: float, valid: Mask | None) -> Mask | None:
    same = (grey == value) if valid is None else (grey == value) & valid
    flat = _touching_border(cv2.morphologyEx(same.view(np.uint8), cv2.MORPH_OPEN, _FLAT))
    # Growing the flat part back takes in the thin tips of a turned picture's corners.
    flat = cv2.dilate(flat, _FLAT, iterations=2) & same.view(np.uint8)
    if not flat.any():
        return None
    content = flat == 0 if valid is None else (flat == 0) & valid
    if not content.any():
        return None
    # A clipped sky is as flat and abrupt as padding, but it reaches into the picture's convex hull.
    clipped = not (content & (grey > value)).any()
    if clipped or not _cuts_off_texture(grey, value, flat, valid):
        hull = kernels_for(2).hull(content).astype(np.int32)
        flat = cv2.fillConvexPoly(flat, hull, (0,))
        if not _cuts_off_texture(grey, value, flat, valid):
            return None
    padding: Mask = cv2.dilate(flat, _SQUARE).view(np.bool_)  # the next pixel may be a blend
    return padding


def _gaps(grey: Array, value: float, valid: Mask | None) -> Mask | None:
    """Scan gaps and dropped lines: one value in any shape, far below all of a textured picture's own."""
    same = (grey == value) if valid is None else (grey == value) & valid
    stride = max(min(grey.shape) // 128, 1) | 1
    others = grey[::stride, ::stride][(~same if valid is None else valid & ~same)[::stride, ::stride]]
    if len(others) < _FEWEST_OTHERS:
        return None
    low, high = quantile(others.astype(np.float64), (0.001, 0.99))
    # Labels, masks and counts of a few photons take only a few values, or small whole ones.
    if (
        low - value < max(_APART * (high - low), 4 * (grey.dtype.kind != "f" or low % 1 == 0))
        or len(_steps(others)) < 15
    ):
        return None
    return same if _cuts_off_texture(grey, value, same.view(np.uint8), valid) else None


def _border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _touching_border(region: Array) -> Array:
    framed = cv2.copyMakeBorder(region, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(1,))
    cv2.floodFill(framed, None, (0, 0), (2,))
    touching: Array = (framed[1:-1, 1:-1] == 2).view(np.uint8)
    return touching


def _cuts_off_texture(grey: Array, value: float, region: Array, valid: Mask | None) -> bool:
    """Walk six pixels out of `region` along rows and columns, wherever it ends, and look at the profiles."""
    profiles, stride = [], max(min(grey.shape) // 80, 1)
    for turn in np.asarray, np.transpose:
        inside = np.ascontiguousarray(turn(region)[::stride]).view(np.bool_)
        length = inside.shape[1]
        rows, columns = np.divmod(np.flatnonzero(inside[:, :-1] != inside[:, 1:]), length - 1)
        walks = columns[:, None] + np.where(inside[rows, columns][:, None], _WALK, 1 - _WALK)
        fitting = (walks[:, -1] >= 0) & (walks[:, -1] < length)
        places = rows[fitting, None], walks[fitting]
        usable = ~inside[places].any(1)
        if valid is not None:
            usable &= turn(valid)[::stride][places].all(1)
        profiles.append(turn(grey)[::stride][places][usable])
    values = np.concatenate(profiles).astype(np.float64)
    rise = np.abs(values - float(value))
    if len(rise) < 8 or len(steps := _steps(np.append(values, value))) < 4:
        return False
    # The second pixel stands for the edge, since the first may be blended with the padding.
    # A rise of a grey level or two is noise on a dark background.
    abrupt = rise[:, 1] > np.maximum(_ABRUPT * rise.max(1), 2.5 * steps.min())
    textured = len(_steps(values[:, 2:])) >= 4
    return bool(textured and abrupt.mean() > _LINED)


def _steps(values: Array) -> Array:
    """From each distinct value to the next."""
    steps = np.diff(np.sort(values, None))
    return np.asarray(steps[steps != 0])


def inpaint(pixels: Grey, weight: Grey) -> Grey:
    """Replace the pixels of weight 0, which must be 0, by a smooth continuation of the others."""
    if min(pixels.shape) < 2 or max(pixels.shape) <= 8:
        return np.asarray(pixels + (1 - weight) * (pixels.sum() / max(weight.sum(), 1e-9)), np.float32)
    kernels, axes = kernels_for(pixels.ndim), (True,) * pixels.ndim
    coarse_weight = kernels.halve(weight, axes)
    # Where a quarter of the neighbours are valid, they alone decide.
    boost = 1 / np.maximum(coarse_weight, np.float32(0.25))
    painted = kernels.double(
        inpaint(kernels.halve(pixels, axes) * boost, coarse_weight * boost), pixels.shape
    )
    painted *= 1 - weight
    painted += pixels
    return painted
