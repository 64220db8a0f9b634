"""Running one stage with one model."""

import copy
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import cast

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.errors import BudgetError, PluginError, RegkitError
from regkit.engine.candidate import Candidate, distinct
from regkit.engine.model_space import ModelSpace
from regkit.engine.nonrigid.landmarks import Landmarks
from regkit.engine.objective import Tally
from regkit.engine.picture import Picture
from regkit.engine.problem import Optimizer, Problem
from regkit.engine.stage import Stage, StageRecord
from regkit.geometry.bspline import linear_part
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import (
    centre_of,
    homogeneous,
    identity,
    inverted,
    lattice,
    local_linear,
    scaling,
    translation,
)
from regkit.geometry.parameters import Parameter
from regkit.geometry.transform import Linear, Transform
from regkit.protocols import Bending, Model, parameters_of

_HOPELESS = 0.55  # of the best score; no finer look has been seen to lift such a candidate to the top
_FIRST_RUNG, _RUNGS_APART = 480, 5  # samples across, and their ratio, by which a large image is climbed
_COARSEST_BEND = 24  # samples across at which bending begins; it reaches about two of them
_COARSEST_DENSE = {2: 40, 3: 14}  # the same for a dense bend, which looks further by local matches
_FEWEST_TO_CHOOSE = 12  # samples across, on which a stiffness is tried
_MOST_BENT = {
    2: 640**2,
    3: 128**3,
}  # samples in a curved stage, which cannot be scored in patches: more would only cost time
_TO_SCALE = Limits.of({"scale": (1, 1)})
_ROUNDS = 4  # of bending at one resolution, at most
_QUIETER = 0.8  # of the noise: a round that leaves more is the last, since further ones would fit the noise


