"""A volume on a screen: three planes at right angles, upright and at one scale, each at several depths."""

import itertools
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Points, Shape
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import homogeneous, lattice
from regkit.geometry.transform import Linear, Transform
from regkit.images.quantity import air_in
from regkit.images.volume import Volume
from regkit.report.screen import SURROUNDINGS, stretched, window_of
from regkit.warping.blocks import VolumeResampler

# Each pane's name, and the axes that run across it, down it and into it. A patient is shown as in radiology.
_IN_PATIENT = {"axial": "LPS", "coronal": "LIP", "sagittal": "PIL"}
_IN_GRID = {"xy": "LPS", "xz": "LSP", "yz": "PSL"}
_DIRECTIONS = {"L": (1, 0, 0), "P": (0, 1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}
_OPPOSITE = {"L": "R", "P": "A", "I": "S"}
_BORDER = 0.04  # of a pane's side, so that neighbours do not touch
_INSET = 10  # pixels from a pane's edge to the middle of a letter
_SAMPLED = 64  # voxels along each axis, which set the grey scale


@attrs.frozen(eq=False)
class Panes:
    """Three grids on which a box in a volume is shown.

    Attributes:
        shape: Each one's (depths, height, width).
        places: From the volume's voxels to each one's own.
        zoom: Their pixels for each of the volume's voxels, within its slices.
        in_patient: Whether the volume's axes are anatomical.
    """

    shape: Shape
    places: tuple[Linear, ...]
    zoom: float
    in_patient: bool

    @classmethod
    def of(cls, frame: Frame, side: int, depths: int = 1, points: Points | None = None) -> Self:
        """Panes `side` wide that show these voxels and their surroundings, or else the whole volume."""
        upright = _upright(frame)
        whole = (lattice(tuple(n + 1 for n in frame.shape), 2) - 0.5) @ upright.T
        chosen = whole if points is None or len(points) < 2 else points @ upright.T
        margin = SURROUNDINGS * np.ptp(chosen, axis=0).max()
        low = np.maximum(chosen.min(axis=0) - margin, whole.min(axis=0))
        high = np.minimum(chosen.max(axis=0) + margin, whole.max(axis=0))
        zoom = (1 - _BORDER) * side / (high - low).max()
        shape = depths, round(zoom * (high - low)[1:].max() + _BORDER * side), side
        places = []
        for names in (_IN_PATIENT if frame.anatomy else _IN_GRID).values():
            axes = np.array([_DIRECTIONS[name] for name in names])
            deep = chosen @ axes[2]
            steps = np.array([zoom, zoom, depths / max(np.ptp(deep), min(frame.spacing))])
            middle = np.append(axes[:2] @ (low + high), deep.min() + deep.max()) / 2
            matrix = homogeneous(steps[:, None] * axes @ upright)
            matrix[:3, 3] = (np.array(shape[::-1]) - 1) / 2 - steps * middle
            places.append(Linear(matrix))
        return cls(shape, tuple(places), zoom * float(np.median(frame.spacing)), bool(frame.anatomy))

    def show(self, volume: Volume, transform: Transform | None = None) -> Grey:
        """(depths, 3, height, width): the volume after `transform`, from 0 to 1, or NaN for no data."""
        some = tuple(slice(None, None, -(-side // _SAMPLED)) for side in volume.frame.shape)
        values = Volume(volume.voxels[some]).grey()[volume.mask[some]]
        air = air_in(values)  # Below it is only a scanner's padding.
        window = window_of(values if air is None else values.clip(air)) if values.size else (0.0, 1.0)
        fill, panes = np.zeros(volume.voxels.shape[3:], volume.voxels.dtype), []
        for place in self.places:
            back = (place if transform is None else place @ transform).inverse
            voxels, valid = VolumeResampler(volume, back, self.shape, fill, "linear", False).draw()
            panes.append(np.where(valid, stretched(Volume(voxels).grey(), *window), np.float32("nan")))
        return np.stack(panes, axis=1)

    def labels(self) -> list[tuple[float, float, str]]:
        """The patient's sides, or else the planes' names, with their places on the panes side by side."""
        (_, height, width), found = self.shape, list[tuple[float, float, str]]()
        for number, (name, axes) in enumerate((_IN_PATIENT if self.in_patient else _IN_GRID).items()):
            left = number * width
            if self.in_patient:
                found.append((left + _INSET, height / 2, _OPPOSITE[axes[0]]))
            found.append(
                (left + width / 2 - 3 * _INSET, _INSET, _OPPOSITE[axes[1]] if self.in_patient else name)
            )
        return found


def _upright(frame: Frame) -> Array:
    """From voxels to millimetres along the grid's own axes, swapped and flipped to be nearest to LPS."""
    directions = frame.affine[:3, :3] / frame.spacing
    order = max(itertools.permutations(range(3)), key=lambda order: abs(directions[range(3), order]).sum())
    signs = np.where(directions[range(3), order] < 0, -1, 1)
    return np.asarray(signs[:, None] * np.diag(frame.spacing)[list(order)])
