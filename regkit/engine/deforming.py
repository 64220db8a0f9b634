"""Fitting a dense bend, level by level, at a stiffness that the detail not yet fitted has chosen.

A looser field always fits the samples that it was given better. So a stiffness is tried on the level before
the last, and judged on the last: only a bend that is real brings finer detail into line too.
"""

import math
from collections.abc import Callable, Sequence
from typing import cast

import attrs

from regkit.engine.candidate import Candidate
from regkit.engine.nonrigid.dense import settled
from regkit.engine.problem import Optimizer, Problem
from regkit.geometry.bspline import BSplineTransform

# Stiffnesses, as powers of ten, for images and for volumes. A volume's windows hold more evidence.
_USUAL = {2: 2.0, 3: -0.5}  # on the coarse levels, and where the choice begins
_LOOSEST = {2: -1.0, 3: -3.5}
_STIFFEST = 4.0
_FINER = 1.0  # what the last level adds: in samples half the size, the same bend is smoother
_PRICE = {2: 0.05, 3: 0.0145}  # the share of the score that a stiffness of 1 must earn; looser ones, more


def deform(levels: Sequence[Problem], optimizer: Optimizer, start: Candidate) -> Candidate:
    """Climb through the levels, coarsest first. The answer does not fold."""
    *coarser, last = levels
    assert last.bending
    ndim, asked, best = last.moving.ndim, last.bending.stiffness, start

    def fit(level: Problem, power: float, start: Candidate) -> Candidate:
        stiff = level.stiffened(10**power)
        return next(iter(stiff.best(optimizer.optimize(stiff, [start]), 1)), start)

    power = _USUAL[ndim] if asked is None else math.log10(asked)
    for index, level in enumerate(coarser):
        best = fit(
            level, max(power - _FINER * (len(coarser) - index), _USUAL[ndim]) if asked else power, best
        )
    if coarser and asked is None:
        power, best = _chosen(lambda p, c: fit(coarser[-1], p, c), last.judge(best), best, ndim)
    best = fit(last, power, best)
    last.note(f"stiffness {10**power:.2g}")
    if not isinstance(best.transform, BSplineTransform):  # there was too little to go by, so the bend is none
        landscape = last.around(best)
        best = attrs.evolve(best, transform=landscape.transform(landscape.start))
    return attrs.evolve(best, transform=settled(cast(BSplineTransform, best.transform)), model=last.model)


def _chosen(
    fit: Callable[[float, Candidate], Candidate],
    judge: Callable[[Candidate], float],
    usual: Candidate,
    ndim: int,
) -> tuple[float, Candidate]:
    """The last level's stiffness, and the fit to start from. It walks from the usual while that pays."""
    fits, worths = {0: usual}, dict[int, float]()

    def worth(place: int) -> float:
        power = _USUAL[ndim] + place
        if place not in worths:
            if place:
                fits[place] = fit(power, fits[place - (1 if place > 0 else -1)])
            worths[place] = math.log(max(judge(fits[place]), 1e-12)) - _PRICE[ndim] * 10 ** (-power / 4)
        return worths[place]

    place, way = 0, -1 if worth(-1) > worth(0) else 1
    while _LOOSEST[ndim] <= _USUAL[ndim] + place + way <= _STIFFEST:
        if worth(place + way) <= worth(place):
            below, top, above = (worths[place + step] for step in (-1, 0, 1))
            between = (above - below) / (2 * (2 * top - below - above) + 1e-12)
            return _USUAL[ndim] + place + between + _FINER, fits[place]
        place += way
    # Volumes for which even the loosest field pays differ on every scale, and so on the last level's too.
    return _USUAL[ndim] + place + _FINER * (way > 0 or ndim == 2), fits[place]