class Runner:
    """Runs stages on one pair of pictures, in their coordinates, and keeps the stages' records.

    Args:
        limits: They hold in every stage.
        start: The pose that models count from. None is centres aligned.
        conform: Whether the start is brought into the result's family. If not, the model describes the
            change from it.
        mirror: Whether the moving image may be a mirror image.
        landmarks: They guide a dense bend.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        *,
        limits: Limits = Limits(),  # noqa: B008 (It is frozen.)
        start: Transform | None = None,
        conform: bool = False,
        mirror: bool = False,
        seed: int = 0,
        landmarks: Landmarks | None = None,
    ) -> None:
        self.reference, self.moving, self.limits, self.mirror = reference, moving, limits, mirror
        self.records: list[StageRecord] = []
        self._landmarks = landmarks
        self._spaces: list[tuple[object, ModelSpace]] = []
        self._centre, self.conform, self._seed = centre_of(moving.shape), conform, seed
        # A volume's model acts in millimetres. An image's acts in square pixels; its limits count its own.
        volume, upright = reference.ndim == 3, identity(reference.ndim)
        self._physical = reference.to_world if volume else None
        if self._physical is not None:
            upright = homogeneous((inverted(self._physical) @ moving.to_world)[:-1, :-1])
        self._centred = translation(*centre_of(reference.shape)) @ upright @ translation(*-self._centre)
        self.start = self._centred if start is None else linear_part(start, moving.shape)
        self._stretch = [] if volume else reference.from_image.diagonal()[:-1].tolist()

    @cached_property
    def knows_scale(self) -> bool:
        """Whether both images state their pixel size, and the start has the scale that those give."""
        to, of = (picture.image.frame.pixel_size for picture in (self.reference, self.moving))
        if to is None or of is None or to.unit != of.unit:
            return False
        back = inverted(self.reference.from_image) @ self.start @ self.moving.from_image
        area = abs(np.linalg.det(local_linear(back, centre_of(self.moving.image.frame.shape))))
        return math.isclose(area, of.x * of.y / (to.x * to.y), rel_tol=0.01)

    def on(self, reference: Picture, moving: Picture) -> "Runner":
        """The same runner for redrawn pictures. The two share their records."""
        other = copy.copy(self)
        other.reference, other.moving = reference, moving
        return other

    def reversed(self, pose: Linear) -> "Runner":
        """A runner with the pictures swapped, which starts from the pose's inverse. They share records."""
        swapped = Landmarks(*self._landmarks[::-1]) if self._landmarks else None
        other = Runner(self.moving, self.reference, start=pose.inverse, seed=self._seed, landmarks=swapped)
        other.records = self.records
        return other

    def space(self, model: Model, limits: Limits, flip: int = 0, *, own: bool = True) -> ModelSpace:
        """The model's transforms about the start. `own` says that the result must be of its family."""
        key = id(model), limits, flip, own
        for known, space in self._spaces:
            if known == key:
                return space
        base, shape = self.start, self.moving.shape
        if own and self.conform:
            # A start that is itself a mirror image stays one.
            home = self.flipped(
                self._centred, int(self._is_mirrored(base) != self._is_mirrored(self._centred))
            )
            family = ModelSpace(model, Limits(), home, shape, self._physical)
            base = family.matrix(family.nearest(base, lattice(shape, 4)))
        space = ModelSpace(
            model, limits.stretched(self._stretch), self.flipped(base, flip), shape, self._physical
        )
        self._spaces.append((key, space))
        return space

    def space_of(self, candidate: Candidate, limits: Limits) -> ModelSpace:
        """The space that a candidate lies in."""
        flip = self._flip_of(candidate.transform, candidate.model, limits)
        return self.space(candidate.model, limits, flip)

    def distinct(
        self, candidates: Sequence[Candidate], count: int, apart: float | None = None
    ) -> list[Candidate]:
        """The first `count` candidates that are not copies of an earlier one."""
        return distinct(candidates, self.reference, self.moving, count, apart)

    def run(
        self,
        stage: Stage,
        model: Model,
        starts: Sequence[Candidate],
        *,
        own: bool = True,
        reached: float = 0,
        bending: Bending | None = None,
    ) -> list[Candidate]:
        """The stage's best distinct candidates, best first.

        Only a "curved" stage bends its model. `reached` is the resolution up to which its starts are bent,
        and `bending` replaces the model's own.
        """
        limits, bends = stage.limits & self.limits, stage.when == "curved"
        if limits.contradiction():
            if not bends:
                return list(starts)
            limits = self.limits
        if stage.to_scale and self.knows_scale and not (held := limits & _TO_SCALE).contradiction():
            limits = held
        pictures = self.reference, self.moving
        if prepare := getattr(stage.decomposition, "prepare", None):
            with _blaming(stage, model):
                prepared = prepare(*pictures)
            if prepared is None and stage.when not in ("always", "curved"):
                return []
            pictures = prepared or pictures
        groups: dict[int, list[Candidate]] = {}
        for start in starts:
            groups.setdefault(self._flip_of(start.transform, model, limits), []).append(start)
        if not starts:
            flips = (1 if _turns_fully(model, limits) else self.moving.ndim) if self.mirror else 0
            groups = {flip: [] for flip in range(1 + flips)}
        began, tally, found = time.perf_counter(), Tally(), []
        for flip, group in groups.items():
            space = self.space(model, limits, flip, own=own)
            problem = Problem(*pictures, stage, space, limits, self._seed, tally, bends=bends)
            problem.bending, problem.landmarks = bending or problem.bending, self._landmarks
            *coarser, last = _levels(problem, group, reached)
            with _blaming(stage, model):
                if problem.bending and problem.bending.free:
                    found.append(_deformed(problem, [*coarser, last], stage.optimizer, *group))
                    continue
                for level in coarser:
                    group = problem.best(_solve(level, stage.optimizer, group), stage.keep) or group
                try:
                    found += [attrs.evolve(c, model=model) for c in _solve(last, stage.optimizer, group)]
                except BudgetError:
                    if stage.when in ("always", "curved"):
                        raise
                    tally.paths.add("over-budget")  # one further attempt is not worth the answer in hand
        kept = found if bends else problem.best(found, stage.keep)
        paths, seconds = tuple(sorted(tally.paths)), time.perf_counter() - began
        self.records.append(StageRecord(stage.name, paths, tally.evaluations, seconds))
        return kept[:1] + [c for c in kept[1:] if c.score >= _HOPELESS * kept[0].score]

    def mirrors(self, first: Transform, second: Transform) -> bool:
        """Whether one transform shows the mirror image of what another does."""
        mirrored = [self._is_mirrored(linear_part(each, self.moving.shape)) for each in (first, second)]
        return mirrored[0] != mirrored[1]

    def _flip_of(self, transform: Transform, model: Model, limits: Limits) -> int:
        """Which of the start's mirror images a transform is nearest to: 0 for none, or 1 + the axis."""
        matrix = linear_part(transform, self.moving.shape)
        if self._is_mirrored(matrix) == self._is_mirrored(self.start):
            return 0
        change = np.linalg.inv(local_linear(self.start, self._centre)) @ local_linear(matrix, self._centre)
        return 1 if _turns_fully(model, limits) else 1 + int(change.diagonal().argmin())

    def flipped(self, matrix: Matrix, flip: int) -> Matrix:
        """A pose after the moving image is mirrored along the axis `flip` - 1. With 0, it is not."""
        if not flip:
            return matrix
        mirror = scaling(*(-1 if axis == flip - 1 else 1 for axis in range(self.moving.ndim)))
        return np.asarray(matrix @ translation(*self._centre) @ mirror @ translation(*-self._centre))

    def _is_mirrored(self, matrix: Matrix) -> bool:
        return cv2.determinant(local_linear(matrix, self._centre)) < 0


