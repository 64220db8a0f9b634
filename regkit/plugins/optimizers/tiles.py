"""Block matching with a robust fit."""

from collections.abc import Sequence
from typing import Self

import attrs

from regkit.plugin import Candidate, Problem, tile_landmarks

_RESOLUTION = 128  # samples across, if the stage sets none; finer tiles would not reach far enough to help


@attrs.frozen
class Tiles:
    """Lets small tiles find their own places, by their edges, and moves each start to where most agree.

    It reaches about eight samples, so it frees an answer that matches in one part and is held there. The
    stage's measure only scores the outcome. It is good to a fraction of a sample: refine what it finds.

    Attributes:
        rounds: How many times the tiles look again from the new pose.
    """

    rounds: int = attrs.field(default=3, validator=[attrs.validators.ge(1), attrs.validators.le(100)])

    def for_dimension(self, ndim: int) -> Self:
        return self

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        if not starts:
            landscape = problem.around()
            starts = [landscape.candidate(landscape.start)]
        return [self._follow(problem, start) for start in starts]

    def _follow(self, problem: Problem, candidate: Candidate) -> Candidate:
        landscape, resolution = problem.around(candidate), problem.resolution or _RESOLUTION
        freedom = sum(parameter.free for parameter in landscape.parameters)
        pose = landscape.transform(landscape.start)
        for _ in range(self.rounds):
            found = tile_landmarks(problem.reference, problem.moving, pose, resolution, freedom)
            if found is None:
                break
            pose = problem.fit(*found, attrs.evolve(candidate, transform=pose))
        return problem.candidate(pose)
