"""What an optimizer is given in a curved stage."""

import math
from functools import cached_property
from typing import cast

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import BudgetError
from regkit.engine.candidate import Candidate
from regkit.engine.landscape import Landscape
from regkit.engine.nonrigid import regularization
from regkit.engine.nonrigid.equations import Equations
from regkit.engine.nonrigid.landscapes import FreeForm, Shaped
from regkit.engine.objective import Objective
from regkit.engine.problem import Problem
from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Bendable, Bending

_CELL = 8  # samples along a cell's side; smaller ones hold too little evidence to be worth their time
_CELLS = 32  # across the overlap at most, unless a spacing is asked for: the time grows as their fourth power
_SHAPED_CELLS = 16  # enough to follow a lens's distortion to a hundredth of a pixel
_FEWEST_CELLS = 5  # along a side, as the banded equations need
_MOST_CELLS = 128**2
_ROUNDS = 4  # at one resolution, at most
_QUIETER = 0.8  # of the noise: a round that leaves more is the last, since further ones would fit the noise
_MARGIN = 0.4  # of the overlap's size: room about it in which a bend can die away


class CurvedProblem(Problem):
    """A problem whose landscapes bend. Its space is that of the planar map beneath the bend."""

    @cached_property
    def _bending(self) -> Bending:
        return cast(Bendable, self._space.model).bending()

    @property
    def has_all_shifts(self) -> bool:
        return False

    def settled(self, start: Candidate) -> Candidate:
        """Optimize, and again while the noise falls: a misfit passes for noise, which stiffens the bend."""
        objective = self._objective(Planar(self._space.planar(start.transform)))
        noise = regularization.measured(objective, start.transform)[0]
        for _ in range(_ROUNDS):
            start = next(iter(self.best(self._stage.optimizer.optimize(self, [start]), 1)), start)
            before, noise = noise, regularization.measured(objective, start.transform)[0]
            if noise >= _QUIETER * before:
                break
        if isinstance(start.transform, BSplineTransform):
            return start
        landscape = self.around(start)  # there was too little to go by, so the bend is none
        return attrs.evolve(start, transform=landscape.transform(landscape.start))

    def _objective(self, planar: Planar) -> Objective:
        stage = self._stage
        overlay = SamplingGrid(
            self.reference, self.moving, stage.decomposition, self.resolution, planar, bends=True
        )
        # The overlap's rim is left out, which must not make a narrow one too small.
        return Objective(overlay, stage.measure, stage.overlap / 2, self._tally)

    def _landscape(self, start: Transform | None, *, roam: bool) -> Landscape:
        vector = self._nearest(start)
        planar = Planar(self._space.matrix(vector))
        objective, box = self._objective(planar), self._box(planar.matrix)
        equations = Equations(self._grid(box, objective.overlay.rate))
        kind = Shaped if self._bending.motions else FreeForm
        return kind(objective, self._space, vector, box, equations, self._bending, start or planar)

    def _grid(self, box: tuple[Array, Array], rate: float) -> ControlGrid:
        size = math.sqrt(np.prod(box[1] - box[0]))
        if self._bending.motions:
            low, high, spacing = box[0] - size / 8, box[1] + size / 8, size / _SHAPED_CELLS
        else:
            frame = np.array(self.reference.shape[::-1]) - 0.5
            low = np.clip(box[0] - _MARGIN * size, -0.5, frame - 1)
            high = np.clip(box[1] + _MARGIN * size, low + 1, frame)
            asked = self._bending.spacing
            if asked and (count := np.prod((high - low) / asked)) > _MOST_CELLS:
                raise BudgetError(
                    f"control points {asked:g} px apart make {count:,.0f} cells, past the limit of "
                    f"{_MOST_CELLS:,}; widen the spacing"
                )
            spacing = max(asked, _CELL / 2 / rate) if asked else max(size / _CELLS, _CELL / rate)
        cells = np.maximum(np.round((high - low) / spacing), _FEWEST_CELLS)
        return ControlGrid(*(Knots.over(low[axis], high[axis], int(cells[axis])) for axis in (0, 1)))
