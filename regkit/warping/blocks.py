"""Warping a volume one block at a time, so that only its result is held whole."""

import itertools
import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial

import attrs
import numpy as np

from regkit.base.arrays import Array, Mask, Shape
from regkit.base.progress import track
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import lattice, translation
from regkit.geometry.transform import Linear, Transform
from regkit.images.volume import Volume
from regkit.kernels import kernels_for
from regkit.warping import sampling
from regkit.warping.tiles import has_gaps

BLOCK = 80  # voxels a side, of the source or of the result. Larger ones waste less margin, and more cache.
_LEAST_WEIGHT = 1e-6

Box = tuple[slice, ...]


@attrs.frozen(eq=False, slots=False)
class VolumeResampler:
    """`Resampler` for volumes: a voxel of the result is valid if its centre falls in a valid one.

    Attributes:
        source: The moving volume.
        back: From the result's voxels to the source's.
        shape: The result's.
        fill: The value of voxels that are not valid, of shape () or (channels,), in the source's dtype.
        interpolation: How to read between voxels.
        antialias: Whether to blur first along the axes where the volume shrinks.
    """

    source: Volume
    back: Transform
    shape: Shape
    fill: Array
    interpolation: sampling.Interpolation
    antialias: bool

    def draw(self) -> tuple[Array, Mask]:
        """The voxels and their validity."""
        voxels = np.empty((self.source.channels, *self.shape), self.fill.dtype)
        valid = np.empty(self.shape, bool)
        sides = np.clip(BLOCK / np.linalg.norm(self._linear, axis=0)[::-1], 1, BLOCK).astype(int).tolist()
        cuts = (
            [slice(start, min(start + side, end)) for start in range(0, end, side)]
            for side, end in zip(sides, self.shape, strict=True)
        )
        for box in track("warping", list(itertools.product(*cuts))):
            valid[box] = self._draw(box, voxels[:, *box])
        return (voxels[0] if self.source.voxels.ndim == 3 else np.moveaxis(voxels, 0, 3)), valid

    @cached_property
    def _linear(self) -> Array:
        """The linear part of `back`, or of the affine nearest to it."""
        if isinstance(self.back, Linear):
            return self.back.matrix[:3, :3]
        points = lattice(tuple(max(side, 2) for side in self.shape), 5)
        return fit_landmarks(points, self.back(points), thin=0)[:3, :3]

    @cached_property
    def _sigmas(self) -> list[float]:
        """The blur along z, y and x. It is one for the whole volume, so that blocks leave no seams."""
        if not self.antialias or self.interpolation == "nearest":
            return [0.0] * 3
        strides = np.minimum(np.linalg.norm(self._linear, axis=1)[::-1], self.source.frame.shape)
        return list(map(sampling.blur_for, strides.tolist()))

    def _draw(self, box: Box, results: Array) -> Mask:
        """Fill a block of each channel, and return where it is valid."""
        shape, ends = results.shape[1:], np.array(self.source.frame.shape)
        back = self.back @ Linear(translation(*(part.start for part in box[::-1])))
        places = None if isinstance(back, Linear) else _places(back, shape)
        reached = back(lattice(shape, 2)).T[::-1] if places is None else places.reshape(3, -1)
        low, high = reached.min(axis=1), reached.max(axis=1)
        if (high < -0.5).any() or (low >= ends - 0.5).any():
            results[...] = self.fill.reshape(-1, 1, 1, 1)
            return np.zeros(shape, bool)
        margin = sampling.REACH[self.interpolation] + 2 * np.array([*map(sampling.blur_reach, self._sigmas)])
        first = np.maximum(np.floor(low) - margin, 0).astype(int)
        window = tuple(map(slice, first, np.minimum(np.ceil(high) + margin + 1, ends).astype(int)))
        mask, valid = self.source.mask[window], np.ones(shape, bool)
        holes, within = has_gaps(mask), (low >= -0.5).all() and (high < ends - 0.5).all()
        back = Linear(translation(*-first[::-1])) @ back
        quick = self.interpolation == "linear" and sampling.working_type(self.fill.dtype) == np.float32
        if places is not None:
            places -= first.reshape(3, 1, 1, 1)
        elif holes or not (within and quick):
            places = _places(back, shape)
        if places is not None and not within:
            for axis, start, end in zip(places, first.tolist(), ends.tolist(), strict=True):
                valid &= (axis >= -0.5 - start) & (axis < end - start - 0.5)
        if places is not None and holes:
            valid &= _nearest(mask, places)
        channels = np.moveaxis(self.source.voxels[window].reshape(*mask.shape, -1), 3, 0)
        if valid.any():
            sample = partial(self._sample, back=back, places=places, shape=shape, quick=quick)
            for result, values in zip(results, self._read(channels, mask, holes, sample), strict=True):
                result[...] = sampling.restore(values, result.dtype)
        np.copyto(results, self.fill.reshape(-1, 1, 1, 1), where=~valid)
        return valid

    def _read(
        self, channels: Array, mask: Mask, holes: bool, sample: Callable[[Array], Array]
    ) -> Iterable[Array]:
        """Each channel's samples, into which nothing bleeds from a gap."""
        if not holes or self.interpolation == "nearest":
            return map(sample, channels)
        if self.interpolation == "cubic":
            donors = _donors(mask)
            return (sample(channel[donors]) for channel in channels)
        weight = np.maximum(sample(mask.astype(sampling.working_type(channels.dtype)).real), _LEAST_WEIGHT)
        return (sample(np.where(mask, channel, 0)) / weight for channel in channels)

    def _sample(
        self, voxels: Array, back: Transform, places: Array | None, shape: Shape, quick: bool
    ) -> Array:
        if places is not None and self.interpolation == "nearest":
            return _nearest(voxels, places)
        values = voxels.astype(sampling.working_type(voxels.dtype), order="C")
        if any(self._sigmas):
            from scipy.ndimage import gaussian_filter

            values = gaussian_filter(values, self._sigmas, mode="nearest")
        if places is None or quick:
            mapping = (
                back.matrix if places is None or isinstance(back, Linear) else np.moveaxis(places[::-1], 0, 3)
            )
            (values,) = kernels_for(3).resample([values], mapping, shape)
        else:
            from scipy.ndimage import map_coordinates

            values = map_coordinates(
                values, places, order=3 if self.interpolation == "cubic" else 1, mode="nearest"
            )
        return np.asarray(values)


