"""Fitting a free bend, level by level, at a stiffness that the detail not yet fitted has chosen.

A stiffness is tried on the level before the last, and judged on the last. Such trials err on the stiff side,
and on few samples they say nothing, so an image's last level has its own say, by its likelihood.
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
_UNTRIED = -1.5  # where the likelihood begins, in place of trials; so small a grid is stiff enough itself
_LOOSEST = {2: -2.0, 3: -3.5}
_STIFFEST = 4.0
_FINER = 1.0  # what the next level adds: in samples half the size, the same bend is smoother
_CLEARLY = {2: 0.05, 3: 0.0}  # the share of the score that local matches must add
_LOST = 16  # samples aside, from which a fit cannot find its way back
_TRIED_FROM = 40  # samples across an image's last level; with fewer, the one before is too coarse for trials
_TRUSTED_FROM = 80  # and with fewer than these, it passes over so much of a bend that any choice is checked
_HIGH = 0.8  # a score; under it, two sensors' ways of placing an edge would pass for a bend
_GRADE = 0.25  # of a power of ten: the steps in which stiffnesses are weighed
_ROUNDS = 4  # of weighing and fitting, at most
_FLATTERED = 1.15  # times too high that local matches score, on the very samples that they were found on
_SAME_SAMPLES = 0.95  # they count as those from this share of their density on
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
        self._samples = self._last.finest(start)
        # Only trials can weigh landmarks.
        self._untried = self._ndim == 2 and self._samples < _TRIED_FROM and not landmarks

    def answer(self) -> Candidate:
        last, (trial, matched) = self._last, self._tried()
        if matched:
            last.note("local-matches")
        (best, power), reach = self._finished(trial), (self._bending if matched else self._before).reach
        if not isinstance(bend := best.transform, BSplineTransform):  # there was too little to go by
            landscape = last.around(best)
            bend = cast(BSplineTransform, landscape.transform(landscape.start))
        used = attrs.evolve(self._bending, fixed=10**power, reach=reach)
        return Candidate(settled(bend), best.score, last.model, used)

    def _tried(self) -> tuple[Trial, bool]:
        """The last level's start and stiffness, by coarser fits, and whether local matches led to them."""
        trial, matches = self._through(self._coarser, self._start, self._usual), self._matched()
        rival = matches and self._from_local_matches(matches)
        if rival and (self._bending.torn or self._beats(rival, trial)):
            trial = rival
        if not self._coarser or self._bending.fixed:
            return trial, trial is rival
        if not self._untried:
            return self._chosen(trial), trial is rival
        if matches and self._is_ironed_out(matches, trial.fit):
            return Trial(matches, _UNTRIED), True
        return Trial(trial.fit, _UNTRIED), trial is rival

    def _is_ironed_out(self, matches: Candidate, coarse: Candidate) -> bool:
        """Whether local matches, just as they are, hold more of the bend than a coarse fit has kept."""
        cell = cast(BSplineTransform, matches.transform).grid.x.spacing * self._last.rate(self._start)
        margin = 1 if cell / matching.CELL < _SAME_SAMPLES else _FLATTERED
        return self._held_out.score(matches) > margin * self._held_out.score(coarse)

    def _is_doubted(self, choice: Trial) -> bool:
        """Whether trials may have missed a bend. A gentle one adds too little to a high score to pay."""
        if self._bending.fixed or self._ndim == 3:
            return False
        if self._samples < _TRUSTED_FROM:
            return True
        finest = self._last.resolution is None  # a coarser stage leaves a gentle bend to the next
        return finest and choice.power > _USUAL[2] and self._held_out.score(choice.fit) > _HIGH

    def _finished(self, trial: Trial) -> Trial:
        """The fit on the last level, unless the start is bent already and that level has nothing to add."""
        asked, doubted = self._bending.fixed, self._is_doubted(trial)
        power = math.log10(asked) if asked else trial.power + math.log10(self._bending.stiffness)
        trial = trial._replace(power=power)
        if isinstance(self._start.transform, BSplineTransform) and self._coarser:
            if self._held_out.shares_no_detail(trial):
                self._last.note("no-shared-detail")
                return trial._replace(fit=self._start)
            if self._held_out.score(trial.fit) < _BETTER * self._held_out.score(self._start):
                trial = trial._replace(fit=self._start)  # it may have seen finer detail
        return self._likeliest(trial) if doubted else self._fit(self._last, *trial)

    def _likeliest(self, trial: Trial) -> Trial:
        """The last level's fit at the stiffness that makes the images likeliest, if trials chose none looser.

        A misfit passes for noise, which stiffens that choice. So it is made again while fits loosen it.
        Without trials it is first made on a loose fit, since a stiff one's misfit would only confirm it.
        """
        powers = np.arange(_LOOSEST[self._ndim], _STIFFEST + _FINER, _GRADE)
        factor, most = math.log10(self._bending.stiffness), math.inf if self._untried else trial.power
        for done in range(_ROUNDS):
            weighed = self._fit(self._last, *trial) if self._untried and not done else trial
            likelihoods = self._last.stiffened(10**trial.power).likelihoods(weighed.fit, 10**powers)
            power = trial.power if likelihoods is None else float(powers[likelihoods.argmax()]) + factor
            if done and round((trial.power - power) / _GRADE) < 2:  # a single step is not worth a fit
                break
            trial = self._fit(self._last, trial.fit, min(power, most))
            if likelihoods is None or (power >= most and self._samples >= _TRUSTED_FROM):  # the trials stand
                break
        return trial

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

    def _from_local_matches(self, matched: Candidate) -> Trial:
        """A rival to the plain descent."""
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
        if score(lost) == -math.inf:  # it has slid off a narrow overlap, so luck cannot be measured
            return trials[-1]
        for trial in trials:
            lost = self._fit(self._coarser[-1], lost, trial.power).fit
            gains.append(score(trial.fit) - score(lost))
        return trials[int(np.argmax(gains))]
