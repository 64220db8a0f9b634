"""Two images' bands where they overlap, and what can be read from them."""

import math
from functools import cached_property
from typing import Self

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, trailing
from regkit.engine.objective import axis_pairs
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.geometry.bspline import unbent
from regkit.geometry.matrices import inverted, translation
from regkit.geometry.transform import Transform, linear
from regkit.images.padding import inpaint
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition
from regkit.verdict.block_matching import BlockMatches, match_blocks
from regkit.verdict.cells import Cells, cells_of
from regkit.verdict.findings import Findings, Firmness
from regkit.verdict.rivals import may_repeat, repeats, symmetries

_FEWEST = 64  # samples in the overlap; fewer are no evidence
_SLIGHT = 0.04  # of the reference's size: a bend under this stays well within the grid's margin
_REPEATS = 4  # other shifts that are put forward as rivals, at most
_RIVAL = 0.7  # of the answer's correlation: another peak this high calls for a closer look
_CROWD = 9  # samples along the side of the window in which energy counts as in one place
_CELL = 6  # samples along the side of a cell in which firmness is pooled


class Overlap:
    """Both images' bands on one grid, under one transform. Each part is worked out when it is asked for.

    The bands should have a mean near 0, as edges and details have.

    Attributes:
        spacing: Reference pixels from one sample to the next.
        share: The shared area, as a share of the smaller image's.
        count: The number of shared samples.
        empty: Whether those are too few for any evidence. Then nothing below may be read.
        first, second: The reference's bands and the moving image's, which are zero outside `mask`.
        mask: float32, 1 where both are valid.
        to_reference: The matrix from the samples to the reference's pixels.
        correlation: Of the bands, over the overlap.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        transform: Transform,
        decomposition: Decomposition,
        resolution: int | None,
        *,
        afresh: bool = False,
    ) -> None:
        """With `afresh`, the warped image is decomposed, and not its bands warped: slower, and truer."""
        near = unbent(transform, _SLIGHT * reference.size)
        afresh |= near is not transform
        grid = SamplingGrid(reference, moving, decomposition, resolution, near, whole=True, afresh=afresh)
        self._take(grid, transform, next(grid.at(transform), None))

    @classmethod
    def patches(
        cls,
        reference: Picture,
        moving: Picture,
        transform: Transform,
        decomposition: Decomposition,
        within: tuple[Array, Array] | None = None,
    ) -> list[Self]:
        """The overlap at full size: all of it or, if it is large, a few detailed patches.

        `within` is a box of the reference to keep to.
        """
        grid, found = SamplingGrid(reference, moving, decomposition, None, transform, within=within), []
        for pair in grid.at(transform):
            found.append(overlap := cls.__new__(cls))
            overlap._take(grid, transform, pair)
        return [overlap for overlap in found if not overlap.empty]

    def _take(self, grid: SamplingGrid, transform: Transform, pair: Pair | None) -> None:
        self._transform, self._kernels = transform, kernels_for(transform.ndim)
        self.count = 0 if pair is None else int(np.count_nonzero(pair.mask))
        self.spacing, self.share = 1 / grid.rate, grid.overlap(self.count, transform)
        self.empty = self.count < _FEWEST
        if pair is None or self.empty:
            return
        window = self._kernels.box(pair.mask)
        self.mask = pair.mask[window].astype(np.float32)
        self.to_reference = inverted(pair.matrix) @ translation(*(side.start for side in window[::-1]))
        self._hold(*(trailing(bands, *window) for bands in pair[:2]))

    def _hold(self, first: Bands, second: Bands) -> None:
        self.first, self.second = first * self.mask, second * self.mask
        self._norm = math.sqrt(math.prod(float(np.vdot(b, b)) for b in (self.first, self.second))) + 1e-9
        self.correlation = float(np.vdot(self.first, self.second)) / self._norm

    def through(self, decomposition: Decomposition) -> Self:
        """An overlap of grey values, with both decomposed within it. The decomposition's step must be 1.

        A filter then meets the same border in both images, which counts where the overlap is thin.
        """
        other, greys = type(self).__new__(type(self)), [self.first[0], self.second[0]]
        vars(other).update({name: value for name, value in vars(self).items() if not hasattr(Overlap, name)})
        if self.count < self.mask.size:
            greys = [inpaint(grey, self.mask) for grey in greys]
        other._hold(*(decomposition.decompose(grey, self.mask > 0) for grey in greys))
        return other

    @cached_property
    def shifted(self) -> Array:
        """The correlation at every further shift of the moving image, wrapped around."""
        shape = tuple(cv2.getOptimalDFTSize(side + side // 8) for side in self.mask.shape)
        return self._kernels.correlate(self.first, self.second, shape) / self._norm

    @cached_property
    def spread(self) -> float:
        """The standard deviation that chance gives the correlation, going by its values at other shifts."""
        return (
            float(cv2.meanStdDev(self.shifted.ravel())[1].item()) * math.sqrt(self.shifted.size / self.count)
            + 1e-9
        )

    @cached_property
    def crowding(self) -> float:
        """The factor by which that variance is larger here, as both images' energy is in one place."""
        energies = [np.square(bands).sum(0) for bands in (self.first, self.second)]
        first, second = (self._kernels.mean(energy, _CROWD) / (energy.sum() + 1e-9) for energy in energies)
        return float(np.vdot(first, second)) * self.count

    @cached_property
    def agreement(self) -> Grey:
        """Each sample's part in the correlation."""
        return np.asarray((self.first * self.second).sum(0) / self._norm)

    @property
    def has_a_rival(self) -> bool:
        """Whether the correlation is high anywhere but about its peak. It costs far less than `rivals`."""
        tall = self.shifted > _RIVAL * self.correlation
        tall[np.ix_(*(np.arange(-3, 4) % side for side in tall.shape))] = False
        return bool(tall.any())

    @cached_property
    def rivals(self) -> list[Transform]:
        """The transform shifted, turned or mirrored to where the images may match as well."""
        if self.correlation <= 0:
            return []
        changes = symmetries(self.agreement)
        if may_repeat(self.shifted, self.spread):
            changes += repeats(self.first, self.second, _REPEATS)
        return [
            linear(self.to_reference @ change @ inverted(self.to_reference)) @ self._transform
            for change in changes
        ]

    @cached_property
    def _gradients(self) -> tuple[list[Bands], list[Bands]]:
        return self._kernels.gradients(self.first), self._kernels.gradients(self.second)

    @cached_property
    def _slopes(self) -> list[Grey]:
        """In this form the product's slope is 0 where the images are the same, wherever a tile ends."""
        return [(self.first * b - self.second * a).sum(0) / 2 for a, b in zip(*self._gradients, strict=True)]

    def cells(self, side: int, of: tuple[int, int] = (0, 1)) -> Cells:
        """Sums over cells of this many samples a side. `of` may pair an image, 0 or 1, with itself."""
        a, b = (self._gradients[at] for at in of)
        first, second = ((self.first, self.second)[at] for at in of)
        inner = self._kernels.erode(self.mask, 1)
        squares = [product.sum(0) for product in (first * first, second * second, first * second)]
        tensor = {
            (i, j): (a[i] * b[i] if i == j else (a[i] * b[j] + a[j] * b[i]) / 2).sum(0)
            for i, j in axis_pairs(self.mask.ndim)
        }
        return cells_of(squares, self._slopes, tensor, inner, side, self.to_reference)

    @cached_property
    def firmness(self) -> Firmness:
        """How firmly the bands hold each direction, all over the overlap."""
        cells = self.cells(_CELL)
        return Firmness(cells.centres, cells.tensors)

    @cached_property
    def tiles(self) -> BlockMatches:
        """Where each tile would go on its own."""
        return match_blocks(self.first, self.second, self.mask, self._slopes, self.to_reference)

    def findings(
        self, significance: float, subject: str, tiled: "Overlap | None" = None, *, least_error: float = 0.0
    ) -> Findings:
        """All of this as evidence, with the costly parts put off. The tiles may be another overlap's."""
        first = Findings(
            significance=significance,
            correlation=self.correlation,
            overlap=self.share,
            spacing=self.spacing,
            subject=subject,
            error=(least_error, math.inf),
        )
        return attrs.evolve(
            first,
            closer=lambda: attrs.evolve(
                first, tiles=(tiled or self).tiles, firmness=self.firmness, rivals=self.rivals
            ),
        )
