"""The cost of bending, in the measure's own units.

It is a prior, weighed against the measure's noise, so one setting suits all measures. Its strength is
the one that makes the images likeliest (MacKay, Bayesian Interpolation, 1992): a pair that shows little
bending, or shows it faintly, gets a stiff one.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from regkit.base.arrays import Vector
from regkit.engine.nonrigid.equations import Banded, Equations
from regkit.engine.objective import ScoreDerivatives

_USUAL = 10.0  # the strength that bends of a few percent of the image call for
_RANGE = 1.0, 1e5  # of the strength
_CAUTION = 1.4  # two sensors put an edge in slightly different places, which passes for evidence of a bend
_ROUNDS = 3
_PROBES = 4  # random vectors that estimate a trace
# Shares of the overlap's size. A bend dies away over about three times a spring's.
_TETHER = 0.15  # the springs everywhere: shorter ones resist a broad bend
_ANCHOR = 0.05  # those far from evidence: shorter ones crease the bend where they begin
_NEAR = 0.06  # a gap in the evidence of about this radius is bridged
_SCANT = 0.05  # of the usual evidence: less counts as none


def fitted(
    equations: Equations, derivatives: Sequence[ScoreDerivatives], shifts: Vector, size: float, noise: float
) -> Banded:
    """The cost of a free-form bend, in log-likelihood."""
    gradient, hessian = equations.of(derivatives)
    plate = equations.sum((1, _plate(equations, size)), (1, _anchors(equations, hessian, size)))
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(shifts), _PROBES))
    sides, strength = np.column_stack([gradient + hessian @ shifts, hessian @ probes]), _USUAL
    for _ in range(_ROUNDS):
        # The number of shifts that the images determine, over the energy of the bend that they ask for.
        solved = equations.solve(equations.sum((1, hessian), (strength * noise, plate)), sides)
        bend, determined = solved[:, 0], (probes * solved[:, 1:]).sum() / _PROBES
        strength = float(np.clip(_CAUTION * determined / (bend @ (plate @ bend) + 1e-30), *_RANGE))
    return equations.sum((strength, plate))


def usual(equations: Equations, size: float) -> Banded:
    """The same, where there are too few parameters or no terms to fit it by."""
    return equations.sum((_USUAL, _plate(equations, size)))


def _plate(equations: Equations, size: float) -> Banded:
    """The energy of a thin plate on weak springs, for an overlap `size` pixels across."""
    return equations.sum((1, equations.bending), ((_TETHER * size) ** -4, equations.mass))


def _anchors(equations: Equations, hessian: Banded, size: float) -> Banded:
    """Stronger springs on the control points that are far from any evidence."""
    x, y = equations.grid.x.spacing, equations.grid.y.spacing
    held = equations.shifts(hessian.diagonal()).sum(0)
    near = cv2.GaussianBlur(held, (0, 0), _NEAR * size / x, sigmaY=_NEAR * size / y)
    share = near * near.sum() / (_SCANT * (near**2).sum() + 1e-300)
    springs = x * y * (_ANCHOR * size) ** -4 / (1 + share**2)
    return equations.diagonal(equations.vector(np.array([springs, springs])))
