"""The kernels for volumes: OpenCV's planar calls, on the slices laid end to end as one sheet."""

import itertools
import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape
from regkit.kernels.interface import LONGEST, UNCHANGED, Kernels, border

_SMALL = 100**2  # samples in a slice, under which a call to OpenCV costs more than copying it
_AT_ONCE = 2**17  # samples; their coordinates then stay in the processor's cache


class VolumeKernels(Kernels):
    ndim = 3

    def resample(self, sources: Sequence[Array], mapping: Matrix | Array, shape: Shape) -> list[Array]:
        results = [np.empty(shape, source.dtype) for source in sources]
        waiting = [tuple(slice(0, side) for side in shape)]
        while waiting:
            window = waiting.pop()
            sides = [part.stop - part.start for part in window]
            axis: int | None = int(sides[0] == 1)
            if math.prod(sides) <= max(_AT_ONCE, sides[2]) and sides[0] * sides[1] <= LONGEST:
                axis = _sample(sources, _places(mapping, window), [result[window] for result in results])
            if axis is not None:
                start, stop = window[axis].start, window[axis].stop
                for half in slice(start, (start + stop) // 2), slice((start + stop) // 2, stop):
                    waiting.append((*window[:axis], half, *window[axis + 1 :]))
        return results

    def filter(self, values: Array, taps: Sequence[Array], *, zeros: bool = False) -> Array:
        def across(plane: Array) -> Array:
            return cv2.sepFilter2D(plane, -1, taps[0], taps[1], borderType=border(zeros))

        def through(sheet: Array) -> Array:
            return cv2.sepFilter2D(sheet, -1, UNCHANGED, taps[2], borderType=border(zeros))

        if taps[0] is not UNCHANGED or taps[1] is not UNCHANGED:
            values = _within_slices(across, values, len(taps[1]) // 2, zeros)
        return values if taps[2] is UNCHANGED else _through_slices(through, values)

    def mean_within(self, values: Grey, side: int) -> Grey:
        taps, edge = np.full(side, 1 / side, np.float32), border(zeros=True)
        flat = cv2.sepFilter2D(values.reshape(-1, values.shape[2]), -1, taps, taps, borderType=edge)
        return cv2.filter2D(flat.reshape(len(values), -1), -1, taps[:, None], borderType=edge).reshape(
            values.shape
        )

    def gradients(self, bands: Bands) -> list[Bands]:
        halves, found = np.multiply(bands, 0.5, dtype=np.float32).ravel(), []
        for axis in range(1, 4):
            apart, along = math.prod(bands.shape[5 - axis :]), np.empty(bands.shape, np.float32)
            np.subtract(halves[2 * apart :], halves[: -2 * apart], out=along.ravel()[apart:-apart])
            along.swapaxes(0, -axis)[[0, -1]] = 0
            found.append(along)
        return found

    def pool(self, values: Array, shape: Shape) -> Array:
        flat = _by_slice(lambda plane: cv2.resize(plane, shape[:0:-1], interpolation=cv2.INTER_AREA), values)
        size = shape[1] * shape[2], shape[0]
        return _through_slices(lambda sheet: cv2.resize(sheet, size, interpolation=cv2.INTER_AREA), flat)

    def erode(self, values: Array, reach: int, *, zeros: bool = True) -> Array:
        edge = cv2.BORDER_CONSTANT if zeros else cv2.BORDER_REPLICATE
        return _morphed(
            lambda a, shape: cv2.erode(a, shape, borderType=edge, borderValue=(0,)), values, reach, zeros
        )

    def dilate(self, values: Array, reach: int) -> Array:
        return _morphed(cv2.dilate, values, reach, False)

    def hull(self, mask: Mask) -> Points:
        ends = ((part.start, part.stop - 1) for part in self.box(mask)[::-1])
        return np.array(list(itertools.product(*ends)), np.float64)

    def thickness(self, hull: Points) -> float:
        return float(np.ptp(hull, axis=0).min())


def _by_slice(work: Callable[[Array], Array], values: Array) -> Array:
    first = work(values[0])
    results = np.empty((len(values), *first.shape), first.dtype)
    results[0] = first
    for index in range(1, len(values)):
        results[index] = work(values[index])
    return results


def _within_slices(work: Callable[[Array], Array], values: Array, reach: int, zeros: bool) -> Array:
    """Filter each slice. Small ones go in one call, as a sheet with `reach` rows of border about each."""
    depth, height, width = values.shape
    if height * width > _SMALL or reach >= height:
        return _by_slice(work, values)
    rows = np.arange(-reach, height + reach)
    sheet = values.take(height - 1 - np.abs(height - 1 - np.abs(rows)), axis=1)
    if zeros:
        sheet[:, :reach] = sheet[:, height + reach :] = 0
    filtered = work(sheet.reshape(-1, width)).reshape(depth, -1, width)
    return np.ascontiguousarray(filtered[:, reach : height + reach])


def _through_slices(work: Callable[[Array], Array], values: Array) -> Array:
    """Do something along z, by doing it along the columns of a sheet that has a row for each slice."""
    return work(values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def _morphed(work: Callable[[Array, Array], Array], values: Array, reach: int, zeros: bool) -> Array:
    square = np.ones((2 * reach + 1,) * 2, np.uint8)
    flat = _within_slices(lambda plane: work(plane, square), values, reach, zeros)
    return _through_slices(lambda sheet: work(sheet, square[:, :1]), flat)


def _places(mapping: Matrix | Array, window: tuple[slice, ...]) -> list[Array]:
    """The x, y and z to which a window of the grid is mapped."""
    if mapping.ndim > 2:
        return list(np.moveaxis(mapping[window], -1, 0).astype(np.float32, order="C"))
    z, y, x = (np.arange(part.start, part.stop) for part in window)
    return [
        (a * x).astype(np.float32) + (b * y[:, None] + (c * z + d)[:, None, None]).astype(np.float32)
        for a, b, c, d in mapping[:3].tolist()
    ]


def _sample(sources: Sequence[Array], places: list[Array], results: list[Array]) -> int | None:
    """Fill the results. If the slices that they need make too long a sheet, return an axis to split."""
    (depth, height, width), shape = sources[0].shape, places[0].shape
    x, y, z = (place.reshape(-1, shape[2]) for place in places)
    inside = (y >= -0.5) & (y < height - 0.5) & (z >= -0.5) & (z < depth - 0.5)
    np.clip(y, 0, height - 1, out=y)
    np.clip(z, 0, depth - 1, out=z)
    first, last = int(z.min()), min(int(z.max()) + 1, depth - 1)
    if (last - first + 1) * height > LONGEST and z.size > 1:
        return int(np.argmax([np.ptp(places[2], axis=axis).max() for axis in range(3)]))
    z -= first
    below = np.floor(z)
    rows, share = y + below * height, z - below
    for source, result in zip(sources, results, strict=True):
        sheet = source[first : last + 1].reshape(-1, width)
        if source.dtype == np.uint8:
            nearest = cv2.remap(sheet, x, np.rint(y) + np.rint(z) * height, cv2.INTER_NEAREST)
            result[...] = (nearest * inside).reshape(shape)
            continue
        lower, upper = (
            cv2.remap(part, x, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for part in (sheet, sheet[height * (last > first) :])
        )
        np.add(lower.reshape(shape), ((upper - lower) * share).reshape(shape), out=result)
    return None
