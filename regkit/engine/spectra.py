"""Copies of one image at many angles, ready to be correlated."""

import threading

import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, Shape
from regkit.engine.objective import encoder
from regkit.engine.picture import Picture
from regkit.engine.views import View, can_turn, moved, shape_over, view_within, whole_view
from regkit.geometry.matrices import centre_of, homogeneous, scaling, translation
from regkit.kernels import kernels_for
from regkit.kernels.interface import Bank
from regkit.protocols import Decomposition, Measure

_WIDEST = 1.4  # times the image's size: a turned copy's corners past this cost more than they tell


def features(measure: Measure, bands: Bands, mask: Mask) -> Bands:
    """What a measure correlates."""
    if not mask.any():
        return np.zeros((1, *mask.shape), np.float32)
    return np.asarray(measure.features(encoder(measure, bands, mask)(bands), mask), np.float32)  # type: ignore[attr-defined]


class RotatedSpectra:
    """Copies of one image at several angles, each centred on the same canvas.

    Attributes:
        matrices: From the image's pixels to each copy's samples.
        mask: The share of the copies that are valid at each sample.
        area: The mean number of valid samples.
    """

    def __init__(
        self,
        picture: Picture,
        decomposition: Decomposition,
        measure: Measure,
        linear: Matrix,
        rotations: Array,
    ) -> None:
        step, zoom, ndim = decomposition.step, abs(linear[0, 0]), picture.ndim
        centre = np.mean(picture.bounds(), axis=0)
        turns = np.array([homogeneous(turn) for turn in rotations]) @ linear @ translation(*-centre)
        half = np.abs(turns[:, :-1, :-1] @ (picture.outline - centre).T).max((0, 2))
        if len(turns) > 1:
            # A ring, or two far patches, is wider than its area suggests, and has nothing in the middle.
            gap = np.linalg.norm(picture.probes - centre, axis=1).min()
            half = np.minimum(half, zoom * (_WIDEST / 2 * picture.size + gap))
        if can_turn(decomposition, ndim):
            source = whole_view(picture, decomposition, linear)
            shape = shape_over(2 * half / step)
            matrices = translation(*centre_of(shape)) @ scaling(1 / step, ndim=ndim) @ turns
            mappings = source.matrix @ np.linalg.inv(matrices)
            views = [
                View(*moved(source, mapping, shape, decomposition), matrix)
                for mapping, matrix in zip(mappings, matrices, strict=True)
            ]
        else:
            views = [view_within(picture, decomposition, turn, (-half, half)) for turn in turns]
        self.matrices = np.array([view.matrix for view in views])
        self.mask: Array = np.asarray(np.mean([view.mask for view in views], axis=0, dtype=np.float32))
        self.area = float(self.mask.sum())
        self._features = np.stack(np.broadcast_arrays(*(features(measure, *v[:2]) for v in views)), axis=1)
        self._banks: dict[Shape, tuple[Bank, Bank]] = {}
        self._lock = threading.Lock()

    def banks(self, shape: Shape) -> tuple[Bank, Bank]:
        """Those of the features, and of the mask."""
        with self._lock:
            if shape not in self._banks:
                bank = kernels_for(len(shape)).bank
                self._banks[shape] = bank(self._features, shape), bank(self.mask[None, None], shape)
        return self._banks[shape]
