"""How alike two images' edges are from place to place, under a dense bend."""

from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Bands, Grey
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for

# For images, and for volumes.
_RESOLUTION = {2: 128, 3: 32}
_WINDOW = {2: 4.0, 3: 1.5}  # samples of blur over which a place is matched or not
_FAINT = 0.3  # of the edges' mean energy: a place with less counts for less


class Likeness(NamedTuple):
    """Both images' edges on one grid, and their `correlations` about each sample."""

    grid: SamplingGrid
    pair: Pair
    correlations: Grey

    @property
    def detail(self) -> Grey:
        """From 0 to 1, how far the reference has edges about each sample."""
        ndim, mask = self.pair.mask.ndim, self.pair.mask
        energies = kernels_for(ndim).blur(np.square(self.pair.reference).sum(0), _WINDOW[ndim])
        return np.asarray(np.minimum(energies / (_FAINT * energies[mask].mean() + 1e-12), 1))


def likeness_of(reference: Picture, moving: Picture, bend: Transform) -> Likeness | None:
    """None if the images do not overlap."""
    flat, resolution = getattr(bend, "planar", bend), _RESOLUTION[bend.ndim]
    grid = SamplingGrid(reference, moving, Orientation(), resolution, flat, whole=True, afresh=True)
    if (pair := next(grid.at(bend), None)) is None or not pair.mask.any():
        return None
    return Likeness(grid, pair, local_correlation(pair.reference * pair.mask, pair.moving * pair.mask))


def local_correlation(first: Bands, second: Bands) -> Grey:
    """That of two sets of bands, about each sample."""
    ndim = first.ndim - 1
    shared, one, other = (
        kernels_for(ndim).blur((a * b).sum(0), _WINDOW[ndim])
        for a, b in ((first, second), (first, first), (second, second))
    )
    return np.asarray(shared / (np.sqrt(np.maximum(one * other, 0)) + 1e-12))