def _levels(problem: Problem, starts: Sequence[Candidate], reached: float) -> list[Problem]:
    """The resolutions by which a stage climbs from its starts, each in reach of the last."""
    if not starts or not (problem.bends or problem.resolution is None):
        return [problem]
    if not problem.bends:
        return [*problem.levels(_FIRST_RUNG, _RUNGS_APART, starts[0]), problem]
    smaller = min(problem.reference, problem.moving, key=lambda picture: picture.size)
    low, high = smaller.bounds()
    most = smaller.size * (_MOST_BENT[smaller.ndim] / float(np.prod(high - low + 1))) ** (1 / smaller.ndim)
    if problem.finest(starts[0]) > most:
        problem = problem.at(int(most))
    if problem.bending and problem.bending.slight:
        return [problem]
    first = problem.finest(starts[0])
    coarsest: float = _COARSEST_BEND
    if problem.bending and problem.bending.free:
        coarsest = _COARSEST_DENSE[smaller.ndim]
        if problem.bending.fixed is None:  # it is chosen on the level before the last
            reached, coarsest = min(reached, first / 3), min(coarsest, max(first / 2, _FEWEST_TO_CHOOSE))
    while first / 2 >= max(coarsest, math.sqrt(2) * reached):
        first /= 2
    return [*problem.levels(first, 2, starts[0]), problem]


def _deformed(
    problem: Problem, levels: Sequence[Problem], optimizer: Optimizer, start: Candidate
) -> Candidate:
    """Fit a dense bend on levels that can be scored whole. An image with finer ones goes on in windows."""
    from regkit.engine.deforming import deform
    from regkit.engine.slides import refined

    best, reached = deform(levels, optimizer, start), levels[-1].resolution
    problem.note(f"stiffness {cast(Bending, best.bending).fixed:.2g}")
    goes_on = reached and levels[-1] is not problem and problem.moving.ndim == 2 and math.isfinite(best.score)
    return refined(problem, reached, optimizer, best) if reached and goes_on else best


def _solve(problem: Problem, optimizer: Optimizer, starts: Sequence[Candidate]) -> Sequence[Candidate]:
    """Optimize. A bend goes on while the noise falls, as a misfit passes for noise, which stiffens it."""
    if not problem.bends:
        return optimizer.optimize(problem, starts)
    (best,), noise = starts, problem._noise(starts[0])
    for _ in range(_ROUNDS):
        best = next(iter(problem.best(optimizer.optimize(problem, [best]), 1)), best)
        before, noise = noise, problem._noise(best)
        if noise >= _QUIETER * before:
            break
    if isinstance(best.transform, Linear):  # there was too little to go by, so the bend is none
        landscape = problem.around(best)
        best = attrs.evolve(best, transform=landscape.transform(landscape.start))
    return [best]


def _turns_fully(model: Model, limits: Limits) -> bool:
    low, high = limits.on(Parameter("angle")) or (-180, 180)
    return high - low >= 360 and any(kind.kind == "angle" for kind in parameters_of(model).values())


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
