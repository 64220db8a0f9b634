"""How far the frames' changes are those that a motion of their mean would make."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from regkit.base.arrays import Array, Grey
from regkit.kernels import kernels_for
from regkit.stack.film import Fit
from regkit.stack.grouping import ramps
from regkit.stack.layers import power

_CELLS = {2: 12, 3: 6}  # across
_AGREES = 0.25  # correlation, past which a cell counts for no more


class Forecast(NamedTuple):
    """The changes, summed along a motion, and what they would be if all of a mean moved so.

    Both are in standard deviations of the noise.
    """

    seen: Grey
    due: Grey

    @classmethod
    def of(cls, fit: Fit, mean: Array, weights: Array | float = 1, scale: float = 1) -> Self:
        """For the fit's motion, or a multiple of it, with these weights for the waves."""
        film, turns = fit.film, ramps(scale * fit.shifts, fit.film.shape)
        blur = turns.mean(0)
        shown = len(turns) * np.maximum(1 - power(blur), 1e-6)
        weights = weights / np.sqrt(fit.layers.noise * shown)
        seen = (film.changes * (turns - blur)).sum(0) * blur.conj()
        return cls(film.picture(seen * weights), film.picture(mean * shown * weights))

    @property
    def slope(self) -> float:
        """The share of the forecast that came true."""
        return float(np.vdot(self.seen, self.due) / (np.vdot(self.due, self.due) + 1e-30))

    @property
    def explained(self) -> float:
        """The energy of that share."""
        return self.slope * abs(float(np.vdot(self.seen, self.due)))

    @property
    def breadth(self) -> float:
        """The standard errors by which it came true, if each cell of the frame has one vote."""
        votes = np.clip(correlation(*self), -_AGREES, _AGREES)
        return float(votes.sum() / (np.linalg.norm(votes) + 1e-30))


def cells(values: Grey) -> Array:
    """The means over a grid of cells, in one row."""
    side = max(math.prod(values.shape) ** (1 / values.ndim) / _CELLS[values.ndim], 3)
    shape = tuple(max(round(length / side), 1) for length in values.shape)
    return kernels_for(values.ndim).pool(values, shape).ravel().astype(float)


def correlation(first: Grey, second: Grey, pool: Callable[[Grey], Array] = cells) -> Array:
    """That of two bands, in the places that `pool` averages over."""
    return np.asarray(pool(first * second) / (np.sqrt(pool(first * first) * pool(second * second)) + 1e-30))
