"""Judging coarse fits of a free bend on the last level, whose finer detail they were not fitted to.

A looser field always fits the samples that it was given better. Only a bend that is real brings finer detail
into line too.
"""

import math
from functools import cache
from typing import NamedTuple, cast

import attrs
import numpy as np

from regkit.engine.candidate import Candidate
from regkit.engine.problem import Problem
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import translation
from regkit.geometry.transform import linear

_PRICE = 0.0145  # the share of the score that a stiffness of 1 must earn; looser ones, more
_CHANCE = {2: 0.01, 3: 0.0}  # the score that it earns besides, even between unrelated images
_CLICK = 0.005  # of the image's size: how far off a landmark may be placed
_MISSED = 20.0  # what landmarks cost that are missed by all of that size, on average
_WEAK = 0.15  # a score that two textures can reach without having any detail in common
_ASIDE = 8  # samples, past which no fine detail matches
_SHARED = 1.3  # times the score there, that detail in common gives


class Trial(NamedTuple):
    """A fit, and the power of ten that its stiffness was."""

    fit: Candidate
    power: float


class HeldOut:
    """The last level of a climb from `start`.

    Attributes:
        score: A fit's score there, whatever its bend costs.
    """

    def __init__(self, last: Problem, start: Candidate) -> None:
        self._last, self._start, self._ndim = last, start, start.transform.ndim
        self.score = cache(last.judge(start))

    def worth(self, trial: Trial) -> float:
        """The logarithm of its score, less a price for freedom and for missed landmarks."""
        luck = _CHANCE[self._ndim] and _CHANCE[self._ndim] / max(self.score(self._start), _WEAK / 3)
        price, bend = (_PRICE + luck) * math.pow(10, -trial.power / 4), trial.fit.transform
        if (landmarks := self._last.landmarks) and isinstance(bend, BSplineTransform):
            misses = np.linalg.norm(landmarks.misses(bend, bend.planar), axis=1) / self._last.reference.size
            price += _MISSED * float(np.maximum(misses - _CLICK, 0).mean())
        return math.log(max(self.score(trial.fit), 1e-12)) - price

    def shares_no_detail(self, trial: Trial) -> bool:
        """Whether a bent start that is slid aside matches about as well, as between cuts of tissue."""
        if self.score(trial.fit) > _WEAK:
            return False
        best = max(math.exp(self.worth(trial)), self.score(self._start))
        return best < _SHARED * self.score(self.aside(self._start, _ASIDE))

    def aside(self, fit: Candidate, samples: float) -> Candidate:
        """A bend that is slid this far along each axis."""
        bend = cast(BSplineTransform, fit.transform)
        slide = translation(*[samples / self._last.rate(self._start)] * self._ndim)
        return attrs.evolve(fit, transform=attrs.evolve(bend, planar=linear(slide @ bend.planar.matrix)))
