"""The best shift of each start, by one FFT."""

from collections.abc import Sequence
from typing import Self

import attrs

from regkit.plugin import Candidate, Problem
from regkit.plugins.optimizers.grid import Grid

_RESOLUTION = {2: 128, 3: 40}  # samples across, if the stage sets none


@attrs.frozen
class Correlation:
    """Shifts each start to the peak of the cross-correlation, and leaves its other parameters as they are.

    It reaches nearly half the image, is good to a fifth of a sample, and costs about as much as one score.
    Of peaks that noise could make alike it takes the nearest, so it suits a movie's frames, each of which
    starts from its neighbour. With a measure that has no `features`, it is `grid`.

    Attributes:
        clear: Standard deviations by which the peak should stand out. If it does not, twice and half the
            resolution are tried too.
    """

    clear: float = attrs.field(default=7.0, validator=attrs.validators.ge(0))

    def for_dimension(self, ndim: int) -> Self:
        return self

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        if not problem.has_all_shifts:
            return Grid().optimize(problem, starts)
        return [self._shifted(problem, start) for start in starts] or [self._shifted(problem, None)]

    def _shifted(self, problem: Problem, start: Candidate | None) -> Candidate:
        resolution = problem.resolution or _RESOLUTION[problem.moving.ndim]
        found = [problem.at(resolution).best_shift(start)]
        if found[0][1] < self.clear:
            found += [problem.at(other).best_shift(start) for other in (2 * resolution, resolution // 2)]
        return max(found, key=lambda each: each[1])[0]
