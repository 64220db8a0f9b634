"""What an optimizer is given in a curved stage."""

import math
from functools import cached_property
from typing import cast

import numpy as np

from regkit.arrays import Array
from regkit.engine.curved.equations import Equations
from regkit.engine.curved.landscapes import FreeForm, Shaped
from regkit.engine.landscape import Landscape
from regkit.engine.objective import Objective
from regkit.engine.overlay import Overlay
from regkit.engine.problem import Problem
from regkit.errors import BudgetError
from regkit.geometry.spline import Grid, Knots
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Bendable, Bending

_CELL = 8  # samples along a cell's side; smaller ones hold too little evidence to be worth their time
_CELLS = 32  # across the overlap at most, unless a spacing is asked for: the time grows as their fourth power
_SHAPED_CELLS = 16  # enough to follow a lens's distortion to a hundredth of a pixel
_FEWEST_CELLS = 5  # along a side, as the banded equations need
_MOST_CELLS = 128**2
_MARGIN = 0.4  # of the overlap's size: room about it in which a bend can die away


class CurvedProblem(Problem):
    """A problem whose landscapes bend. Its space is that of the planar map beneath the bend."""

    @cached_property
    def _bending(self) -> Bending:
        return cast(Bendable, self._space.model).bending()

    @property
    def has_all_shifts(self) -> bool:
        return False

    def _landscape(self, start: Transform | None, *, roam: bool) -> Landscape:
        stage, bending, vector = self._stage, self._bending, self._nearest(start)
        planar = Planar(self._space.matrix(vector))
        overlay = Overlay(
            self.reference, self.moving, stage.decomposition, self.resolution, planar, bends=True
        )
        objective, box = (
            Objective(overlay, stage.measure, stage.overlap, self._tally),
            self._box(planar.matrix),
        )
        equations = Equations(self._grid(box, overlay.rate))
        kind = Shaped if bending.motions else FreeForm
        return kind(objective, self._space, vector, box, equations, bending, start or planar)

    def _grid(self, box: tuple[Array, Array], rate: float) -> Grid:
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
        return Grid(*(Knots.over(low[axis], high[axis], int(cells[axis])) for axis in (0, 1)))
