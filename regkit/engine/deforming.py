"""Fitting a free bend, level by level, at a stiffness that the detail not yet fitted has chosen.

A stiffness is tried on the level before the last, and judged on the last.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import cast

import attrs
import numpy as np

from regkit.engine.candidate import Candidate
from regkit.engine.held_out import HeldOut, Trial
from regkit.engine.nonrigid import matching
from regkit.engine.nonrigid.dense import settled
from regkit.engine.nonrigid.landmarks import through_landmarks
from regkit.engine.problem import Optimizer, Problem
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.transform import Linear
from regkit.protocols import Bending

# Stiffnesses, as powers of ten, for images and for volumes. A volume's windows hold more evidence.
_USUAL = {2: 1.5, 3: -0.5}  # on the coarse levels, and where the choice begins
_MATCHED = {2: -0.5, 3: -1.5}  # the same after local matches, which a stiffer field would iron out
_UNTRIED = {2: -1.5, 3: -2.5}  # with no choice; the grid is then so small that it is stiff enough itself
_LOOSEST = {2: -2.0, 3: -3.5}
_STIFFEST = 4.0
_FINER = 1.0  # what the next level adds: in samples half the size, the same bend is smoother
_CLEARLY = {2: 0.05, 3: 0.0}  # the share of the score that local matches must add
_LOST = 16  # samples aside, from which a fit cannot find its way back
_FEW = {2: 80, 3: 28}  # samples across the last level, below which the one before it is too coarse for a bend
_BETTER = 1.05  # times its score, that a coarse trial needs to replace a bent start


def deform(levels: Sequence[Problem], optimizer: Optimizer, start: Candidate) -> Candidate:
    """Climb through the levels, coarsest first. The answer does not fold."""
    return _Climb(levels, optimizer, start).answer()


def hasty(optimizer: Optimizer) -> Optimizer:
    """Its form for the fits of a free bend that only inform a choice or the verdict, if it has one."""
    return cast(Optimizer, getattr(optimizer, "hasty", lambda: optimizer)())


class _Climb:
    def __init__(self, levels: Sequence[Problem], optimizer: Optimizer, start: Candidate) -> None:
        *self._coarser, self._last = levels
        self._optimizer, self._ndim, self._fit = optimizer, start.transform.ndim, cache(self._fitted)
        self._bending, self._before = cast(Bending, self._last.bending), start.bending or Bending()
        self._usual = min(_USUAL[self._ndim], math.log10(self._before.fixed or math.inf))
        if (landmarks := self._last.landmarks) and isinstance(start.transform, Linear):
            guided = through_landmarks(landmarks, start.transform, self._last.reference.shape)
            start, self._usual = attrs.evolve(start, transform=guided), _MATCHED[self._ndim]
        self._start, self._held_out = start, HeldOut(self._last, start)

    def answer(self) -> Candidate:
        last, asked = self._last, self._bending.fixed
        # A trial on so few samples misleads, and is not worth its cost to an optimizer that has a hasty form.
        untried = hasattr(self._optimizer, "hasty") and last.finest(self._start) < _FEW[self._ndim]
        trial, matched = self._untried() if untried else self._tried()
        if matched:
            last.note("local-matches")
        power = math.log10(asked) if asked else trial.power + math.log10(self._bending.stiffness)
        trial, reach = trial._replace(power=power), (self._bending if matched else self._before).reach
        best = self._finished(trial)
        if not isinstance(bend := best.transform, BSplineTransform):  # there was too little to go by
            landscape = last.around(best)
            bend = cast(BSplineTransform, landscape.transform(landscape.start))
        used = attrs.evolve(self._bending, fixed=10**trial.power, reach=reach)
        return Candidate(settled(bend), best.score, last.model, used)

    def _tried(self) -> tuple[Trial, bool]:
        """The last level's start and stiffness, by coarser fits, and whether local matches led to them."""
        trial, rival = self._through(self._coarser, self._start, self._usual), self._from_local_matches()
        if rival and (self._bending.torn or self._beats(rival, trial)):
            trial = rival
        return self._chosen(trial) if self._coarser and not self._bending.fixed else trial, trial is rival

    def _untried(self) -> tuple[Trial, bool]:
        """The same with no fits: the start that scores better, and a loose field."""
        start, rival, score = self._start, self._matched(), self._held_out.score
        if rival and (self._bending.torn or score(rival) > score(start)):
            start = rival
        return Trial(start, _UNTRIED[self._ndim]), start is rival

    def _finished(self, trial: Trial) -> Candidate:
        """The fit on the last level, unless the start is bent already and that level has nothing to add."""
        if isinstance(self._start.transform, BSplineTransform) and self._coarser:
            if self._held_out.shares_no_detail(trial):
                self._last.note("no-shared-detail")
                return self._start
            if self._held_out.score(trial.fit) < _BETTER * self._held_out.score(self._start):
                trial = trial._replace(fit=self._start)  # it may have seen finer detail
        return self._fit(self._last, *trial).fit

    def _fitted(self, level: Problem, start: Candidate, power: float) -> Trial:
        stiff = level.stiffened(10**power)
        optimizer = self._optimizer if level is self._last else hasty(self._optimizer)
        return Trial(next(iter(stiff.best(optimizer.optimize(stiff, [start]), 1)), start), power)

    def _through(self, levels: Sequence[Problem], start: Candidate, power: float) -> Trial:
        """Fit coarse levels at this stiffness, or at more if that is what was asked for."""
        trial, asked = Trial(start, power), self._bending.fixed
        for index, level in enumerate(levels):
            least = math.log10(asked) - _FINER * (len(levels) - index) if asked else power
            trial = self._fit(level, trial.fit, max(power, least))
        return trial

    def _beats(self, rival: Trial, plain: Trial) -> bool:
        """Whether a looser rival is better than the plain descent, and clearly so than one as loose."""
        if self._held_out.worth(rival) <= self._held_out.worth(plain):
            return False
        loosened = self._fit(self._coarser[-1], plain.fit, rival.power)
        return self._held_out.worth(rival) > self._held_out.worth(loosened) + _CLEARLY[self._ndim]

    def _from_local_matches(self) -> Trial | None:
        """A rival to the plain descent."""
        if (matched := self._matched()) is None:
            return None
        least = 0.9 * matching.RESOLUTION[self._ndim]
        levels = [level for level in self._coarser if (level.resolution or 0) >= least] or self._coarser[-1:]
        return self._through(levels, matched, _MATCHED[self._ndim])

    def _matched(self) -> Candidate | None:
        """The start, bent by local matches, unless it is bent already.

        Where an organ slides, a linear fit follows it and drags along all that lay still. So if the initial
        pose is within reach, the search counts from that.
        """
        flat, reach, last = self._start.transform, self._bending.reach, self._last
        if not (reach and self._coarser and isinstance(flat, Linear)):
            return None
        gaps = np.linalg.norm(flat(last.moving.probes) - last.initial(last.moving.probes), axis=1)
        flat = last.initial if gaps.mean() < reach * last.reference.size else flat
        matched = matching.locally_matched(last.reference, last.moving, flat, reach)
        return None if matched is None else attrs.evolve(self._start, transform=matched)

    def _chosen(self, trial: Trial) -> Trial:
        """The fit that the last level starts from, and its stiffness: a walk by tens, while that pays."""
        passed, behind, way = [trial], None, -1
        while True:
            if _LOOSEST[self._ndim] <= trial.power + way <= _STIFFEST:
                ahead = self._fit(self._coarser[-1], trial.fit, trial.power + way)
            elif behind is None and way < 0:
                ahead = trial
            elif way < 0 and (sober := self._beyond_luck(passed)) is not trial:
                return sober._replace(power=sober.power + _FINER)
            else:  # Images for which the loosest field pays differ on every scale, the last level's too.
                return trial._replace(power=trial.power + _FINER * (way > 0))
            if self._held_out.worth(ahead) > self._held_out.worth(trial):
                behind, trial = trial, ahead
                passed.append(trial)
            elif behind is None:
                behind, way = ahead, -way
            else:
                before, top, after = map(self._held_out.worth, (behind, trial, ahead))
                summit = (after - before) / (2 * (2 * top - before - after) + 1e-12)
                return trial._replace(power=trial.power + way * summit + _FINER)

    def _beyond_luck(self, trials: Sequence[Trial]) -> Trial:
        """Of ever looser fits, the one that gains most over the same fit where nothing matches.

        Blurred images have no finer detail to hold out, so there any looser field seems to pay.
        """
        if self._ndim == 3 or not isinstance(trials[0].fit.transform, BSplineTransform):
            return trials[-1]
        lost, score, gains = self._held_out.aside(trials[0].fit, _LOST), self._held_out.score, []
        for trial in trials:
            lost = self._fit(self._coarser[-1], lost, trial.power).fit
            gains.append(score(trial.fit) - score(lost))
        return trials[int(np.argmax(gains))]
