"""The cost of bending, in the measure's own units.

It is a prior, weighed against the measure's noise, so one setting suits all measures. Its strength is
the one that makes the images likeliest (MacKay, Bayesian Interpolation, 1992): a pair that shows little
bending, or shows it faintly, gets a stiff one.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from regkit.arrays import Vector
from regkit.engine.curved.equations import Banded, Equations
from regkit.engine.objective import Forces, Objective
from regkit.geometry.transform import Transform

USUAL = 10.0
"""The strength, in log-likelihood for a unit of energy, that bends of a few percent of the image call for."""

_BLOCK = 4  # samples along the side of a block whose noise is taken as independent of its neighbours'
_QUIETEST = 1e-4  # noise of one sample; identical images have none, and still need a prior
_RANGE = 1.0, 1e5  # of the strength
_CAUTION = 1.4  # two sensors put an edge in slightly different places, which passes for evidence of a bend
_ROUNDS = 3
_PROBES = 4  # random vectors that estimate a trace
_TETHER = 0.15  # of the overlap's size: over about twice this, a bend that has no evidence dies away


def energy(equations: Equations, size: float) -> Banded:
    """That of a thin plate on springs, for an overlap `size` pixels across."""
    return equations.sum((1, equations.bending), ((_TETHER * size) ** -4, equations.mass))


def measured(objective: Objective, pose: Transform) -> tuple[float, tuple[float, list[Forces]] | None]:
    """The noise, which is the score worth one unit of log-likelihood, and the `forces` if there are any."""
    samples = 1 + sum(window.mask.size for window in objective.overlay.windows)
    if hasattr(objective.measure, "terms"):
        terms = objective.forces(pose)
        return max(_variance(terms[1]), _QUIETEST / samples), terms
    objective.score(pose)
    return max(objective.merit() * _BLOCK**2, _QUIETEST) / samples, None


def _variance(forces: Sequence[Forces]) -> float:
    """That of the slopes, over their curvature."""
    if not forces:
        return 0.0
    ((fields, _),) = forces
    size = max(fields.shape[2] // _BLOCK, 1), max(fields.shape[1] // _BLOCK, 1)
    means = np.array([cv2.resize(slope, size, interpolation=cv2.INTER_AREA) for slope in fields[3:]], float)
    squares = (means**2).sum() * (fields[0].size / means[0].size) ** 2
    return float(squares / (fields[0].sum() + fields[2].sum() + 1e-30))


def strength(
    equations: Equations, forces: Sequence[Forces], shifts: Vector, plate: Banded, noise: float
) -> float:
    """The number of shifts that the images determine, over the energy of the bend that they ask for."""
    gradient, hessian = equations.of(forces)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(shifts), _PROBES))
    sides, found = np.column_stack([gradient + hessian @ shifts, hessian @ probes]), USUAL
    for _ in range(_ROUNDS):
        solved = equations.solve(equations.sum((1, hessian), (found * noise, plate)), sides)
        bend, determined = solved[:, 0], (probes * solved[:, 1:]).sum() / _PROBES
        found = float(np.clip(_CAUTION * determined / (bend @ (plate @ bend) + 1e-30), *_RANGE))
    return found
