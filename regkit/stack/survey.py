"""A first look at a sample of a movie's frames: their noise, their shifts, and the camera's own pattern."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import translation
from regkit.geometry.transform import Transform, linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.stack.camera import Camera, banded_along, melting
from regkit.stack.doubt import Doubt
from regkit.stack.noise import noise_ratio
from regkit.stack.pattern import Behind, is_fringed
from regkit.stack.planes import Levels, reduced
from regkit.stack.sample import Sample

_LARGEST = {2: 2600**2, 3: 256**3}  # pixels; a larger frame has signal to spare, and means would cost memory
_SMALLEST = {2: 16, 3: 8}  # pixels along a side
_ACROSS = {2: (96, 256), 3: (32, 64)}  # samples, tried in turn
_SAMPLED = 16, 128  # frames, least and most
_PER_NOISE = 8  # frames for each unit of `noise_ratio`
_QUIET = 0.15  # the `noise_ratio` below which a mean of frames would add nothing to their precision
_ALIKE = 0.35  # the usual frame's correlation with the others
_TYPICAL = 0.6  # correlation: a first frame that is less like the others makes a poor reference


@attrs.frozen(eq=False)
class Survey:
    """What a sample of the frames shows.

    Attributes:
        read: Gives a frame, without the camera's pattern if there is one.
        levels: For making planes of those.
        frame: Their grid.
        poses: For the sampled frames that match each other, the shifts that bring them together. It is empty
            if the stack is no movie: if its frames do not match so simply, or have grids of their own.
        is_noisy: Whether a mean of frames makes a better reference than the first.
        are_alike: Whether those match well, as serial sections do not even if they lie upright.
        doubt: Any that a pattern leaves, and no one frame would show.
    """

    read: Callable[[int], Image | Volume]
    levels: Levels | None = None
    frame: Frame | None = None
    poses: dict[int, Transform] = attrs.Factory(dict)
    is_noisy: bool = False
    are_alike: bool = False
    doubt: Doubt | None = None


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` of this many frames, from the first to the last."""
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist())


def readable(
    read: Callable[[int], Image | Volume], indices: Iterable[int]
) -> Iterator[tuple[int, Image | Volume]]:
    for index in indices:
        with suppress(InputError):
            yield index, read(index)


def survey(read: Callable[[int], Image | Volume], count: int) -> Survey:
    """Look at a sample of the frames, which is larger the noisier they are."""
    probes = [frame for _, frame in readable(read, evenly(count, 3))]
    if count < 2 or not probes or not all(_suits(probe.frame, probes[0].frame) for probe in probes):
        return Survey(read)
    grid, levels = probes[0].frame, Levels.of(*probes)
    planes = list(map(levels.plane, probes))
    noise = statistics.median_low(map(noise_ratio, planes))
    wanted = evenly(count, int(np.clip(_PER_NOISE * noise, *_SAMPLED)))
    small = [plane.pooled(reduced(grid, _ACROSS[grid.ndim][0])[0]) for plane in planes]
    cameras = dict.fromkeys([Camera(levels, banded_along(small)), Camera(levels)])

    def frames(indices: Iterable[int] = wanted) -> Iterator[tuple[int, Image | Volume]]:
        found = readable(read, track("survey", list(indices)))
        return ((index, frame) for index, frame in found if _suits(frame.frame, grid))

    for across, camera in itertools.product(_ACROSS[grid.ndim], cameras):
        take = partial(Sample, frames, grid, across)
        sample = take(camera)
        if camera.banded and sample.is_like(raw := take(Camera(levels))):
            camera, sample = Camera(levels), raw  # the stripes move with the scene, so they are its own
        ends = camera.plane(probes[0]), camera.plane(probes[-1])
        behind = sample.behind(fringed=is_fringed(*ends))
        doubt = behind if isinstance(behind, Doubt) else None
        if isinstance(behind, Behind):
            pattern, doubt = sample.pattern(behind)
            if blur := melting(pattern, *ends):
                sample = take(camera := attrs.evolve(camera, blur=blur))
                pattern, _ = sample.pattern(sample.refitted(behind))
            sample = take(camera := attrs.evolve(camera, pattern=pattern))
        if (group := sample.group) and group.holds:
            break
    else:
        return Survey(read, levels, grid, is_noisy=noise > _QUIET)
    shifts = sample.shifts(group)
    poses: dict[int, Transform] = {
        index: linear(translation(*shift), reference=grid, moving=grid) for index, shift in shifts.items()
    }
    is_noisy = noise > _QUIET or bool(camera.pattern) or group.likeness[group.matched][0] < _TYPICAL
    are_alike = bool(np.median(group.likeness) > _ALIKE)
    return Survey(lambda index: camera.undone(read(index)), levels, grid, poses, is_noisy, are_alike, doubt)


def _suits(frame: Frame, first: Frame) -> bool:
    """Whether both come from one camera, as far as their grids tell, and are of a size to be averaged."""
    fits = min(frame.shape) >= _SMALLEST[frame.ndim] and math.prod(frame.shape) <= _LARGEST[frame.ndim]
    alike = (frame.shape, frame.geo, frame.sky) == (first.shape, first.geo, first.sky)
    return fits and alike and not frame.geo
