"""An exhaustive search over a lattice of poses, made finer around the best."""

import itertools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from regkit.plugin import BudgetError, Candidate, Landscape, Model, Parameter, Problem, Vector, track

_COARSEST = 32  # samples across at which the lattice is laid, if the stage sets no resolution
_FEWEST = 12  # samples across; a lattice that needs a coarser image to fit the budget is refused
_SPARE = 3  # peaks taken for each one kept, since neighbouring poses repeat a peak


def _ordered(_: object, field: "attrs.Attribute[tuple[float, float]]", ends: tuple[float, float]) -> None:
    if not 1 <= ends[0] <= ends[1]:
        raise ValueError(f"'{field.name}' must be two ratios of 1 or more, the lower first: {ends}")


@attrs.frozen
class Grid:
    """Scores a lattice over the parameters that have limits, and then finer ones about the best points.

    Parameters without limits start at rest, and are tuned in the finer steps. If the measure allows, all
    shifts are tried at once by FFT. With no limits at all it tries every angle and scales from 0.5 to 2
    if it has the FFT, and otherwise 15 degrees and a sixth of the image each way. Given candidates by
    an earlier stage, it takes only the finer steps.

    Attributes:
        spacing: Samples by which the image moves from one point of the lattice to the next.
        precision: The finer steps go down to this many samples. At `spacing` or more there are none.
        budget: The most points in the lattice. It is laid on a coarser image if that makes it fit, and
            is otherwise refused.
        reach: With the FFT, it tries only the scales at which the larger image is between these many
            times the smaller one across. The cost grows with the square of that ratio.
        enough: With the FFT, it tries no further scales once a peak is this high, on a scale of 0 to 1.
        standout: With the FFT and 24 angles or more, it also stops at a peak that is this many times as high
            as any at another angle. That tells a faint match from chance, which seldom gives over 1.3.
        about: With the FFT, the first candidate that it is handed gets a lattice too, of this many points
            each way. That frees an answer which noise holds on a lesser peak, a few samples from its place.
    """

    spacing: float = attrs.field(default=1.6, validator=attrs.validators.gt(0))
    precision: float = attrs.field(default=0.05, validator=attrs.validators.gt(0))
    budget: int = attrs.field(default=20_000, validator=attrs.validators.ge(1))
    reach: tuple[float, float] = attrs.field(default=(1.0, 12.0), validator=_ordered)
    enough: float | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.gt(0))
    )
    about: int = attrs.field(default=0, validator=[attrs.validators.ge(0), attrs.validators.le(4)])
    standout: float | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.gt(1))
    )

    def for_dimension(self, ndim: int) -> Self:
        return self

    def admit(self, model: Model) -> None:
        raise BudgetError(
            f"grid: a lattice over the many parameters of {type(model).__name__} would never finish; "
            "search with a planar model, and bend with gauss-newton in a later stage"
        )

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        resolution = problem.resolution
        if not starts:
            resolution, starts = self._search(problem)
        elif self.about and problem.has_all_shifts:
            starts = self._beside(starts[0], problem)
        if self.precision >= self.spacing:
            return list(starts)
        for coarse in problem.levels(resolution, 2, starts[0]) if resolution and starts else ():
            tuned = [_tune(coarse.around(start), self.spacing / 2, 0.4) for start in starts]
            starts = problem.best(tuned, max(len(starts) // 3, 2))
        return [
            _tune(problem.around(start), self.spacing / 2, self.precision) for start in starts[: problem.keep]
        ]

    def _search(self, problem: Problem) -> tuple[int, list[Candidate]]:
        """The resolution at which the lattice fits the budget, and its best points."""
        exact = self.precision >= self.spacing
        resolution = (
            problem.resolution
            if exact and problem.resolution
            else min(problem.resolution or _COARSEST, _COARSEST)
        )
        while True:
            coarse = problem.at(resolution)
            landscape = coarse.everywhere()
            axes = self._axes(landscape, resolution, problem.has_all_shifts)
            size = math.prod(map(len, axes))
            if size <= self.budget:
                break
            if (resolution := int(0.85 * resolution)) < _FEWEST:
                wide = ", ".join(
                    name for name, axis in zip(landscape.names, axes, strict=True) if len(axis) > 1
                )
                raise BudgetError(
                    f"grid: a lattice over {wide} needs {size:,} points, past the budget of {self.budget:,}; "
                    "narrow or fix some with limits, or use annealing or gauss-newton"
                )
        count = problem.keep if exact else max(3 * problem.keep, 12)
        if problem.has_all_shifts:
            stops = self.enough or math.inf, self.standout or math.inf
            found = coarse.best_shifts(landscape, axes, _SPARE * count, self.reach, *stops)
        else:
            found = [
                landscape.candidate(np.array(x)) for x in track("searching", list(itertools.product(*axes)))
            ]
        return resolution, problem.best(found, count)

    def _beside(self, start: Candidate, problem: Problem) -> list[Candidate]:
        landscape, axes = problem.around(start), []
        for index, parameter in enumerate(landscape.parameters):
            low, high, at = (each[index] for each in (landscape.low, landscape.high, landscape.start))
            reach = self.about * self.spacing * (parameter.kind in ("angle", "scale", "shear"))
            axes.append(_spread(max(low, at - reach), min(high, at + reach), at, self.spacing))
        return problem.best(problem.best_shifts(landscape, axes, _SPARE * problem.keep), problem.keep)

    def _axes(self, landscape: Landscape, resolution: int, all_shifts: bool) -> list[Vector]:
        """The lattice's values of each parameter."""
        turns_or_scales = any(
            limited
            for limited, own in zip(landscape.limited, landscape.parameters, strict=True)
            if own.kind != "shift"
        )
        axes = []
        for index, parameter in enumerate(landscape.parameters):
            low, high, unit, start = (
                v[index] for v in (landscape.low, landscape.high, landscape.units, landscape.start)
            )
            spacing = self.spacing
            if all_shifts and parameter.kind in ("angle", "scale", "shear"):
                # With every shift tried, only the motion about the overlap's own middle counts.
                spacing *= _sweep(parameter) / resolution / unit
            if all_shifts and parameter.kind == "shift":
                low = high = start
            elif not landscape.limited[index]:
                unasked = not turns_or_scales if all_shifts else not landscape.limited.any()
                low = -(
                    high := _unasked_reach(parameter.kind, all_shifts, unit, resolution) if unasked else 0.0
                )
            if parameter.kind == "angle" and not high - low < 359.9 / unit:
                count = 4 * math.ceil(90 / unit / spacing)
                axes.append((np.arange(count) - count // 2) * 360 / unit / count)
            else:
                axes.append(_spread(low, high, start, spacing))
        return axes


def _sweep(parameter: Parameter) -> float:
    """The change that moves a square, one sample across, by one sample, root mean square."""
    if parameter.kind == "angle":
        return math.degrees(math.sqrt(6))
    return math.sqrt(6 if parameter.axis is None else 12)


def _unasked_reach(kind: str, all_shifts: bool, unit: float, resolution: int) -> float:
    if all_shifts:
        return {"angle": 180, "scale": math.log(2)}.get(kind, 0) / unit
    return {"angle": 15 / unit, "shift": resolution / 6}.get(kind, 0.0)


def _spread(low: float, high: float, anchor: float, spacing: float) -> Vector:
    """Values `spacing` apart, one of them `anchor`, that come within half of that of both ends."""
    steps = np.arange(
        math.ceil((low - anchor) / spacing - 0.5), math.floor((high - anchor) / spacing + 0.5) + 1
    )
    values: Vector = np.clip(anchor + spacing * steps, low, high)
    return values


def _tune(landscape: Landscape, spacing: float, precision: float) -> Candidate:
    """Move to any neighbour along a parameter that is better, and halve the spacing when none is."""
    x, best = landscape.start, landscape.score(landscape.start)
    for _ in range(40):
        before = x
        for direction in np.eye(len(x)):
            for sign in (1, -1):
                trial = np.clip(x + sign * spacing * direction, landscape.low, landscape.high)
                if (trial != x).any() and (score := landscape.score(trial)) > best:
                    x, best = trial, score
                    break
        if x is before:
            if spacing <= precision:
                break
            spacing /= 2
    return landscape.candidate(x)
