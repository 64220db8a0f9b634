"""Some of a movie's frames, made small and shifted on to each other."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from regkit.base.arrays import Array, Points, Vector
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted
from regkit.geometry.transform import linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.stack.camera import Camera, Pattern
from regkit.stack.cues import veering
from regkit.stack.doubt import Doubt
from regkit.stack.film import extent, likeliest
from regkit.stack.grouping import Group, spectra_of
from regkit.stack.jolts import is_jolt, sized
from regkit.stack.pattern import Behind, refined, shifts_behind, shows, stays
from regkit.stack.planes import Plane, reduced

_AS_WELL, _SAME = 0.01, 0.1  # correlation, and samples
_CLOSE_UP = {2: 96, 3: 32}  # pixels across the middle of a frame, in which a fine pattern is looked for
_FINER = 1.5  # pixels for each sample, from which that is worth a look
_GLANCED = 6  # frames, in which it must show first
_SLIGHT = 0.6  # samples; the size of a smaller motion is better told there too
_MOVES = 0.2  # pixels; under less motion, it could do no harm


class Sample:
    """Frames as a camera would give them without its faults, on about `across` samples.

    Args:
        frames: Gives the sample's frames with their numbers, or those that it is asked for.

    Attributes:
        group: Their shifts as they are, if there are several.
    """

    def __init__(
        self,
        frames: Callable[..., Iterator[tuple[int, Image | Volume]]],
        grid: Frame,
        across: int,
        camera: Camera,
    ) -> None:
        self._frames, self._camera, self._shape = frames, camera, grid.shape
        shape, self._to_samples = reduced(grid, across)
        self._scale, reach = self._to_samples.diagonal()[:-1], _CLOSE_UP[grid.ndim]
        middle = tuple(slice(max(side - reach, 0) // 2, (side + reach) // 2) for side in grid.shape)
        self._is_coarse = self._scale.min() * _FINER <= 1
        self._indices: list[int] = []
        self._planes: list[Plane] = []
        self._close_ups: list[Plane] = []
        for index, frame in frames():
            self._indices.append(index)
            self._planes.append((plane := camera.plane(frame)).pooled(shape))
            self._close_ups.append(Plane(*(each[middle].copy() for each in plane)))
        self.group = Group(*spectra_of(self._planes)) if len(self._planes) > 1 else None

    def is_like(self, other: "Sample") -> bool:
        """Whether another view of the same frames finds the same shifts, and matches about as well."""
        if not (self.group and self.group.holds and other.group and other.group.holds):
            return False
        loss, gaps = self.group.likeness - other.group.likeness, self.group.shifts - other.group.shifts
        return bool(np.median(loss) < _AS_WELL and np.abs(gaps[self.group.matched]).sum(1).mean() < _SAME)

    def shifts(self, group: Group) -> dict[int, Vector]:
        """In pixels, for each frame that a grouping of the planes has matched."""
        return {self._indices[at]: group.shifts[at] / self._scale for at in np.flatnonzero(group.matched)}

    def behind(self, *, fringed: bool) -> Behind | Doubt | None:
        """How the scene moves, if that is behind anything else that is fixed to the camera."""
        closer = partial(self._stays_close_up, fringed=fringed)
        return shifts_behind(self._planes, self.group, closer, fringed=fringed) if self.group else None

    def refitted(self, behind: Behind) -> Behind:
        """The same from these planes, given what was found in another view of them."""
        planes = [self._planes[at] for at in behind.which]
        return behind._replace(shifts=likeliest(planes, [behind.shifts]).shifts)

    def pattern(self, behind: Behind) -> tuple[Pattern, Doubt]:
        """That pattern, at the frames' own size, and the doubt about the motion that it rests on."""
        shifts, share = behind.shifts / self._scale, 0.0
        close_ups = [self._close_ups[at] for at in behind.which]
        if is_jolt(shifts):
            shifts, share = sized(close_ups, shifts, behind.firmness)
        elif self._is_coarse and extent(behind.shifts) < _SLIGHT:
            shifts = refined(close_ups, shifts)
        clear = Plane(np.zeros(behind.clear.shape, np.float32), behind.clear)
        mask = clear.moved(linear(inverted(self._to_samples)), self._shape).mask
        chosen = [self._indices[at] for at in behind.which]

        def planes() -> Iterator[Plane]:
            return (self._camera.plane(frame) for _, frame in self._frames(chosen))

        veers = veering([self._planes[at] for at in behind.which], behind.shifts)
        doubt = Doubt(share, dict(zip(chosen, shifts, strict=True)), veers)
        return Pattern.of(planes, shifts, behind.fading, mask), doubt

    def _stays_close_up(self, which: Array, shifts: Points, *, fringed: bool) -> bool:
        """A pattern of single pixels is lost in the small frames, yet would hold the last stage back."""
        some = slice(None, None, max(len(which) // _GLANCED, 1))
        planes, shifts = [self._close_ups[at] for at in which[some]], shifts[some] / self._scale
        if not self._is_coarse or extent(shifts) < _MOVES:
            return False
        return (fringed or shows(*spectra_of(planes), shifts)) and stays(planes, shifts)
