"""Taking out of each frame what the camera put there, before it is fitted. The output keeps it all."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Points
from regkit.engine.peaks import fft_shape
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.kernels import kernels_for
from regkit.stack.film import Fading
from regkit.stack.forecast import correlation
from regkit.stack.grouping import ramps
from regkit.stack.layers import Layers, Sums, power, taming
from regkit.stack.planes import Levels, Plane

_SHADING = 1 / 6  # of the frame: anything broader is left to the pattern
_ACROSS = 96  # samples, on which the mean is tamed
_CORES = 4.0  # pixels of blur, that the widest cores of a fibre bundle are lost under
_MULTIPLIED = 0.25  # correlation, in the usual cell
_MELTED = 2.2  # radians of the cores' own wave: such a blur leaves a twentieth of them
_BANDED = 0.12  # share of the steps from one line to the next, in energy, that all of a line has in common


@attrs.frozen(eq=False)
class Pattern:
    """What is fixed to the camera.

    Attributes:
        plane: It, in a frame of the usual brightness. It is not valid where it hides the scene.
        brightness: That frame's mean.
        fading: The share that it gains as a frame's mean rises by 1.
    """

    plane: Plane
    brightness: float
    fading: float

    @classmethod
    def of(cls, planes: Callable[[], Iterable[Plane]], shifts: Points, fading: Fading, clear: Mask) -> Self:
        """The likeliest one, in planes whose scene has these shifts. They are read twice, one at a time."""
        brightness, (total, lit) = [], np.zeros((2, *clear.shape))
        for plane in planes():
            brightness.append(plane.brightness())
            total += (values := plane.painted())
            lit += values * brightness[-1]
        usual, strengths = float(np.mean(brightness)), fading.strengths(np.array(brightness))
        weighted = total + fading.pattern * (lit - usual * total)
        mean = (weighted / (strengths[1] @ strengths[1])).astype(np.float32)
        scene = _scene_in(Plane(mean, clear), planes(), shifts, strengths)
        return cls(Plane(mean - scene, clear), usual, fading.pattern)

    def out_of(self, plane: Plane) -> Plane:
        """A frame without it. One that was dropped, and is all one value, holds none."""
        if plane.mask.shape != self.plane.mask.shape or not np.ptp(plane.values):
            return plane
        strength, mask = (
            1 + self.fading * (plane.brightness() - self.brightness),
            plane.mask & self.plane.mask,
        )
        return Plane((plane.values - strength * self.plane.values) * mask, mask)


def _scene_in(mean: Plane, planes: Iterable[Plane], shifts: Points, strengths: Array) -> Grey:
    """The part of the planes' mean that is the scene's."""
    kernels, size = kernels_for(mean.mask.ndim), mean.mask.size ** (1 / mean.mask.ndim)
    shape = fft_shape(tuple(np.ceil(np.ptp(shifts, axis=0)[::-1] + mean.mask.shape).astype(int).tolist()))
    side, (scene, pattern) = 2 * int(_SHADING * size / 2) + 1, np.square(strengths).sum(1).tolist()

    def detail(values: Grey, mask: Mask) -> Grey:
        values = Plane(values * mask, mask).painted()
        return np.asarray((values - kernels.mean(kernels.mean(values, side), side)) * mask)

    variance = np.zeros_like(mean.values)
    aligned, blur = np.zeros((2, *shape[:-1], shape[-1] // 2 + 1), np.complex64)
    energy = power(aligned)
    for plane, shift, (own, fixed) in zip(planes, shifts, strengths.T, strict=True):
        change = detail(plane.values - fixed * mean.values, plane.mask & mean.mask)
        spectrum, (turn,) = kernels.spectrum(change, shape), ramps(shift[None], shape, own)
        variance += change * change
        aligned += spectrum * turn
        energy += power(spectrum)
        blur += turn.conj() * (fixed / pattern)
    whole = detail(*mean)
    shown = kernels.spectrum(whole * taming(whole, variance, max(size / _ACROSS, 1)), shape)
    found = Layers(Sums(shown, aligned, energy, blur, len(shifts), scene, pattern)).scene
    return kernels.from_spectrum(found * blur, shape)[tuple(map(slice, mean.mask.shape))]


@attrs.frozen
class Camera:
    """What is known of the camera.

    Attributes:
        levels: For making planes of its frames.
        banded: The axes along which each line has an offset of its own. It may change from frame to frame.
        blur: Pixels of it, which melt the cores of a fibre bundle together.
        pattern: What else is fixed to it.
    """

    levels: Levels
    banded: tuple[int, ...] = ()
    blur: float = 0.0
    pattern: Pattern | None = None

    def plane(self, frame: Image | Volume) -> Plane:
        """The frame without any of those."""
        values, mask = plane = self.levels.plane(frame)
        for axis in self.banded:
            counts = np.maximum(mask.sum(axis, np.float32, keepdims=True), 1)
            values = (values - values.sum(axis, keepdims=True) / counts + plane.brightness()) * mask
        if self.blur:
            values = kernels_for(mask.ndim).blur(Plane(values, mask).painted(), self.blur) * mask
        return self.pattern.out_of(Plane(values, mask)) if self.pattern else Plane(values, mask)

    def undone(self, frame: Image | Volume) -> Image | Volume:
        """The same as an image or a volume: the frame itself, if there is nothing to take out."""
        return self.plane(frame).on(frame.frame) if self.banded or self.blur or self.pattern else frame


def banded_along(planes: Sequence[Plane]) -> tuple[int, ...]:
    """The axes along which the lines of these images stand out as wholes: 1 for rows, and 0 for columns."""

    def share(plane: Plane, axis: int) -> float:
        steps = np.diff(plane.painted(), axis=1 - axis)
        common = np.sort(steps, axis).take(steps.shape[axis] // 2, axis)
        return float(np.mean(common * common) / (np.mean(steps * steps) + 1e-30))

    axes = (0, 1) if planes[0].mask.ndim == 2 else ()
    lit = [plane for plane in planes if np.ptp(plane.values)] or planes
    # A scene's own stripes would seldom stay exactly level in all of them.
    return tuple(axis for axis in axes if all(share(plane, axis) > _BANDED for plane in lit))


def melting(pattern: Pattern, first: Plane, last: Plane) -> float:
    """The blur that hides a fine pattern, if the scene is seen through it as through a fibre bundle. Else 0.

    No subtraction would do, as such a pattern multiplies the scene. So the frames differ most on its cores.
    """
    kernels, values = kernels_for(first.mask.ndim), pattern.plane.painted()
    fine = values - kernels.blur(values, _CORES)
    differing = np.abs(pattern.out_of(first).values - pattern.out_of(last).values)
    fine_about, about = (kernels.blur(each, _CORES) for each in (np.abs(fine), differing))
    evened = fine / (fine_about + 0.1 * fine_about.mean() + 1e-20)
    modulation = np.minimum((differing - about) / (about + 1e-20), 1)
    if np.median(correlation(evened, modulation)) <= _MULTIPLIED:
        return 0.0
    return float(_MELTED * np.linalg.norm(evened) / np.linalg.norm(kernels.gradients(evened[None])))
