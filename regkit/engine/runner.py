"""Running one stage with one model."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.errors import BudgetError, PluginError, RegkitError
from regkit.engine.candidate import Candidate, distinct, scale_at_centre
from regkit.engine.nonrigid.plan import resolutions
from regkit.engine.objective import Tally
from regkit.engine.picture import Picture
from regkit.engine.problem import Problem
from regkit.engine.request import Request
from regkit.engine.space import Space
from regkit.engine.stage import Stage, StageRecord
from regkit.geometry.bspline import planar_part
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, lattice, local_linear, translation
from regkit.geometry.transform import Transform
from regkit.protocols import Model

_HOPELESS = 0.55  # of the best score; no finer look has been seen to lift such a candidate to the top
_RUNGS = 480, 2400, 12_000, 60_000  # samples across
_FLIPS = np.eye(3), np.diag([-1.0, 1, 1]), np.diag([1.0, -1, 1])


class Runner:
    """Runs stages on one pair of images, and keeps their records."""

    def __init__(self, reference: Picture, moving: Picture, request: Request) -> None:
        self.reference, self.moving, self.request = reference, moving, request
        self.records: list[StageRecord] = []
        self._centre = centre_of(moving.shape)
        self._centred = translation(*(centre_of(reference.shape) - self._centre))
        start = request.initial or request.placement
        self.start: Matrix = self._centred if start is None else planar_part(start, moving.shape)

    def space(self, model: Model, limits: Limits, flip: int = 0, *, own: bool = True) -> Space:
        """The model's transforms about the start. `own` says that the result must be of its family."""
        base = self.start
        if own and self.request.initial is not None:
            # A start that is itself a mirror image stays one.
            home = self._flipped(self._centred, int(self._is_mirrored(base)))
            family = Space(model, Limits(), home, self.moving.shape)
            base = family.matrix(family.nearest(base, lattice(self.moving.shape, 4)))
        return Space(model, limits, self._flipped(base, flip), self.moving.shape)

    def space_of(self, candidate: Candidate, limits: Limits) -> Space:
        """The space that a candidate lies in."""
        return self.space(
            candidate.model, limits, self._flip_of(candidate.transform, candidate.model, limits)
        )

    def distinct(self, candidates: Sequence[Candidate], count: int) -> list[Candidate]:
        """The first `count` candidates that are not copies of an earlier one."""
        return distinct(candidates, self.reference, self.moving, count)

    def _flip_of(self, transform: Transform, model: Model, limits: Limits) -> int:
        """Which of the start's mirror images a transform is nearest to; 0 is the start itself."""
        matrix = planar_part(transform, self.moving.shape)
        if self._is_mirrored(matrix) == self._is_mirrored(self.start):
            return 0
        change = np.linalg.inv(local_linear(self.start, self._centre)) @ local_linear(matrix, self._centre)
        return 1 if _turns_fully(model, limits) or change[0, 0] < change[1, 1] else 2

    def run(
        self, stage: Stage, model: Model, starts: Sequence[Candidate], *, own: bool = True
    ) -> list[Candidate]:
        """The stage's best distinct candidates, best first. A curved model is not bent."""
        limits = stage.limits & self.request.limits
        if limits.contradiction():
            return list(starts)
        groups: dict[int, list[Candidate]] = {}
        for start in starts:
            groups.setdefault(self._flip_of(start.transform, model, limits), []).append(start)
        if not starts:
            flips = (2 if _turns_fully(model, limits) else 3) if self.request.mirror else 1
            groups = {flip: [] for flip in range(flips)}
        began, tally, found = time.perf_counter(), Tally(), []
        for flip, group in groups.items():
            space = self.space(model, limits, flip, own=own)
            problem = Problem(self.reference, self.moving, stage, space, limits, self.request.seed, tally)
            with _blaming(stage, model):
                for resolution in self._ladder(stage, group):
                    group = (
                        problem.best(stage.optimizer.optimize(problem.at(resolution), group), stage.keep)
                        or group
                    )
                try:
                    found += [attrs.evolve(c, model=model) for c in stage.optimizer.optimize(problem, group)]
                except BudgetError:
                    if stage.when == "always":
                        raise
                    tally.paths.add("over-budget")  # one further attempt is not worth the answer in hand
        kept = problem.best(found, stage.keep)
        self._record(stage, tally, began)
        return kept[:1] + [c for c in kept[1:] if c.score >= _HOPELESS * kept[0].score]

    def bend(self, stage: Stage, model: Model, start: Candidate, reached: float = 0) -> Candidate:
        """Run a stage with a curved model on a candidate, which is bent up to a resolution of `reached`."""
        from regkit.engine.nonrigid.problem import CurvedProblem  # it needs scipy, which is slow to import

        began, tally, limits = time.perf_counter(), Tally(), stage.limits & self.request.limits
        best = attrs.evolve(start, model=model)
        space = self.space_of(best, self.request.limits if limits.contradiction() else limits)
        problem = CurvedProblem(self.reference, self.moving, stage, space, limits, self.request.seed, tally)
        size, area = self._shared(start)
        with _blaming(stage, model):
            for resolution in resolutions(stage, size, area, reached):
                best = attrs.evolve(problem.at(resolution).settled(best), model=model)
        self._record(stage, tally, began)
        return best

    def _record(self, stage: Stage, tally: Tally, began: float) -> None:
        self.records.append(
            StageRecord(
                stage.name, tuple(sorted(tally.paths)), tally.evaluations, time.perf_counter() - began
            )
        )

    def _shared(self, candidate: Candidate) -> tuple[float, float]:
        """The smaller image's size and the area of its bounds, in the coarser image's pixels."""
        scale = scale_at_centre(self.moving, candidate.transform)
        sides = (self.reference, 1 / max(scale, 1)), (self.moving, scale / max(scale, 1))
        picture, factor = min(sides, key=lambda side: side[0].size * side[1])
        low, high = picture.bounds(np.eye(3))
        return picture.size * factor, float(np.prod(high - low + 1)) * factor**2

    def _ladder(self, stage: Stage, starts: Sequence[Candidate]) -> list[int]:
        """The resolutions by which a full-size stage climbs to a large image, each in reach of the last."""
        if stage.resolution is not None or not starts:
            return []
        pixels, _ = self._shared(starts[0])
        return [resolution for resolution in _RUNGS if 2.4 * resolution < pixels]

    def _flipped(self, matrix: Matrix, flip: int) -> Matrix:
        return (
            matrix @ translation(*self._centre) @ _FLIPS[flip] @ translation(*-self._centre)
            if flip
            else matrix
        )

    def _is_mirrored(self, matrix: Matrix) -> bool:
        (a, b), (c, d) = local_linear(matrix, self._centre).tolist()
        return bool(a * d < b * c)


def _turns_fully(model: Model, limits: Limits) -> bool:
    low, high = limits.on("angle") or (-180, 180)
    return "angle" in model.parameters and high - low >= 360


@contextmanager
def _blaming(stage: Stage, model: Model) -> Iterator[None]:
    try:
        yield
    except RegkitError:
        raise
    except Exception as error:
        raise PluginError(
            f"{_culprit(error, stage, model)} raised {type(error).__name__}: {error}"
        ) from error


def _culprit(error: Exception, stage: Stage, model: Model) -> str:
    """The innermost plugin on the way to an error."""
    parts = {"decomposition": stage.decomposition, "measure": stage.measure, "model": model}
    culprit, trace = f"the optimizer {type(stage.optimizer).__name__}", error.__traceback__
    while trace:
        owner = trace.tb_frame.f_locals.get("self")
        culprit = next(
            (f"the {kind} {type(part).__name__}" for kind, part in parts.items() if part is owner), culprit
        )
        trace = trace.tb_next
    return culprit
