"""Simulated annealing, one parameter at a time (Calnegru, eq. 19-20)."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from attrs.validators import ge, gt, le

from regkit.plugin import BudgetError, Candidate, Landscape, Problem, Vector, track

_COARSEST = 32  # samples across for a search with no start: more tell poses apart better, with narrower peaks
_FIRST_WIDTH = 0.7  # samples; a cool proposal's sigma at first, which is about how far off a start is
_HANDOVER = _FIRST_WIDTH / 4  # samples to which a walk cools before it goes on at twice the resolution
_QUENCHED = 150**2  # samples in a landscape; past this scores are costly, and smooth enough to need no heat
_WIDEN, _NARROW = 1.3, 0.7  # of that sigma after a move and after none: nearer 1 is surer, and slower

# For a free bend, whose modes are swept.
_SWEEP = 3  # iterations that one sweep counts as, since it scores each mode that often
_HASTY = 3  # sweeps, which bring a bend about as near as its stiffness matters
_STIFF = 0.1  # of a loose mode's size: one that gives less is not worth its scores
_PROBE = 0.4  # samples that a loose mode is tried at; less sees the steps in a score, and more its shoulders
_FARTHEST = 3.0  # probes, past which a parabola is no guide
_CREEP = 0.25  # of the precision: a sweep covers only about this share of the way that is left
_JITTER = 0.05  # of all the ups and downs in a sweep: a net gain of less is the score's own noise


@attrs.frozen(kw_only=True)
class Annealing:
    """Changes each parameter in turn at random, and accepts a loss less often as it cools.

    It needs nothing of a measure but its score. With no start it roams a coarse copy of the images while
    it is hot, which is reliable for one or two free parameters or within close limits. Given candidates by
    an earlier stage, it skips the hot phase and finishes each. A `bspline`'s bend gets no heat, so
    `temperature`, `phases` and `chains` bear only on the linear fit beneath it.

    Attributes:
        iterations: The most cool iterations from each start. One iteration tries every parameter once.
        temperature: t0 of eq. 20, as a share of the best score above chance.
        phases: k1 and k2 of eq. 20: the temperature is t0/k before k1, t0/k^2 before k2, and then t0/k^3.
        chains: How many times it roams, if it has no start.
        precision: It stops when all its proposals have shrunk below this many samples.
        target: It also stops when the measure's own score, at the stage's resolution, reaches this.
    """

    iterations: int = attrs.field(default=60, validator=[ge(1), le(100_000)])
    temperature: float = attrs.field(default=1.0, validator=gt(0))
    phases: tuple[int, int] = attrs.field(default=(12, 24))
    chains: int = attrs.field(default=4, validator=[ge(1), le(1000)])
    precision: float = attrs.field(default=0.03, validator=gt(0))
    target: float | None = None

    @phases.validator
    def _check_phases(self, _: object, phases: tuple[int, int]) -> None:
        if len(phases) != 2 or not 1 <= phases[0] <= phases[1] <= 100_000:
            raise ValueError(
                f"'phases' must be two iterations from 1 to 100,000, the earlier first: {phases}"
            )

    def for_dimension(self, ndim: int) -> Self:
        return self

    def admit(self, model: Any) -> None:
        if model.bending().spacing == 0:
            raise BudgetError(
                f"annealing: {type(model).__name__} has far too many parameters; bend it with gauss-newton"
            )

    def hasty(self) -> Self:
        return attrs.evolve(self, iterations=min(self.iterations, _HASTY * _SWEEP))

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        if problem.bending and problem.bending.free:
            return [self._sweep(problem.around(start), problem.random) for start in starts]
        return [
            self._cool(problem.around(start), problem.random, self.precision, self.target, resumed=not starts)
            for start in track("annealing", starts or self._search(problem))
        ]

    def schedule(self, k: int) -> float:
        """The temperature at iteration `k`, which counts from 1 (eq. 20)."""
        return self.temperature / math.pow(k, 1 + (k >= self.phases[0]) + (k >= self.phases[1]))

    def _search(self, problem: Problem) -> list[Candidate]:
        """Roam at a coarse resolution, and cool the best poses at doubling ones, short of the stage's own."""
        resolution = min(problem.resolution or _COARSEST, _COARSEST)
        landscape = problem.at(resolution).everywhere()
        ranges = _ranges(landscape, max(*problem.reference.shape, *problem.moving.shape))
        found = [
            self._roam(landscape, *ranges, problem.random) for _ in track("searching", range(self.chains))
        ]
        found = [candidate for candidate in found if math.isfinite(candidate.score)]
        finer = problem.levels(2 * resolution, 2, found[0]) if found else ()
        for level in problem.at(resolution), *finer:
            cooled = [
                self._cool(level.around(start), problem.random, _HANDOVER, resumed=True) for start in found
            ]
            found = problem.best(cooled, problem.keep)
        return found

    def _roam(
        self, landscape: Landscape, low: Vector, high: Vector, random: "np.random.Generator"
    ) -> Candidate:
        """The hot phase. It compares distant poses, so it needs scores above chance."""
        walk = _Walk(lambda x: landscape.candidate(x).score, landscape.start, low, high, random)
        for k in range(1, self.phases[0]):
            for index, width in enumerate((high - low) / 2 / math.sqrt(k)):
                sign = 1 if random.random() < 0.5 else -1  # eq. 19
                value = sign * random.normal(walk.x[index], width)
                walk.attempt(
                    np.where(np.arange(len(low)) == index, value, walk.x),
                    self.schedule(k) * max(walk.best_score, 0),
                )
        return landscape.candidate(walk.best)

    def _cool(
        self,
        landscape: Landscape,
        random: "np.random.Generator",
        precision: float,
        target: float | None = None,
        *,
        resumed: bool,
    ) -> Candidate:
        """The later phases. Each parameter's proposals narrow as they stop paying.

        A walk that is `resumed` from its own coarser resolutions has found its peak by the time that its
        landscape is large. It is then quenched: it begins with narrow proposals, and takes only gains.
        """
        first = landscape.candidate(landscape.start)
        walk = _Walk(landscape.score, landscape.start, landscape.low, landscape.high, random)
        quenched = resumed and landscape.samples**first.transform.ndim > _QUENCHED
        width, height = (
            (max(2 * _HANDOVER, precision), 0) if quenched else (_FIRST_WIDTH, max(first.score, 0))
        )
        widths, directions = np.full(len(walk.x), width), landscape.directions()
        for k in range(self.phases[0], self.phases[0] + self.iterations):
            if (abs(widths) < precision).all() or (target is not None and walk.best_score >= target):
                break
            for index in range(len(widths)):
                # After a failure the other side is the better bet, so a width's sign is where to look.
                step = math.copysign(random.normal(0, abs(widths[index])), widths[index])
                taken = walk.attempt(walk.x + step * directions[index], self.schedule(k) * height)
                widths[index] *= _WIDEN if taken else -_NARROW
        return landscape.candidate(walk.best)

    def _sweep(self, landscape: Landscape, random: "np.random.Generator") -> Candidate:
        """A free bend's walk. Heat would shake its hundreds of modes at once, so each is climbed in turn."""
        directions = landscape.directions()
        sizes = np.linalg.norm(directions, axis=1)
        stiff = directions[sizes <= _STIFF] / sizes[sizes <= _STIFF, None]
        # What the start holds of the modes that are not swept is dropped at one stroke, if that pays.
        starts = landscape.start, landscape.start - (stiff @ landscape.start) @ stiff
        x, score = first = max(((each, landscape.score(each)) for each in starts), key=lambda pair: pair[1])
        loosest = np.argsort(-sizes, kind="stable")[: len(sizes) - len(stiff)]
        probes = [_PROBE * sizes[at] / abs(directions[at]).max() * directions[at] for at in loosest]
        for _ in range(math.ceil(self.iterations / _SWEEP)):
            if not math.isfinite(score) or (self.target is not None and score >= self.target):
                break
            before, scores = x, [score]
            for probe in probes:
                x, score = _climbed(landscape.score, x, score, probe * random.uniform(0.7, 1.3))
                scores.append(score)
            # Where only a rim holds them, modes lean on each other and sweeps creep one way. So try that way.
            x, score = _climbed(landscape.score, x, score, (x - before) / 2)
            jitter = _JITTER * abs(np.diff(scores)).sum()
            if score - scores[0] <= jitter or landscape.length(x - before) < _CREEP * self.precision:
                break
        return landscape.candidate(x if score > first[1] else first[0])


