"""An optimizer."""

from collections.abc import Sequence

import attrs
import numpy as np

from regkit.plugin import Candidate, Landscape, Problem


@attrs.frozen
class HillClimb:
    """Tries random steps from each start, and keeps those that score higher.

    Attributes:
        tries: Steps tried from each start. They shrink from two samples to a fiftieth of one.
    """

    tries: int = attrs.field(default=200, validator=attrs.validators.ge(1))

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        # A first stage has no starts, and begins at the initial pose.
        landscapes = [problem.around(start) for start in starts] or [problem.around()]
        return [self._climb(landscape, problem.random) for landscape in landscapes]

    def _climb(self, landscape: Landscape, random: np.random.Generator) -> Candidate:
        x, best = landscape.start, landscape.score(landscape.start)
        # One unit of any parameter moves the image by about a sample, so one size of step suits them all.
        for size in np.geomspace(2, 0.02, self.tries):
            trial = np.clip(x + random.normal(0, size, len(x)), landscape.low, landscape.high)
            if (score := landscape.score(trial)) > best:
                x, best = trial, score
        return landscape.candidate(x)
