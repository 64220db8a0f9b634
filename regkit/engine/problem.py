"""What an optimizer is given, and what it must do."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, Self, cast, runtime_checkable

import attrs
import numpy as np

from regkit.base.arrays import Array, Points, Vector
from regkit.engine.candidate import Candidate, distinct, is_sound, scale_at_centre
from regkit.engine.landscape import Landscape
from regkit.engine.linear import LinearParametrization
from regkit.engine.model_space import ModelSpace
from regkit.engine.nonrigid.landmarks import Landmarks
from regkit.engine.objective import Objective, Tally
from regkit.engine.overlap_search import overlap_peaks, upright_views
from regkit.engine.parametrization import Parametrization
from regkit.engine.peaks import correlated, likeliest, remoteness, shifts_of
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import SamplingGrid
from regkit.engine.shifts import ShiftBox, ShiftSearch, allowed
from regkit.engine.spectra import features
from regkit.engine.turns import Turns
from regkit.engine.views import zoom_for
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, inverted, nearest_rotation, project, translation
from regkit.geometry.transform import Linear, Transform, linear
from regkit.protocols import Bendable, Decomposition, Measure


@attrs.frozen(kw_only=True)
class Scoring:
    """How a stage scores poses.

    Attributes:
        resolution: Samples across the smaller image. None is as fine as the images allow.
        keep: How many distinct candidates are handed on.
        overlap: The least shared area, as a share of the smaller image's.
    """

    decomposition: Decomposition
    measure: Measure
    resolution: int | None = None
    keep: int = 4
    overlap: float = 0.2


class Problem:
    """One stage's search for one pair of images.

    Attributes:
        reference, moving: The images. Each has `pixels` (grey, float32), `mask`, and `shape`.
        limits: The ranges in force.
        resolution: Samples across the smaller image; None is as fine as the images allow.
        keep: How many candidates the stage hands on.
        model: The stage's model.
        bends: Whether its landscapes bend. Otherwise a curved model is only its linear part.
        bending: How they may bend, if they do.
        landmarks: The caller's, which guide a dense bend.
        random: The only source of randomness that an optimizer may use.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        scoring: Scoring,
        space: ModelSpace,
        limits: Limits,
        seed: int,
        tally: Tally,
        *,
        bends: bool = False,
    ) -> None:
        self.reference, self.moving, self.limits, self.bends = reference, moving, limits, bends
        self.model = space.model
        self.landmarks: Landmarks | None = None
        self._box: tuple[Array, Array] | None = None
        self.bending = cast(Bendable, space.model).bending() if bends else None
        self.resolution, self.keep = scoring.resolution, scoring.keep
        self._scoring, self._space, self._tally, self._seed = scoring, space, tally, seed
        self._shifts = [at for at, kind in enumerate(space.parameters.values()) if kind.kind == "shift"]
        self._random: list[np.random.Generator] = []  # a list, so that copies made by `at` share one stream

    @property
    def random(self) -> "np.random.Generator":
        if not self._random:  # numpy.random is slow to import, and most optimizers never ask
            self._random.append(np.random.default_rng(self._seed))
        return self._random[0]

    @property
    def has_all_shifts(self) -> bool:
        """Whether `best_shifts` and `best_shift` will work: the measure correlates, and the model shifts."""
        shifts = len(self._shifts) == self.moving.ndim and not self.bends
        return shifts and hasattr(self._scoring.measure, "features")

    def at(self, resolution: int | None) -> Self:
        """The same problem at another resolution."""
        other = copy.copy(self)
        other.resolution = resolution
        return other

    def within(self, low: Array, high: Array) -> Self:
        """The same problem, in one box of the reference."""
        other = copy.copy(self)
        other._box = low, high
        if self.landmarks:
            inside = ((self.landmarks.reference >= low) & (self.landmarks.reference <= high)).all(1)
            other.landmarks = (
                Landmarks(*(points[inside] for points in self.landmarks)) if inside.any() else None
            )
        return other

    def rate(self, start: Candidate) -> float:
        """Samples for each pixel of the reference, near a candidate."""
        return self._objective(self._nearest(start.transform)).grid.rate

    def stiffened(self, stiffness: float) -> Self:
        """The same problem, bending with another stiffness."""
        other = copy.copy(self)
        other.bending = self.bending and attrs.evolve(self.bending, fixed=stiffness)
        return other

    @property
    def initial(self) -> Linear:
        """The pose that the model counts from, brought within the limits."""
        return self._space.transform(self._nearest(None))

    def note(self, remark: str) -> None:
        """Add to the `paths` in the stage's record."""
        self._tally.paths.add(remark)

    def judge(self, near: Candidate) -> Callable[[Candidate], float]:
        """Scores candidates near this one just as they are, whatever their bends cost."""
        objective = self._objective(self._nearest(near.transform))

        def merit(candidate: Candidate) -> float:
            objective.score(candidate.transform)
            return objective.merit()

        return merit

    def likelihoods(self, near: Candidate, stiffnesses: Array) -> Array | None:
        """The images' log-likelihood under each stiffness of a free bend. None if the measure cannot say."""
        from regkit.engine.nonrigid.dense import DenseParametrization

        objective = self._objective(vector := self._nearest(near.transform))
        if not (objective.has_terms and self.bending):
            return None
        beneath = LinearParametrization(objective.grid, self._space, vector)
        return DenseParametrization(objective, beneath, self.bending, near.transform).likelihoods(stiffnesses)

    def finest(self, start: Candidate | None = None) -> float:
        """The samples across the smaller image near a candidate: `resolution`, if the images allow it."""
        scale = scale_at_centre(self.moving, start.transform if start else linear(self._space.base))
        step, footprint = self._scoring.decomposition.step, min(self.reference.size, self.moving.size * scale)
        return zoom_for(self.reference, self.moving, scale, self.resolution, step) * footprint / step

    def levels(self, first: float, ratio: float = 2, start: Candidate | None = None) -> Iterator[Self]:
        """Coarser copies to climb by: at the resolution `first`, `ratio` times that, and so on.

        They stop short of the `finest` resolution, at which the climb should end.
        """
        finest = self.finest(start)
        while first * math.sqrt(ratio) < finest:
            yield self.at(round(first))
            first *= ratio

    def around(self, start: Candidate | None = None) -> Landscape:
        """The landscape near a candidate, or the initial pose. It holds for a tenth of the image or so."""
        return self._landscape(start.transform if start else None)

    def everywhere(self) -> Landscape:
        """The landscape over all poses. It is slower than one `around` a candidate."""
        return self._landscape(None, roam=not self.bends)

    def candidate(self, transform: Transform) -> Candidate:
        """Score the model's nearest transform within the limits."""
        landscape = self._landscape(transform)
        return landscape.candidate(landscape.start)

    def fit(self, moving: Points, reference: Points, start: Candidate) -> Linear:
        """The model's least-squares map between matching points, within the limits and near `start`."""
        return self._space.transform(self._space.fitted(self._nearest(start.transform), moving, reference))

    def best(self, candidates: Iterable[Candidate], count: int) -> list[Candidate]:
        """The `count` best candidates that are not copies of a better one, best first."""
        ranked = sorted((c for c in candidates if is_sound(c, self.moving)), key=lambda c: -c.score)
        return distinct(ranked, self.reference, self.moving, count)

    def best_shifts(
        self,
        landscape: Landscape,
        axes: Sequence[Vector],
        count: int,
        reach: tuple[float, float] = (1, math.inf),
        enough: float = math.inf,
        standout: float = math.inf,
    ) -> list[Candidate]:
        """Try every shift at each point of a lattice, and return the `count` highest peaks.

        `axes` holds the lattice's values of each of the landscape's parameters.

        They are good to a sample, and their scores are correlations of the measure's `features`. Poses
        at which the larger image is not between `reach` times the smaller one across are left out. The
        likeliest sizes come first, and the rest are left out too once a peak reaches `enough`, or is
        `standout` times as high as any at another angle.
        """
        scoring, space, box = self._scoring, self._space, self._shift_box()
        self._tally.paths.add("all-shifts")
        turning = np.array([parameter.kind == "angle" for parameter in landscape.parameters], bool)
        others = (landscape.start[at : at + 1] if turning[at] else axis for at, axis in enumerate(axes))
        poses = [landscape.matrix(np.array(x)) for x in itertools.product(*others)]
        turns = self._turns(landscape, list(itertools.compress(axes, turning)), turning)
        search = ShiftSearch(
            self.reference,
            self.moving,
            scoring.decomposition,
            scoring.measure,
            self.resolution,
            scoring.overlap,
            box,
        )
        peaks = search.best(poses, turns, count, reach, enough, standout)
        self._tally.evaluations += search.scored
        if box is not None:  # a peak may lie up to a sample past a limit
            peaks = [(score, space.matrix(space.nearest(matrix))) for score, matrix in peaks]
        return [Candidate(linear(matrix), score, space.model) for score, matrix in peaks]

    def best_shift(self, start: Candidate | None = None) -> tuple[Candidate, float]:
        """A candidate, or the initial pose, at its likeliest further shift within the limits.

        It is the quick form of `best_shifts`, for one pose that is near its answer: it reaches half the
        overlap, and is good to a fraction of a sample. Returned with it is how many standard deviations its
        peak stands out by.
        """
        scoring, space = self._scoring, self._space
        pose = space.transform(self._nearest(start.transform if start else None))
        self._tally.paths.add("all-shifts")
        self._tally.evaluations += 1
        grid = SamplingGrid(
            self.reference, self.moving, scoring.decomposition, self.resolution, pose, whole=True
        )
        pair = next(grid.at(pose), None)
        count = 0 if pair is None else int(np.count_nonzero(pair.mask))
        if pair is None or (overlap := grid.overlap(count, pose)) < scoring.overlap:
            return Candidate(pose, -math.inf, space.model), 0.0
        surface = correlated(*(features(scoring.measure, bands, pair.mask) for bands in pair[:2]))
        cost, placed = remoteness(surface.shape), pair.matrix @ pose.matrix
        if box := self._shift_box():
            along = [each.ravel() for each in shifts_of(surface.shape)]
            cost = np.where(allowed(box, placed, pair.matrix, True, along), cost, np.inf)
        (shift,), (height,), (clearness,) = likeliest(surface[None], cost)
        matrix = inverted(pair.matrix) @ translation(*shift) @ placed
        found = space.transform(space.nearest(matrix)) if box else linear(matrix)
        return Candidate(found, float(height) / count * math.sqrt(overlap), space.model), float(clearness)

    def best_overlaps(self, count: int, share: float = 0.0) -> list[Candidate]:
        """The `count` best shifts of the initial pose, by normalized cross-correlation. It `has_all_shifts`.

        Their scores are Fisher's transform of the correlation, times the root of the shared samples. Those
        with less than this `share` of the best are left out. They may lie a sample past the limits.
        """
        scoring, space = self._scoring, self._space
        self._tally.paths.add("all-shifts")
        self._tally.evaluations += 1
        pictures, pose = (self.reference, self.moving), space.matrix(self._nearest(None))
        views = upright_views(*pictures, scoring.decomposition, scoring.measure, self.resolution, pose)
        peaks = overlap_peaks(*views, self._shift_box(), scoring.overlap, count, share)
        return [Candidate(linear(matrix), score, space.model) for score, matrix in peaks]

    def _turns(self, landscape: Landscape, axes: list[Vector], turning: Array) -> Turns:
        """The rotations of the reference's pixels that a lattice over the landscape's angles stands for."""
        units = np.radians(landscape.units[turning])
        if len(axes) == 3 and all(len(axis) > 2 for axis in axes):
            steps = np.array([axis[1] - axis[0] for axis in axes]) * units
            if (steps * list(map(len, axes)) > 1.99 * math.pi).all():
                return Turns.all_in_space(float(steps.mean()))
        radians = (np.array(list(itertools.product(*axes))) - landscape.start[turning]) * units
        if self.moving.ndim == 2:
            return Turns.in_plane(radians.sum(1))
        about = np.eye(3)[[each.axis or 0 for each in landscape.parameters if each.kind == "angle"]]
        return Turns.in_space(radians @ about @ nearest_rotation(self._space.physical[:-1, :-1]))

    def _shift_box(self) -> ShiftBox | None:
        space, parameters = self._space, list(self._space.parameters.values())
        shifts = sorted(self._shifts, key=lambda at: parameters[at].axis or 0)
        if not space.limited[shifts].any():
            return None
        centre = centre_of(self.moving.shape)
        home = project(space.physical @ space.base, centre)
        return ShiftBox(centre, space.physical, home + space.low[shifts], home + space.high[shifts])

    def _nearest(self, transform: Transform | None) -> Vector:
        space = self._space
        if transform is None:
            return np.clip(np.zeros(len(space.low)), space.low, space.high)
        return space.vector_of(transform, self.moving.probes)

    def _objective(self, vector: Vector, *, roam: bool = False) -> Objective:
        scoring, pose = self._scoring, self._space.transform(vector)
        grid = SamplingGrid(
            self.reference,
            self.moving,
            scoring.decomposition,
            self.resolution,
            pose,
            roam=roam,
            bends=self.bends,
            within=self._box,
        )
        # A bend leaves out the overlap's rim, which must not make a narrow one too small.
        return Objective(grid, scoring.measure, scoring.overlap / (1 + self.bends), self._tally)

    def _landscape(self, start: Transform | None, *, roam: bool = False) -> Landscape:
        vector, model = self._nearest(start), self._space.model
        objective = self._objective(vector, roam=roam)
        family: Parametrization
        family = beneath = LinearParametrization(objective.grid, self._space, vector)
        if self.bending and self.bending.free:
            from regkit.engine.nonrigid.dense import DenseParametrization

            family = DenseParametrization(objective, beneath, self.bending, start, self.landmarks)
        elif self.bending:
            from regkit.engine.nonrigid.basis import BasisParametrization

            family = BasisParametrization(objective, beneath, self.bending, start)
        return Landscape(objective, family, model)

    def _noise(self, start: Candidate) -> float:
        """The score that is worth one unit of log-likelihood near a candidate."""
        return self._objective(self._nearest(start.transform)).noise(start.transform)


@runtime_checkable
class Optimizer(Protocol):
    """Looks for the best transforms."""

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> Sequence[Candidate]:
        """Return candidates in any order. `starts` come from the stage before; a first stage gets none."""
