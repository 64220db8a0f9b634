"""What a free bend costs, in proportion to how firmly the images hold it. So it suits any measure."""

import math

import numpy as np

from regkit.base.arrays import Array
from regkit.engine.nonrigid.landmarks import Springs
from regkit.engine.nonrigid.modes import Hessian, Modes
from regkit.kernels import kernels_for

_ORDER = 3  # of the derivatives that cost: a thin plate's 2 lets more noise through for the same bend
_KNEE = 0.28  # radians a sample: at a stiffness of 1, a wave this short costs what the images can pay
_TETHER = 2.0  # sizes of the overlap: longer waves all cost alike
_LANDMARK = 10.0  # samples along the side of a usual patch that holds as firmly as one landmark
_WEIGHED = 100  # of the loosest modes, by which a stiffness is judged: the time grows as their cube

# Anchors, without which a smooth field would carry its last slope on across a mask or an empty background.
_HOLD = 0.03  # of the usual firmness; more drags at faint detail
_NEAR = 0.1  # of the overlap's size: a gap in the evidence of about this radius is bridged
_SCANT = 0.05  # of the usual evidence: less counts as none
_YIELD = 2.0  # samples: a shift that is this large already is held half as firmly, since it was found so


def knee_of(stiffness: float) -> float:
    """The wavenumber, in radians a sample, up to which a field of this stiffness follows the images."""
    return _KNEE * math.pow(stiffness, -0.5 / _ORDER)


class Prior:
    """The cost of bending a grid of control points, of its anchors, and of missing landmarks.

    Args:
        shape: That of the grid's shifts, which count samples.
        cell: Samples from one control point to the next.
        samples: Across the overlap.
        usual: How firmly the images hold a control point, on average.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        cell: float,
        samples: float,
        stiffness: float,
        usual: float,
        springs: Springs | None,
    ) -> None:
        self._modes, self._usual, self._cells = Modes(shape[1:]), usual, samples / cell
        waves = self._modes.waves / cell**2 + (2 * math.pi / _TETHER / samples) ** 2
        self._costs = (usual * (waves / knee_of(stiffness) ** 2) ** _ORDER).astype(np.float32)
        self._springs, self._spring = springs, np.float32(usual * (_LANDMARK / cell) ** shape[0])
        self._shape, self._anchors = shape, np.zeros(shape[1:], np.float32)

    def anchor(self, firmness: Array, shifts: Array) -> None:
        """Draw the control points that are far from any evidence back to the linear map."""
        near = (
            kernels_for(len(shifts))
            .blur(np.maximum(np.trace(firmness), 0), _NEAR * self._cells)
            .astype(float)
        )
        share = near * near.sum() / (_SCANT * np.square(near).sum() + 1e-300)
        self._anchors[...] = _HOLD * self._usual / (1 + share**4) / (1 + np.square(shifts / _YIELD).sum(0))

    def energy(self, shifts: Array) -> float:
        amounts, stretched = self._modes.of(shifts), self._springs.energy(shifts) if self._springs else 0
        bent = np.vdot(amounts, amounts * self._costs) + np.vdot(shifts, shifts * self._anchors)
        return float(bent / 2 + self._spring * stretched)

    def added(self, shifts: Array, slopes: Array, firmness: Array) -> tuple[Array, Hessian]:
        """Newton's equations for a score with these slopes and this firmness, less the `energy`."""
        slopes = slopes - self._modes.field(self._costs * self._modes.of(shifts)) - self._anchors * shifts
        firmness, hold = firmness.copy(), self._anchors.copy()
        if self._springs:
            force, grip = self._springs.pull(shifts)
            slopes += self._spring * force
            hold += self._spring * grip
        for axis in range(len(shifts)):
            firmness[axis, axis] += hold
        return slopes.ravel(), Hessian(self._modes, firmness, self._costs)

    def likelihoods(
        self, shifts: Array, slopes: Array, firmness: Array, noise: float, factors: Array
    ) -> Array:
        """For each factor on the cost, the log-likelihood of the images over all the bends that it allows.

        This is the evidence of MacKay's Bayesian Interpolation (1992), for a score that is quadratic.
        """
        loosest = np.argsort(self._costs, axis=None, kind="stable")[:_WEIGHED]
        amounts = np.zeros((len(loosest), self._costs.size), np.float32)
        amounts[range(len(loosest)), loosest] = (self._costs.ravel()[loosest] / self._usual) ** -0.5
        modes = (
            self._modes.field(amounts.reshape(-1, *self._shape[1:])).reshape(len(loosest), -1).astype(float)
        )
        pull = (slopes + np.einsum("ij...,j...->i...", firmness, shifts)).reshape(len(shifts), -1) @ modes.T
        held = np.block([[(modes * each.ravel()) @ modes.T for each in row] for row in firmness])
        holds, shapes = np.linalg.eigh(held)
        holds, costs = np.maximum(holds, 0), self._usual * factors[:, None]
        gains = np.square(pull.ravel() @ shapes) / (holds + costs) / noise
        return np.asarray((gains - np.log1p(holds / costs)).sum(1) / 2)

    def directions(self) -> Array:
        """A row for each mode. A stiff field holds back any one control point, but gives way along these."""
        sizes = np.broadcast_to((1 + self._costs / self._usual) ** -0.5, self._shape).ravel()
        return self._modes.field(np.diag(sizes).reshape(-1, *self._shape)).reshape(len(sizes), -1)