def _climbed(score: Callable[[Vector], float], x: Vector, here: float, probe: Vector) -> tuple[Vector, float]:
    """A point and its score, after a proposal each way and one at the top of their parabola."""
    scores = {0.0: here, 1.0: score(x + probe), -1.0: score(x - probe)}
    share = max(scores, key=scores.__getitem__)
    if 0 < (bend := 2 * here - scores[1] - scores[-1]) < math.inf:
        top = min(max((scores[1] - scores[-1]) / (2 * bend), -_FARTHEST), _FARTHEST)
        scores[top] = score(x + top * probe)
        # It is taken even at a slight loss, or a score that moves in steps would hold the walk on the first.
        share = top if scores[top] > min(scores[1], scores[-1]) else share
    return x + share * probe, scores[share]


class _Walk:
    """A Metropolis walk within bounds, which remembers its best point."""

    def __init__(
        self,
        score: Callable[[Vector], float],
        x: Vector,
        low: Vector,
        high: Vector,
        random: "np.random.Generator",
    ) -> None:
        self._function, self._low, self._high, self._random = score, low, high, random
        self.x = self.best = x
        self._score = self.best_score = score(x)

    def attempt(self, trial: Vector, temperature: float) -> bool:
        """Propose a point, and say whether it was taken."""
        for index in np.flatnonzero((trial < self._low) | (trial > self._high)):
            # Reflect, since clipping would pile proposals up on the bounds.
            low, high = self._low[index], self._high[index]
            trial[index] = high - abs((trial[index] - low) % (2 * (high - low)) - (high - low))
        score, before = self._function(trial), self._score
        # A tie is refused, or proposals would never narrow on a plateau.
        taken = score > before - temperature * self._random.exponential() and score != before
        if taken:
            self.x, self._score = trial, score
        if score > self.best_score:
            self.best, self.best_score = trial, score
        return taken


def _ranges(landscape: Landscape, side: int) -> tuple[Vector, Vector]:
    """The bounds of a search with no start: the limits, and generous ones where there are none."""
    generous = {"angle": 180, "scale": math.log(2), "shift": side / 2}
    reach = np.full(len(landscape.names), landscape.samples / 8)
    for index, parameter in enumerate(landscape.parameters):
        if own := generous.get(parameter.kind):
            reach[index] = own / landscape.units[index]
    bounded = np.isfinite(landscape.low)
    return np.where(bounded, landscape.low, -reach), np.where(bounded, landscape.high, reach)