def _places(back: Transform, shape: Shape) -> Array:
    """(3, *shape): the z, y and x at which each voxel of a block falls."""
    if not isinstance(back, Linear):
        return np.nan_to_num(np.moveaxis(back.map_pixels(shape), 3, 0)[::-1], nan=-1.0)
    (z, y, x), places = np.ix_(*map(range, shape)), np.empty((3, *shape))
    for place, (a, b, c, d) in zip(places, back.matrix[2::-1].tolist(), strict=True):
        # The nudge lets a voxel that lies just between two go the same way in every block.
        np.add(a * x, b * y + (c * z + d + 1e-9), out=place)
    return places


def _nearest(values: Array, places: Array) -> Array:
    flat = np.zeros(places.shape[1:], np.intp)
    for axis, side in zip(places, values.shape, strict=True):
        flat *= side
        flat += (axis + 0.5).clip(0, side - 1).astype(np.intp)
    return np.asarray(values.reshape(math.prod(values.shape)).take(flat))


def _donors(mask: Mask) -> tuple[Array, ...]:
    """For each voxel the nearest valid one, whose value a gap takes, as at the volume's own edge."""
    from scipy.ndimage import distance_transform_edt

    return tuple(np.asarray(distance_transform_edt(~mask, return_distances=False, return_indices=True)))
