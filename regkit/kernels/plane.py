"""The kernels for images: each is one call to OpenCV."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape
from regkit.kernels.interface import LONGEST, Bank, Kernels, border, reach_of

GRAIN = 1 / 32 if cv2.__version__.startswith("4.") else 0.0
"""The step, in pixels, to which OpenCV 4 rounds where it samples. Its warps are also held to `LONGEST`."""


class PlaneKernels(Kernels):
    ndim = 2

    def resample(self, sources: Sequence[Array], mapping: Matrix | Array, shape: Shape) -> list[Array]:
        return [interpolate(source, mapping, shape, zeros=source.dtype == np.uint8) for source in sources]

    def filter(self, values: Array, taps: Sequence[Array], *, zeros: bool = False) -> Array:
        return cv2.sepFilter2D(values, -1, taps[0], taps[1], borderType=border(zeros))

    def mean(self, values: Grey, side: int, *, zeros: bool = False) -> Grey:
        if side <= 5:  # running sums cost the same at any width, but more than a few taps
            return super().mean(values, side, zeros=zeros)
        return cv2.blur(values, (side, side), borderType=border(zeros))

    def along(self, values: Array, axis: int, taps: Array, across: Array | None = None) -> Array:
        if across is not None:
            return super().along(values, axis, taps, across)
        return cv2.filter2D(values, -1, taps[:, None] if axis else taps[None])

    def pool(self, values: Array, shape: Shape) -> Array:
        return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_AREA)

    def erode(self, values: Array, reach: int, *, zeros: bool = True) -> Array:
        edge = cv2.BORDER_CONSTANT if zeros else cv2.BORDER_REPLICATE
        return cv2.erode(values, _square(reach), borderType=edge, borderValue=(0,))

    def dilate(self, values: Array, reach: int) -> Array:
        return cv2.dilate(values, _square(reach))

    def halve(self, values: Array, axes: Sequence[bool]) -> Array:
        return cv2.pyrDown(values) if all(axes) else super().halve(values, axes)

    def double(self, values: Grey, shape: Shape) -> Grey:
        return cv2.pyrUp(values, dstsize=shape[::-1])

    def correlate(self, first: Bands, second: Bands, shape: Shape) -> Array:
        padded = np.zeros((2, len(first), *shape), np.float32)
        for own, bands in zip(padded, (first, second), strict=True):
            own[:, : bands.shape[1], : bands.shape[2]] = bands
        products = (
            cv2.mulSpectrums(cv2.dft(a), cv2.dft(b), 0, conjB=True) for a, b in zip(*padded, strict=True)
        )
        return np.asarray(cv2.idft(reduce(np.add, products), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT))

    def bank(self, values: Array, shape: Shape) -> Bank:
        # Two members make one complex array: OpenCV transforms that in a third of the time of two real ones.
        bands, members, height, width = values.shape
        spectra = np.zeros((bands, (members + 1) // 2, *shape), np.complex64)
        spectra.real[..., :height, :width] = values[:, ::2]
        spectra.imag[:, : members // 2, :height, :width] = values[:, 1::2]
        _transform(spectra, cv2.DFT_INVERSE)  # which gives each part its spectrum's conjugate
        return Bank(spectra, members, shape)

    def correlations(self, first: Bands, bank: Bank) -> Iterator[Array]:
        spectra, left = np.zeros((len(first), *bank.shape), np.complex64), bank.members
        spectra[:, : first.shape[1], : first.shape[2]] = first
        _transform(spectra, cv2.DFT_SCALE)
        for products in bank.products(spectra):
            _transform(products, cv2.DFT_INVERSE)
            maps = np.empty((len(products), 2, spectra[0].size), np.float32)
            cv2.split(products.view(np.float32).reshape(len(maps), -1, 2), [maps[:, 0], maps[:, 1]])
            yield maps.reshape(-1, *bank.shape)[:left]
            left -= 2 * len(maps)

    def hull(self, mask: Mask) -> Points:
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.convexHull(np.concatenate(outlines))[:, 0].astype(np.float64)

    def thickness(self, hull: Points) -> float:
        return float(min(cv2.minAreaRect(hull.astype(np.float32))[1]))

    def simplified(self, hull: Points, slack: float) -> Points:
        return cv2.approxPolyDP(cv2.convexHull(hull.astype(np.float32)), slack, closed=True)[:, 0]

    def box(self, mask: Mask) -> tuple[slice, ...]:
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return slice(top, top + height), slice(left, left + width)


def _transform(values: Array, flags: int) -> None:
    """Replace the last two axes of a complex array by their Fourier transform."""
    for each in values.view(np.float32).reshape(-1, *values.shape[-2:], 2):
        cv2.dft(each, each, flags)


@cache
def _square(reach: int) -> Array:
    return np.ones((2 * reach + 1,) * 2, np.uint8)


def interpolate(
    source: Array, mapping: Matrix | Array, shape: Shape, *, zeros: bool = False, blend: bool = False
) -> Array:
    """Sample an image of up to four channels where a matrix, or (height, width, 2) points, say.

    It is linear, and repeats the edge unless there are `zeros` beyond. A matrix takes the nearest of bytes,
    which is over twice as quick, unless it is to `blend` them.
    """
    edge = cv2.BORDER_CONSTANT if zeros else cv2.BORDER_REPLICATE
    if GRAIN and mapping.ndim == 2 and max(*source.shape, *shape) > LONGEST:
        places = np.dstack([*np.indices(shape, np.float64)[::-1], np.ones(shape)]) @ mapping.T
        mapping = places[..., :2] / places[..., 2:]
    if mapping.ndim == 3:
        return _remap(source, np.asarray(mapping, np.float32), edge)
    flags = (
        cv2.INTER_NEAREST if source.dtype == np.uint8 and not blend else cv2.INTER_LINEAR
    ) | cv2.WARP_INVERSE_MAP
    if mapping[2, 0] or mapping[2, 1]:
        return cv2.warpPerspective(source, mapping, shape[::-1], flags=flags, borderMode=edge)
    return cv2.warpAffine(source, mapping[:2] / mapping[2, 2], shape[::-1], flags=flags, borderMode=edge)


def _remap(source: Array, points: Array, edge: int) -> Array:
    """OpenCV's remap, in pieces where a side is too long for it."""
    if max(*source.shape, *points.shape) > LONGEST:
        (low, high), ends = reach_of(points, points.shape[:2]), np.array(source.shape[1::-1])
        left, top = np.clip(low, 0, ends - 1).astype(int).tolist()
        right, bottom = np.clip(high + 2, 1, ends).astype(int).tolist()
        source, points = source[top:bottom, left:right], points - np.array([left, top], np.float32)
    if max(*source.shape, *points.shape) > LONGEST:
        axis = int(points.shape[1] > points.shape[0])
        return np.concatenate([_remap(source, half, edge) for half in np.array_split(points, 2, axis)], axis)
    return cv2.remap(source, points, None, cv2.INTER_LINEAR, borderMode=edge)
